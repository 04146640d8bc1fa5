"""From a mail's arrival in a real Dovecot to its card."""

import asyncio
from statistics import median
from time import perf_counter

from tests.bench.rig import resident_megabytes
from tests.fakes.mail import MailHost, letter
from tests.fakes.server import until

_MAILS = 9
# Longer than a parser's process is kept, so that each mail has to start one.
_QUIET_SECONDS = 6


async def mail(rig, report):
    async with MailHost() as host:
        host.connect(rig.gateway)
        host.settings |= {"new_mail_to": rig.chat.address("channel"), "new_mail_crew": "reply_desk"}
        async with rig.countersign() as (process, _):
            rig.gateway.process = process
            await rig.gateway.until_answers("/readyz", 200)
            report.note("Memory when idle, with a mailbox", f"{resident_megabytes(process):.0f} MB")
            times = []
            for number in range(1, _MAILS + 1):
                await asyncio.sleep(_QUIET_SECONDS)
                began = perf_counter()
                await host.deliver(letter(f"Can I return bike {number}?"))
                await until(lambda n=number: sum(bool(p.buttons) for p in rig.chat.posts) == n)
                times.append(perf_counter() - began)
    report.below("Mail's arrival to its card, median", median(times), 2, "s")
    report.below("Mail's arrival to its card, slowest", max(times), 2, "s")
