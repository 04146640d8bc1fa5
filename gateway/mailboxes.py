"""Keeps one mailbox watched, connecting again after each failure."""

import asyncio
import logging
import time
from collections.abc import Mapping

from core.base.errors import BadSetting
from core.contracts.context import AppContext
from core.outbox.health import LONG_OUTAGE, report_mail_outage
from crews.tools.documents.reader import read_incoming

log = logging.getLogger(__name__)

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 30.0
# A provider locks an account whose password is refused again and again.
_WAIT_AFTER_BAD_SETTING = 300.0
_STEADY_AFTER = 10.0


async def keep_watching(ctx: AppContext, name: str, env: Mapping[str, str]) -> None:
    """Runs until cancelled."""
    from adapters.mail.watcher import Watcher

    address, outages = ctx.settings.mail[name].address, ctx.live.mail_outages
    wait, last_up = _FIRST_WAIT, time.monotonic()

    def connected() -> None:
        if outages.pop(address, None) is not None:
            log.info("The mailbox %s is being watched.", address)

    while True:
        began = time.monotonic()
        try:
            await Watcher(ctx, name, env, read_incoming).run(connected)
        except Exception as error:
            log.debug("The mailbox %s failed.", address, exc_info=error)
            reason = ctx.services.masker.mask(str(error) or type(error).__name__)
            is_bad_setting = isinstance(error, BadSetting)
        if address not in outages and time.monotonic() - began > _STEADY_AFTER:
            # Gmail ends every connection after an hour, which is no news.
            wait, last_up = _FIRST_WAIT, time.monotonic()
            continue
        if outages.get(address) != reason:
            log.warning("The mailbox %s is not being watched. %s", address, reason)
        outages[address] = reason
        if is_bad_setting or time.monotonic() - last_up > LONG_OUTAGE.total_seconds():
            await ctx.write(report_mail_outage, address)
        await asyncio.sleep(_WAIT_AFTER_BAD_SETTING if is_bad_setting else wait)
        wait = min(wait * 2, _LONGEST_WAIT)
