"""The command menu. Telegram sends a choice from it as a typed message."""

import logging
from collections.abc import Sequence

from adapters.telegram.client import Client
from adapters.telegram.errors import translated
from core.chat.contract import DeliveryError
from core.chat.menus import MenuEntry

log = logging.getLogger(__name__)


async def register_menu(client: Client, menu: Sequence[MenuEntry]) -> None:
    try:
        with translated():
            await client.set_my_commands([(entry.name, _described(entry)) for entry in menu])
    except DeliveryError as error:
        log.info("Telegram's command menu was not set. Typed commands still work. %s", error)


def _described(entry: MenuEntry) -> str:
    return entry.summary if entry.usage == entry.name else f"{entry.summary}: /{entry.usage}"
