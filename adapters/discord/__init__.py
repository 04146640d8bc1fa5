"""Discord, through discord.py's HTTP client and gateway socket."""

from collections.abc import Mapping

from adapters.discord.settings import read_settings
from core.contracts.addresses import IdForm
from core.contracts.chat import Capabilities, ChatAdapter, Rate
from core.contracts.checks import Guide

__all__ = ["CAPABILITIES", "TOKENS", "build", "guide"]

TOKENS: tuple[str, ...] = ("DISCORD_BOT_TOKEN",)
CAPABILITIES = Capabilities(
    title="Discord",
    chat_ids=IdForm("[^/:]+", "1290000000000000001"),
    user_ids=IdForm("[A-Za-z0-9]+", "80351110224678912", also_under_people="[A-Za-z0-9_.-]+"),
    form_limit=4000,
    upload_limit=10 << 20,
    has_buttons=True,
    has_edits=True,
    has_reactions=True,
    has_threads=True,
    has_formatting=True,
    reads_history=True,
    direct_rates=(Rate(5, 5),),
    group_rates=(Rate(5, 5),),
    overall_rates=(Rate(40, 1),),
)


def guide() -> Guide:
    from adapters.discord.checks import GUIDE

    return GUIDE


def build(env: Mapping[str, str]) -> ChatAdapter:
    settings = read_settings(env)

    from adapters.discord.adapter import DiscordAdapter

    return DiscordAdapter(settings)
