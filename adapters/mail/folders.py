"""Files a mail under Drafts or Sent, whatever those folders are called."""

import asyncio
from collections.abc import Mapping

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

from adapters.mail.imap import open_folder, signed_in
from adapters.mail.servers import server_at
from core.base.errors import BadSetting
from core.base.i18n import tr
from core.base.mail_addresses import replace_addresses
from core.base.wording import excerpt
from core.contracts.effects import FAILED, SENT, UNKNOWN, Outcome
from core.contracts.mail import Folder
from core.contracts.mailbox import Mailbox

_NAMES = {
    "Drafts": "drafts|draft|entwürfe|brouillons|borradores|bozze|concepten|rascunhos",
    "Sent": "sent|sent items|sent messages|sent mail|gesendet|gesendete elemente|gesendete objekte"
    "|envoyés|éléments envoyés|messages envoyés|enviados|elementos enviados|posta inviata"
    "|verzonden items|itens enviados",
}
"""For a server that does not mark them."""
_KEEP_THEIR_OWN_COPY = ("smtp.gmail.com", "smtp.office365.com", "smtp-mail.outlook.com")


def folder_name(client: IMAPClient, folder: Folder) -> str | None:
    listed = client.list_folders()
    marked = (name for flags, _, name in listed if f"\\{folder}".encode() in flags)
    last_parts = {
        str(name).rsplit(separator.decode() if separator else "/", 1)[-1].lower(): name
        for _, separator, name in sorted(listed, key=lambda entry: -len(str(entry[2])))
    }
    named = (last_parts[name] for name in _NAMES[folder].split("|") if name in last_parts)
    return next(marked, None) or next(named, None)


def _ready_folder(client: IMAPClient, folder: Folder) -> str:
    if name := folder_name(client, folder):
        return name
    spaces = client.namespace().personal if client.has_capability("NAMESPACE") else None
    name = (spaces[0][0] if spaces else "") + folder
    client.create_folder(name)
    client.subscribe_folder(name)
    return str(name)


def _has(client: IMAPClient, name: str, message_id: str) -> bool:
    open_folder(client, name)
    return bool(client.search(["HEADER", "Message-ID", message_id, "UNDELETED"]))


async def file(
    mailbox: Mailbox, env: Mapping[str, str], folder: Folder, message_id: str, mail: bytes
) -> Outcome:
    if folder == "Sent" and server_at(mailbox.smtp).host in _KEEP_THEIR_OWN_COPY:
        return Outcome(SENT)
    flags = [r"\Seen", r"\Draft"] if folder == "Drafts" else [r"\Seen"]
    try:
        async with signed_in(mailbox, env) as client:
            name = await asyncio.to_thread(_ready_folder, client, folder)
            if await asyncio.to_thread(_has, client, name, message_id):
                return Outcome(SENT)
            try:
                answer = await asyncio.to_thread(client.append, name, mail, flags)
            except (IMAPClientAbortError, OSError):
                return Outcome(
                    UNKNOWN, tr("The line to the mail server dropped before it answered.")
                )
            except IMAPClientError as error:
                reply = excerpt(str(error), 300)
                return Outcome(FAILED, tr("The mail server refused it: {reply}", reply=reply))
    except (BadSetting, ConnectionError) as error:
        return Outcome(FAILED, str(error))
    said = replace_addresses(excerpt(answer.decode(errors="replace"), 300), lambda _: "[address]")
    return Outcome(SENT, proof={"server_reply": f"OK {said}"})
