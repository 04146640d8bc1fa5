"""Whose assistant this is, and for whom it works just now, as every prompt says it."""

from datetime import datetime
from zoneinfo import ZoneInfo

from core.base.i18n import ENGLISH
from core.base.wording import sentence
from core.contracts.settings import Team


def about_team(team: Team, instructions: str) -> str:
    name = f"You work for {sentence(team.name)}" if team.name else ""
    about = " ".join(filter(None, [sentence(team.about), instructions]))
    language = (
        f"Its documents are in {language_name(team.language)}." if team.language != ENGLISH else ""
    )
    return " ".join(filter(None, [name, about and f"About this team: {about}", language]))


def about_readers(language: str) -> str:
    return f"The people here read {language_name(language)}. Address them formally."


def signature_of(team: Team, name: str) -> str:
    signature = team.signature
    if name == team.name and name in signature:
        signature = signature.replace("{name}\n", "")
    return signature.replace("{name}", name).strip()


def language_name(language: str) -> str:
    from babel import Locale

    return str(Locale.parse(language).english_name)


def date_words(instant: datetime, zone: ZoneInfo) -> str:
    return f"{instant.astimezone(zone):%A, %Y-%m-%d}"
