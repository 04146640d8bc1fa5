"""The platforms that need no account: the browser and the terminal.

They show the outbox's cards themselves, so there is no connection. A user is a person's id, and a
person's browser chat has that id too.
"""

from core.contracts.addresses import LOCAL, Address, IdForm
from core.contracts.chat import Capabilities

PLATFORM = LOCAL
_PERSON = IdForm("[^/:]+", "9f2c41d07be3a5c8")
CAPABILITIES = Capabilities(
    title="Browser and terminal",
    chat_ids=_PERSON,
    user_ids=_PERSON,
    form_limit=1_000_000,
    upload_limit=1 << 30,
    has_buttons=True,
    has_edits=True,
    has_threads=True,
    is_local=True,
)


def own_chat(person_id: str) -> Address:
    return Address(PLATFORM, person_id)
