"""What a kind of effect does. The dispatcher records every attempt, and asks before a second."""

from collections.abc import Iterator, Mapping
from typing import Protocol

from core.base.i18n import tr
from core.contracts.content import Content, Effect
from core.contracts.context import AppContext
from core.contracts.effects import UNKNOWN, Outcome
from core.contracts.settings import EffectSettings
from storage.tables.approvals import Approval, Dispatch
from storage.transaction import Transaction


class EffectHandler(Protocol):
    """An attempt calls `start` and then `send`, until one of them has the outcome.

    If neither has, the handler has arranged for the dispatch's job to be queued again.
    """

    def targets(
        self, ctx: AppContext, tx: Transaction, approval: Approval, content: Content
    ) -> Mapping[str, str]:
        """Where the settings send such an approval, by name. A target is shown and signed."""

    def words(self, effect: Effect, *, in_full: bool) -> str:
        """Completes "It was …". `in_full` is for the card, which shows all of the target."""

    def start(self, ctx: AppContext, tx: Transaction, row: Dispatch) -> Outcome | None:
        """Runs in the transaction that records the attempt."""
        return None

    async def send(self, ctx: AppContext, row: Dispatch) -> Outcome | None:
        """Runs once for each attempt, outside any transaction. `row.id` is an idempotency key."""
        return None

    def look_up(self, tx: Transaction, row: Dispatch) -> Outcome | None:
        """How an attempt ended that an earlier job started. None if it is still under way."""
        return Outcome(UNKNOWN, tr("The bot was restarted while sending it."))

    def doubt(self) -> str:
        """Advice for whoever has to choose after an unknown outcome."""
        return tr("Check there before sending it again.")

    def after_sent(self, tx: Transaction, row: Dispatch) -> None:
        """Runs in the transaction that records the success."""
        return


def after_approval(
    ctx: AppContext, tx: Transaction, approval: Approval
) -> Iterator[tuple[str, EffectSettings]]:
    crew, kind = tx.missions.need(approval.mission_id).crew, approval.kind
    for name, entry in ctx.settings.after_approval.items():
        if crew in (entry.crews or [crew]) and kind in (entry.kinds or [kind]):
            yield name, entry
