"""The `after_approval` section of config.yaml."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from core.config import AddressText, OneOrMore, Section, Words
from core.urls import names_a_server
from storage.statuses import ApprovalKind

KINDS = tuple(
    kind for kind in ApprovalKind if kind not in (ApprovalKind.TOOL_CALL, ApprovalKind.FORM_ACTION)
)


def webhook_url(text: str) -> str:
    """Raises `ValueError`, which does not quote the URL, since that may hold a secret."""
    plain = text.isascii() and text.isprintable() and " " not in text
    if not (plain and names_a_server(text)) or len(text) > 2000:
        raise ValueError("that is not a web address. Write it as https://hooks.example/approved")
    if "@" in urlsplit(text).netloc:
        raise ValueError("leave the user name and password out of the address")
    return text


def _kind(name: str) -> str:
    if name not in KINDS:
        raise ValueError(f"{name!r} cannot set anything off. Use one of {', '.join(KINDS)}")
    return name


class EffectSettings(Section):
    """With both `crews` and `kinds`, both must match."""

    crews: Words = Field((), description="Crews whose approved result sets it off.")
    kinds: Annotated[tuple[Annotated[str, AfterValidator(_kind)], ...], OneOrMore] = Field(
        (), description="Approval kinds that set it off."
    )
    webhook: Annotated[str, AfterValidator(webhook_url)] | None = Field(
        None, description="Gets a signed POST. Cards show this URL, so keep secrets out of it."
    )
    post_to: AddressText | None = Field(None, description="A chat that gets the approved content.")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.webhook) == bool(self.post_to):
            raise ValueError("give either webhook or post_to, and not both")
        if not (self.crews or self.kinds):
            raise ValueError("name the crews or the kinds that set it off")
        return self
