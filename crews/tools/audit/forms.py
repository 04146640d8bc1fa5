"""Filling in and submitting a site's forms, after a person has approved exactly that."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from playwright.async_api import Error, Page, Request

from core.base.codec import Json
from core.contracts.tools import ToolContext, ToolFailed
from crews.tools.audit.crawl import Crawl
from crews.tools.audit.findings import VIEWPORTS, Fault, Occurrence
from crews.tools.audit.visit import Watch, forms_of, screenshot
from crews.tools.web.browsing import Tab, first_line

MAX_FORMS = 10
FORM_SECONDS = 45
ANSWER_SECONDS = 15

# A button with a target of its own would send the form somewhere that was not approved.
_SUBMIT = """form => {
  if (!form.checkValidity()) return false;
  const buttons = ":is(button:not([type]), [type=submit]):not([formaction], [formmethod])";
  window[Symbol.for("submission approved")] = true;
  HTMLFormElement.prototype.requestSubmit.call(form, form.querySelector(buttons));
  return true;
}"""
# These answers can be a form's fair opinion of test values.
_REJECTIONS = (400, 401, 403, 409, 422, 429)


async def try_forms(crawl: Crawl, context: ToolContext) -> list[str]:
    """Returns the forms that were submitted. What they showed goes into the crawl's report."""
    forms = _distinct_forms(crawl)
    if not forms:
        return []
    try:
        await context.require_approval(
            "FORM_ACTION",
            fields={"Site": str(crawl.start), "Forms": str(len(forms))},
            body=_proposal(forms),
        )
    except ToolFailed as rejection:
        crawl.report.not_checked.insert(0, f"No form was submitted. {rejection}")
        return []
    submitted: list[str] = []
    for url, form in forms:
        try:
            async with asyncio.timeout(FORM_SECONDS):
                await _try(crawl, url, form, submitted)
        except (Error, TimeoutError, ToolFailed) as error:
            reason = first_line(error) if isinstance(error, Error) else str(error)
            crawl.report.not_checked.append(f"{_name(url, form)}: {reason or 'It took too long.'}")
    return submitted


def _distinct_forms(crawl: Crawl) -> list[tuple[str, Json]]:
    forms: dict[tuple[str, ...], tuple[str, Json]] = {}
    for url, visits in crawl.visits.items():
        for form in visits["desktop"].forms if "desktop" in visits else ():
            if crawl.links.is_own(form["action"]):
                names = (field["name"] for field in form["fields"])
                forms.setdefault((form["method"], form["action"], *names), (url, form))
            else:
                crawl.report.not_checked.append(f"{_name(url, form)} goes to another site.")
    if len(forms) > MAX_FORMS:
        crawl.report.not_checked.append(f"Only {MAX_FORMS} of {len(forms)} forms were tried.")
    return list(forms.values())[:MAX_FORMS]


def _name(url: str, form: Json) -> str:
    return f"Form {form['index'] + 1} on {url} ({form['method']} {form['action']})"


def _entries(form: Json) -> list[str]:
    return [f"{field['name']} = {field['value']}" for field in form["fields"]]


def _proposal(forms: list[tuple[str, Json]]) -> str:
    parts = ["\n  ".join([_name(url, form), *_entries(form)]) for url, form in forms]
    terms = (
        "Each form is submitted once. Other fields keep the values that the page gives them. "
        "While it is submitted, the page's scripts may send requests to this site."
    )
    return "\n\n".join([*parts, terms])


async def _try(crawl: Crawl, url: str, form: Json, submitted: list[str]) -> None:
    width, height = VIEWPORTS["desktop"]
    size = {"width": width, "height": height}
    async with crawl.browsing.profile(viewport=size) as profile:
        tab = Tab(await profile.new_page())
        await tab.load(url)
        if form not in await forms_of(tab.page):
            raise ToolFailed("It has changed since it was approved, so it was not submitted.")
        await _fill(tab.page, form)
        watch = Watch(tab.page, crawl.browsing.proxy)
        sent: list[Request] = []
        tab.page.on("request", lambda request: sent.append(request))
        with crawl.browsing.writing_to(crawl.start):
            if not await tab.page.locator("form").nth(form["index"]).evaluate(_SUBMIT):
                raise ToolFailed("It does not accept the test values, so it was not submitted.")
            submitted.append(_name(url, form))
            await tab.settle()
            with suppress(TimeoutError):
                async with asyncio.timeout(ANSWER_SECONDS):
                    for request in sent[:]:
                        await request.response()
        name = crawl.report.keep_screenshot(url, "submitted", await screenshot(tab.page))
        crawl.report.occurrences += [
            Occurrence(fault=fault, url=url, viewport="desktop", screenshot=name)
            for fault in _faults(watch, form)
        ]


async def _fill(page: Page, form: Json) -> None:
    for field in form["fields"]:
        control = page.locator("input, textarea, select").nth(field["index"])
        if field["type"] in ("checkbox", "radio"):
            await control.check(force=True)
        elif field["type"] == "select-one":
            await control.select_option(field["value"])
        else:
            await control.fill(field["value"])


def _faults(watch: Watch, form: Json) -> list[Fault]:
    entries = "; ".join(_entries(form)) or "nothing"
    steps = (f"In form {form['index'] + 1}, enter {entries}.", "Submit the form.")
    failures = [
        f"{request.method} {url} {outcome}"
        for url, (request, outcome, status) in watch.failed.items()
        if request.resource_type in ("document", "fetch", "xhr") and status not in _REJECTIONS
    ]
    return [
        *(
            Fault(
                rule="form-error",
                severity="critical",
                summary="Submitting a form fails",
                evidence=failure,
                steps=(*steps, f"{failure}."),
            )
            for failure in failures
        ),
        *(replace(fault, steps=(*steps, fault.steps[-1])) for fault in watch.script_faults()),
    ]
