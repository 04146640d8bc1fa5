"""A chat's settings and its present address, across moves to a new id."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from core.contracts.addresses import Address, Thread
from core.contracts.settings import ChannelSettings
from storage.transaction import Transaction

if TYPE_CHECKING:
    from core.contracts.context import AppContext


@cache
def _defaults() -> ChannelSettings:
    return ChannelSettings()


def channel_settings(ctx: AppContext, tx: Transaction, address: Address | None) -> ChannelSettings:
    """A topic's own, else its chat's, else those listed under an id that the chat once had."""
    channels = ctx.settings.channels
    if address is None or not channels:
        return _defaults()
    names = [str(address), *names_of_room(tx, address.room)]
    return next((channels[name] for name in names if name in channels), _defaults())


def current_address(tx: Transaction, address: Address) -> Address:
    move = tx.chat_moves.get(address.room)
    return Address(address.platform, Address.parse(move.new_room).chat) if move else address


def is_one_thread(ctx: AppContext, address: Address) -> bool:
    """Such a thread may have fewer readers than its chat."""
    platform = ctx.settings.platforms.get(address.platform)
    return bool(address.topic and platform and platform.topics_are_threads)


def top_of(ctx: AppContext, address: Address) -> Thread:
    """Where a post that answers no message goes, and where the replies to it are written."""
    return Thread(address, address.topic if is_one_thread(ctx, address) else "")


def names_of_room(tx: Transaction, room: str) -> tuple[str, ...]:
    """Its present name, then those that it had before the platform moved it."""
    return (room, *(move.id for move in tx.chat_moves.all(new_room=room)))
