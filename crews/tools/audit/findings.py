"""What the audit saw, and how that becomes a short, ordered list of findings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from core.base.codec import Json
from core.base.files import File

SEVERITIES = ("critical", "high", "medium", "low")
VIEWPORTS = {"desktop": (1280, 800), "phone": (375, 812)}
MAX_FINDINGS = 200
MAX_EXAMPLES = 8
MAX_NOT_CHECKED = 50


@dataclass(frozen=True, kw_only=True)
class Fault:
    rule: str
    severity: str
    summary: str
    evidence: str
    steps: tuple[str, ...]
    """What to do once the page is open."""
    identity: str = ""
    """Equal for one fault seen on many pages, as in a footer. Empty if it is the page's own."""
    element: str = ""
    """Its selector, in one form for all rules."""


@dataclass(frozen=True, kw_only=True)
class Occurrence:
    fault: Fault
    url: str
    viewport: str
    screenshot: str


@dataclass
class Report:
    pages: list[Json] = field(default_factory=list)
    occurrences: list[Occurrence] = field(default_factory=list)
    screenshots: list[File] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)

    def keep_screenshot(self, url: str, label: str, png: bytes) -> str:
        slug = re.sub(r"[^a-z0-9]+", "-", urlsplit(url).path.lower())[-40:].strip("-") or "home"
        name = f"{len(self.screenshots) + 1:02}-{slug}-{label}.png"
        self.screenshots.append(File(name, "image/png", png))
        return name

    def as_result(self, stored_names: Mapping[str, str]) -> Json:
        findings = merge(self.occurrences)
        for finding in findings:
            finding["screenshot"] = stored_names.get(finding["screenshot"], "")
        pages = [
            page | {"screenshots": {k: stored_names[v] for k, v in page["screenshots"].items()}}
            for page in self.pages
        ]
        not_checked = _shortened(self.not_checked, MAX_NOT_CHECKED)
        if len(findings) > MAX_FINDINGS:
            not_checked.insert(0, f"{len(findings) - MAX_FINDINGS} lesser findings are left out.")
        return {"findings": findings[:MAX_FINDINGS], "pages": pages, "not_checked": not_checked}


def merge(occurrences: Iterable[Occurrence]) -> list[Json]:
    """A fault counts once, where it was first seen; like faults of a page share a finding."""
    first_page: dict[tuple[str, str], str] = {}
    groups: defaultdict[tuple[str, str, str], list[Occurrence]] = defaultdict(list)
    for occurrence in occurrences:
        fault, url = occurrence.fault, occurrence.url
        if fault.identity:
            url = first_page.setdefault((fault.rule, fault.identity), url)
        groups[url, fault.rule, fault.summary].append(occurrence)
    findings = [_finding(group) for group in groups.values()]
    findings.sort(key=lambda finding: SEVERITIES.index(finding["severity"]))
    return [{"id": f"F{number}"} | finding for number, finding in enumerate(findings, 1)]


def _finding(group: list[Occurrence]) -> Json:
    first = group[0]
    width, height = VIEWPORTS[first.viewport]
    here = [occurrence for occurrence in group if occurrence.url == first.url]
    return {
        "rule": first.fault.rule,
        "severity": min((occurrence.fault.severity for occurrence in group), key=SEVERITIES.index),
        "url": first.url,
        "summary": first.fault.summary,
        "evidence": "\n".join(_shortened((seen.fault.evidence for seen in here), MAX_EXAMPLES)),
        "viewports": [name for name in VIEWPORTS if any(seen.viewport == name for seen in here)],
        "steps": [
            f"Open {first.url} in a {width} × {height} window ({first.viewport}).",
            *first.fault.steps,
        ],
        "screenshot": first.screenshot,
        "also_on": list(dict.fromkeys(seen.url for seen in group if seen.url != first.url)),
    }


def _shortened(lines: Iterable[str], most: int) -> list[str]:
    unique = list(dict.fromkeys(lines))
    return unique if len(unique) <= most else [*unique[:most], f"And {len(unique) - most} more."]
