"""The tools that reach the web or need a browser, all behind one egress guard."""

from collections.abc import Callable, Collection, Mapping

from core.tools.contract import Tool
from crews.tools.web.settings import NetworkSettings


def web_tools(
    network: NetworkSettings,
    env: Mapping[str, str],
    admitted: Callable[[], Collection[str]] | None = None,
) -> list[Tool]:
    """`admitted` gives further `network.allow` entries, and is asked at every connection.

    By default they are the ports on which this process is serving the demo site.
    """
    # These modules import this package's own, so importing them at the top would be circular.
    from crews.demo_site import served_addresses
    from crews.tools.audit.tool import browser_qa_audit
    from crews.tools.report_export import report_export_draft
    from crews.tools.web.chromium import Chromium
    from crews.tools.web.guard import Guard
    from crews.tools.web.private_sources import PrivateSources
    from crews.tools.web.search import web_search
    from crews.tools.web.snapshot import web_snapshot

    guard = Guard(network.allow, admitted or served_addresses)
    chromium = Chromium(env)
    return [
        web_snapshot(guard, PrivateSources(network.headers, env), chromium),
        web_search(env),
        browser_qa_audit(guard, chromium),
        report_export_draft(chromium),
    ]
