"""The reference pages, written from the code by `python -m gateway.reference`."""

from gateway.reference.commands import commands_page
from gateway.reference.settings import settings_page

_NOTE = "<!-- Written by `python -m gateway.reference`. Change the code, then run that. -->"


def pages() -> dict[str, str]:
    """Each page's text, by its name in docs/."""
    written = {"commands.md": commands_page(), "settings.md": settings_page()}
    return {name: "\n\n".join([_NOTE, *parts]) + "\n" for name, parts in written.items()}
