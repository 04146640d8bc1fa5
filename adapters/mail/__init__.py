"""The team's mailboxes, and mail as a platform for colleagues. No library is imported here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from core.contracts.addresses import IdForm
from core.contracts.chat import Capabilities
from core.contracts.mailbox import Mailbox

if TYPE_CHECKING:
    from core.contracts.effects import Outcome
    from core.contracts.mail import Folder

_ADDRESS = IdForm(r"[^@\s/:,;<>]+@[\w-]+(?:\.[\w-]+)+", "cho@shop.example")
CAPABILITIES = Capabilities(
    title="Mail",
    chat_ids=_ADDRESS,
    user_ids=_ADDRESS,
    form_limit=0,
    # Encoded, that stays under the 25 MB that most servers take.
    upload_limit=18_000_000,
    files_at_once=20,
    caption_limit=1_000_000,
    edits_captions=True,
    has_threads=True,
    has_formatting=True,
    takes_decisions=False,
)


class MailServers:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env

    async def send(self, mailbox: Mailbox, recipients: Sequence[str], mail: bytes) -> Outcome:
        from adapters.mail.smtp import send

        return await send(mailbox, self._env, recipients, mail)

    async def file(self, mailbox: Mailbox, folder: Folder, message_id: str, mail: bytes) -> Outcome:
        from adapters.mail.folders import file

        return await file(mailbox, self._env, folder, message_id, mail)
