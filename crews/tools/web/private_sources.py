"""Which secret header, if any, goes with a URL."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

import httpx

from core.contracts.tools import ToolFailed
from crews.tools.web.guard import origin
from crews.tools.web.settings import PrivateHeader

_CLIMBS_OUT = re.compile(r"[/\\]\.\.(?:[/\\;]|$)")


def is_under(url: httpx.URL, prefix: httpx.URL) -> bool:
    if origin(url) != origin(prefix):
        return False
    # Some servers decode a path, even twice, before they resolve its dots.
    if _CLIMBS_OUT.search(unquote(url.path)):
        return False
    folder = _segments(prefix)
    return _segments(url)[: len(folder)] == folder


def _segments(url: httpx.URL) -> list[str]:
    path = url.raw_path.decode().partition("?")[0]
    return [unquote(segment) for segment in path.rstrip("/").split("/")]


@dataclass(frozen=True)
class PrivateSources:
    prefixes: Mapping[str, PrivateHeader]
    env: Mapping[str, str] = field(repr=False)

    def headers_for(self, url: httpx.URL) -> dict[str, str]:
        """The longest matching prefix wins."""
        matches = [prefix for prefix in self.prefixes if is_under(url, httpx.URL(prefix))]
        if not matches:
            return {}
        prefix = max(matches, key=len)
        setting = self.prefixes[prefix]
        value = self.env.get(setting.env, "").strip()
        # httpx would quote a malformed value in its error.
        if not (value and value.isascii() and value.isprintable()):
            raise ToolFailed(
                f"network.headers names {setting.env} for {prefix}. "
                f"Set {setting.env} in .env to one line of plain ASCII."
            )
        return {setting.header: f"{setting.scheme} {value}".strip()}
