"""A page's outline, and the controls in it. Pure."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection

from crews.tools.browser.passwords import HIDDEN

LONGEST = 30_000

_CONTROL = re.compile(
    r"""^ *+- '?(?P<label>[\w-]++(?: "(?:[^"\\\n]|\\.)*+")?)(?: \[(?!ref=)[^\]\n]*+\])*+"""
    r" \[ref=(?P<ref>\w++)\]",
    re.MULTILINE,
)
_INCIDENTAL = re.compile(r" \[(?:ref=\w++|active|cursor=pointer)\]|\b\d\d?:\d\d:\d\d\b")


def controls_in(outline: str) -> dict[str, str]:
    """By ref: the role, the name and which of that name it is. That outlives the page."""
    seen: Counter[str] = Counter()
    controls = {}
    for found in _CONTROL.finditer(outline):
        seen[found["label"]] += 1
        controls[found["ref"]] = f"{found['label']} #{seen[found['label']]}"
    return controls


def label_of(control: str) -> str:
    return control.rpartition(" #")[0]


def without_values(outline: str, passwords: Collection[str]) -> str:
    """Playwright shows what a password field holds, in quotes where YAML needs them."""
    plain = {" ".join(value.split()) for value in passwords} - {""}
    quoted = {'"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"' for value in plain}
    lines = outline.split("\n")
    for ending in (f": {value}" for value in plain | quoted):
        lines = [
            f"{line.removesuffix(ending)}: {HIDDEN}" if line.endswith(ending) else line
            for line in lines
        ]
    return "\n".join(lines)


def fingerprint(url: str, outline: str) -> str:
    """It changes with what the page says, but not with the focus or a running clock."""
    return hashlib.sha256(f"{url}\n{_INCIDENTAL.sub('', outline)}".encode()).hexdigest()
