"""A chat, as people are told of it."""

from core.contracts.addresses import LOCAL, Address
from storage.transaction import Transaction


def place_words(tx: Transaction, address: Address, prefix: str = "") -> str:
    """An address that could be typed into a setting is given as it is, after `prefix`."""
    if address.platform != LOCAL:
        return f"{prefix}{address}"
    if person := tx.people.get(address.chat):
        return f"{person.name}'s chat in the browser"
    kind = address.chat.partition("-")[0]
    return {"demo": "the demo's chat", "token": "a program's chat"}.get(kind, "a terminal's chat")
