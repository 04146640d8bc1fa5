"""Signs in to each mailbox's two servers. It sends nothing, and changes nothing there."""

import asyncio
from collections.abc import Iterator, Mapping

from core.base.errors import BadSetting, Refusal
from core.base.wording import listing
from core.contracts.addresses import Address
from core.contracts.checks import Finding, Verdict, explained
from core.contracts.context import AppContext
from core.contracts.mailbox import Mailbox
from core.missions.start import find_crew
from core.outbox.health import why_unreachable
from storage.transaction import Transaction


async def check_mailbox(name: str, mailbox: Mailbox, env: Mapping[str, str]) -> list[Finding]:
    findings = []
    for part, check in (("imap", _reading), ("smtp", _sending)):
        id = f"mail.{name}.{part}"
        try:
            findings.append(Finding(id, Verdict.OK, await check(mailbox, env)))
        except (BadSetting, ConnectionError) as error:
            findings.append(explained(id, error))
    return findings


async def _reading(mailbox: Mailbox, env: Mapping[str, str]) -> str:
    from adapters.mail.folders import folder_name
    from adapters.mail.imap import open_folder, signed_in

    async with signed_in(mailbox, env) as client:

        def look() -> str:
            open_folder(client, mailbox.folder)
            seconds = mailbox.poll.total_seconds()
            how = "with IDLE" if client.has_capability("IDLE") else f"every {seconds:g} s"
            drafts = folder_name(client, "Drafts") or "a new folder Drafts"
            sent = folder_name(client, "Sent") or "a new folder Sent"
            return f"{mailbox.folder} is watched {how}. Letters are filed in {drafts} and {sent}."

        return await asyncio.to_thread(look)


async def _sending(mailbox: Mailbox, env: Mapping[str, str]) -> str:
    from aiosmtplib import SMTPException

    from adapters.mail.smtp import signed_in

    async with signed_in(mailbox, env) as client:
        try:
            await client.mail(mailbox.address)
        except SMTPException as error:
            raise BadSetting(
                f"The server takes no mail from {mailbox.address} ({error.message}). Check that "
                f"{mailbox.login} may send under that address."
            ) from error
    return f"The server takes mail from {mailbox.address}."


def check_mail_routes(ctx: AppContext, tx: Transaction) -> Iterator[Finding]:
    """What each mailbox's settings name must exist."""
    for name, box in ctx.settings.mail.items():
        id, chat = f"mail.{name}", Address.parse(box.new_mail_to) if box.new_mail_to else None
        problems = [why_unreachable(ctx, tx, chat)] if chat else []
        for crew, where in [(box.new_mail_crew, chat), *((crew, None) for crew in box.crews)]:
            try:
                if crew and find_crew(ctx, tx, crew, where).name != crew:
                    problems.append(f"There is no crew named {crew}. Mind its capitals.")
            except Refusal as refusal:
                problems.append(str(refusal))
        if problem := next(filter(None, problems), None):
            yield explained(id, problem)
        elif not (box.crews or chat or box.trusted_server):
            unused = "Nothing uses this mailbox but scheduled reports."
            yield Finding(id, Verdict.WARNING, unused, "Set its crews, or new_mail_to.")
        else:
            fate = "sent" if box.on_approval == "send" else "filed under Drafts"
            crews = listing(dict.fromkeys(filter(None, [*box.crews, box.new_mail_crew])))
            yield Finding(id, Verdict.OK, f"The approved letters of {crews} are {fate}.")
