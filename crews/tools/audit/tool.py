"""The audit as a tool: its arguments, its result, and the order of its work."""

import asyncio
from functools import partial

from core.base.codec import Json
from core.contracts.tools import Tool, ToolContext, ToolFailed
from crews.tools.audit.findings import SEVERITIES
from crews.tools.schemas import INTEGER, STRING, arguments_of, array_of, object_of, strings
from crews.tools.web.chromium import Chromium
from crews.tools.web.fetch import fetch
from crews.tools.web.guard import Guard, web_url

DEFAULT_PAGES = 10
MAX_PAGES = 50

_STRINGS = array_of(STRING)
_FINDING = object_of(
    **strings("id", "rule", "url", "summary", "evidence", "screenshot"),
    severity={"enum": list(SEVERITIES)},
    viewports=_STRINGS,
    steps=_STRINGS,
    also_on=_STRINGS,
)
_PAGE = object_of(
    url=STRING,
    title=STRING,
    status=INTEGER,
    screenshots={"type": "object", "additionalProperties": STRING},
    advice=_STRINGS,
)


def browser_qa_audit(guard: Guard, chromium: Chromium) -> Tool:
    return Tool(
        name="browser_qa_audit",
        description="Crawl a site's own pages in a browser, at desktop and phone size, and list "
        "its bugs with evidence, steps to reproduce and screenshots.",
        arguments=arguments_of(
            url={"type": "string", "maxLength": 8000, "description": "Where to start."},
            max_pages={
                "type": "integer",
                "minimum": 1,
                "maximum": MAX_PAGES,
                "default": DEFAULT_PAGES,
            },
            try_forms={
                "type": "boolean",
                "description": "Also fill in and submit forms, once a person has approved. "
                "Only if the request asks for it.",
            },
            optional=["max_pages", "try_forms"],
        ),
        result=object_of(
            url=STRING,
            findings=array_of(_FINDING),
            pages=array_of(_PAGE),
            forms_submitted=_STRINGS,
            not_checked=_STRINGS,
        ),
        run=partial(_audit, guard, chromium),
        repeatable=True,
        url_arguments=("url",),
        reads_web=True,
        timeout=900,
        unavailable=chromium.unavailable,
    )


async def _audit(guard: Guard, chromium: Chromium, context: ToolContext, arguments: Json) -> Json:
    start = await fetch(guard, web_url(arguments["url"]), with_body=False)
    if start.status in (401, 403, 429):
        raise ToolFailed(
            f"{start.url} turned the audit away ({start.status}). "
            "It can check only pages that need no sign-in."
        )
    if start.status < 400 and start.media_type and "html" not in start.media_type:
        raise ToolFailed(f"{start.url} is {start.media_type}. Give the address of a web page.")
    async with chromium.open(guard) as browsing:
        # These import Playwright, which the browser has loaded by now.
        from crews.tools.audit.crawl import Crawl
        from crews.tools.audit.forms import try_forms

        crawl = Crawl(browsing, guard, start.url)
        await crawl.run(int(arguments.get("max_pages", DEFAULT_PAGES)))
        submitted = await try_forms(crawl, context) if arguments.get("try_forms") else []
    # Only now: the call runs again after an approval, and would keep each screenshot twice.
    names = {file.name: await context.add_file(file) for file in crawl.report.screenshots}
    result = await asyncio.to_thread(crawl.report.as_result, names)
    return {"url": str(start.url), **result, "forms_submitted": submitted}
