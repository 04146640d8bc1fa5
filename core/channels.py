"""The settings that hold in a chat."""

from functools import cache

from core.chat.addresses import Address
from core.desk import Desk
from core.settings import ChannelSettings
from storage.transaction import Transaction


@cache
def _defaults() -> ChannelSettings:
    return ChannelSettings()


def channel_settings(desk: Desk, tx: Transaction, address: Address | None) -> ChannelSettings:
    """A topic's own, else its chat's, else those listed under an id that the chat once had."""
    channels = desk.rules.channels
    if address is None or not channels:
        return _defaults()
    former = [move.id for move in tx.chat_moves.all(new_room=address.room)]
    names = [str(address), address.room, *former]
    return next((channels[name] for name in names if name in channels), _defaults())


def current_address(tx: Transaction, address: Address) -> Address:
    move = tx.chat_moves.get(address.room)
    return Address(address.platform, Address.parse(move.new_room).chat) if move else address
