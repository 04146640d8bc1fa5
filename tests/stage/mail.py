"""The commands of those who write to the team's mailbox, and get its letters."""

import asyncio

from tests.fakes.mail import bounce, letter
from tests.fakes.mail.smtp import parsed
from tests.stage.commands import argument, command, numbered

# The mail server tells the gateway half a second late, and until then it looks idle.
_SECONDS_TO_NOTICE = 2


class Mail:
    def __init__(self, host, people):
        self.host, self.people = host, people

    @command(
        argument("sender", help="an address, or 'Name <address>'"),
        argument("text", nargs="+"),
        argument("--subject"),
        argument("--reply", metavar="LETTER", help="answer it and quote it, such as e1"),
        argument("--file", action="append", default=[], help="attach it; can be repeated"),
        argument("--auto", action="store_true", help="as an out-of-office reply"),
    )
    async def mail(self, given):
        """Write to the mailbox: mail dana@customer.example "Hello" [--subject S] [--reply e1]

        The team's server proves any sender at shop.example.
        """
        text = given.text_of(" ".join(given.text))
        if to := given.reply and numbered(self.host.sent, given.reply, "e", "letters"):
            quoted = "".join(f"> {line}\n" for line in to.text.splitlines())
            text += f"\n\nOn {to['Date']}, {to['From']} wrote:\n{quoted}"
        files = {given.path_of(name).name: given.bytes_of(name) for name in given.file}
        auto = {"Auto_Submitted": "auto-replied"} if given.auto else {}
        mail = letter(text, sender=given.sender, subject=given.subject, to=to, files=files, **auto)
        return await self._deliver(mail, given.sender.rstrip(">").endswith("@shop.example"))

    @command(argument("letter", help="its number, such as e1"))
    async def bounce(self, given):
        """Have a letter come back undelivered: bounce e1"""
        sent = numbered(self.host.sent, given.letter, "e", "letters")
        return await self._deliver(bounce(sent, sent.recipients[0]), False)

    @command()
    async def letters(self, given):
        """Show what the mailbox has sent, as its recipients see it, and what is under Drafts"""
        shown = [(f"e{n}", parsed(one.source)) for n, one in enumerate(self.host.sent, 1)]
        shown += [("Draft", parsed(source)) for source, _ in await self.host.folder("Entwürfe")]
        return "\n".join(_view(name, mail) for name, mail in shown) or "Nothing has been sent."

    async def _deliver(self, mail, proved):
        await self.host.deliver(mail, proved=proved)
        await asyncio.sleep(_SECONDS_TO_NOTICE)
        return await self.people.outcome()


def _view(name, mail):
    heads = [f"{key}: {mail[key]}" for key in ("From", "To", "Cc", "Subject") if mail[key]]
    heads += [f"File: {part.get_filename()}" for part in mail.iter_attachments()]
    lines = [*heads, "", *mail.get_body(("plain",)).get_content().splitlines()]
    return name + "".join(f"\n    {line}" for line in lines) + "\n"
