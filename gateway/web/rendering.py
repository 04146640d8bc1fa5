"""Fills a template. Everything is escaped unless it comes from `gateway.web.markup`."""

import re
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from core.base.screening import show_invisible
from core.base.wording import counted, dollars, excerpt, listing, moment
from gateway.web import markup
from gateway.web.downloads import PICTURES
from gateway.web.handlers import Page, PageRequest
from gateway.web.routes import ADMINS, ASKERS, MENU, may_open

# Escaped text has no bare quotation mark, so this finds only the templates' own addresses.
_OWN_ADDRESS = re.compile(r'\b(href|src|action|formaction|data-stream)="/')


def _cost(amount: Decimal | str | None) -> str:
    return "unknown" if amount is None else dollars(Decimal(amount))


def _size(count: int) -> str:
    if count < 1000:
        return f"{count} B"
    return f"{count / 1e3:.0f} kB" if count < 999_500 else f"{count / 1e6:.1f} MB"


def _duration(span: timedelta | float) -> str:
    """A number is in milliseconds."""
    seconds = span.total_seconds() if isinstance(span, timedelta) else span / 1000
    for length, unit, most in ((86400, "d", 2), (3600, "h", 1.5), (60, "min", 1.5)):
        if seconds >= length * most:
            return f"{seconds / length:.0f} {unit}"
    if seconds < 1:
        return "under 1 s" if isinstance(span, timedelta) else f"{span:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def _percent(rate: float | None) -> str:
    return "–" if rate is None else f"{rate:.0%}"


def _words(constant: str) -> str:
    return constant.replace("_", " ").capitalize()


@pass_context
def _when(context: Context, instant: datetime | str, style: str = "short") -> Markup:
    request: PageRequest = context["request"]
    if isinstance(instant, str):
        instant = datetime.fromisoformat(instant)
    local, today = instant.astimezone(request.zone), request.ctx.db.clock().astimezone(request.zone)
    day = f"{local.day} {local:%b}" + (f" {local.year}" if local.year != today.year else "")
    text = {
        "short": f"{local:%H:%M}" if local.date() == today.date() else f"{day}, {local:%H:%M}",
        "clock": f"{local:%H:%M:%S}",
        "day": f"{local:%a} {local.day} {local:%b %Y}",
        "full": f"{local.day} {local:%b %Y, %H:%M %Z}",
        "moment": moment(instant, request.zone),
    }[style]
    return Markup('<time datetime="{}" title="{}">{}</time>').format(
        local.isoformat(timespec="seconds"), moment(instant, request.zone), text
    )


@pass_context
def _query(context: Context, **changes: object) -> str:
    """This page's query string with some values changed. An empty value is left out."""
    values = {**context["request"].http.query_params, **changes}
    kept = urlencode({name: value for name, value in values.items() if value})
    return f"?{kept}" if kept else ""


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
)
_templates.filters |= {
    "block": markup.block,
    "cost": _cost,
    "counted": counted,
    "diff": markup.diff,
    "duration": _duration,
    "excerpt": excerpt,
    "line": markup.line,
    "listing": listing,
    "literal": markup.literal,
    "number": "{:,}".format,
    "percent": _percent,
    "prose": markup.prose,
    "size": _size,
    "visible": show_invisible,
    "when": _when,
    "words": _words,
}
_templates.globals |= {"query": _query, "pictures": PICTURES}


def render(request: PageRequest, page: Page, notice: str) -> str:
    person = request.signed_in
    shared = {
        "request": request,
        "me": person,
        "menu": [section for section in MENU if person and may_open(person, section.roles)],
        "is_admin": bool(person and may_open(person, ADMINS)),
        "may_ask": bool(person and may_open(person, ASKERS)),
        "notice": notice,
        "mask": request.ctx.services.masker.mask,
        "error": "",
    }
    html = _templates.get_template(page.template).render(shared | dict(page.values))
    prefix = request.gateway.web.path_prefix
    return _OWN_ADDRESS.sub(lambda found: f'{found[1]}="{prefix}/', html) if prefix else html
