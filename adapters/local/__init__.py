"""The doors that need no account anywhere: the browser and the terminal.

They show the outbox's cards themselves, so there is no connection. A user is a person's id, and a
person's browser chat has that id too.
"""

from core.contracts.addresses import Address
from core.contracts.chat import Capabilities

PLATFORM = "local"
CAPABILITIES = Capabilities(
    title="Browser and terminal", form_limit=1_000_000, upload_limit=1 << 30, is_local=True
)


def own_chat(person_id: str) -> Address:
    return Address(PLATFORM, person_id)
