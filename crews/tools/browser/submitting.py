"""Puts held requests to people, and sends each one that they approve once."""

from collections.abc import Iterator
from dataclasses import dataclass

from playwright.async_api import Error

from core.base.codec import Json
from core.base.decoding import well_formed
from core.base.files import File
from core.base.i18n import tr
from core.contracts.tools import ToolContext, ToolFailed
from core.engine.tools.browser_services import SENT, Caller, History, record_browsing
from crews.tools.browser.network import Held
from crews.tools.browser.outline import fingerprint
from crews.tools.browser.session import Session
from crews.tools.web.guard import Refused

MOST_SENT = 20
CHANGES_BEFORE_RESTLESS = 2


@dataclass(kw_only=True)
class Submitter:
    """For one call."""

    context: ToolContext
    call: Caller
    session: Session
    history: History
    approved: list[Json]
    """The `data` of the call's cards so far."""
    outcomes: list[str]
    """For the model."""
    control: str
    """The label of what was clicked or typed into, if anything was."""

    @property
    def sent_by_call(self) -> int:
        return sum(one["call"] == self.call.key for one in self.history.sent)

    def next_batch(self) -> list[Held]:
        """A card names one site."""
        held = self.session.network.held
        batch = [one for one in held if one.request.site == held[0].request.site]
        for card in reversed(self.unused_cards()):
            # What the page has added since then gets a card of its own.
            if set(card["requests"]) <= {one.digest for one in batch}:
                return [one for digest in card["requests"] for one in batch if one.digest == digest]
        return batch

    async def ask(self, batch: list[Held]) -> None:
        """Returns if exactly these requests, from the page as it is now, were approved."""
        page, pictures = await self._look()
        requests, site = [held.digest for held in batch], batch[0].request.site
        same = [card for card in self.unused_cards() if card["requests"] == requests]
        restless = len(same) >= CHANGES_BEFORE_RESTLESS
        data = {"requests": requests, "page": page, "after": self.sent_by_call}
        if restless and data not in same:
            data["page"] = "any"
        used = {"Control": self.call.mask(self.control[:200])} if self.control else {}
        await self.context.require_approval(
            "FORM_ACTION",
            fields={"Site": site, "Forms": str(len(batch))} | used,
            body=self.call.mask(well_formed("\n\n".join(held.words for held in batch))),
            data=data,
            warnings=list(self._warnings(batch, restless=restless, pictured=bool(pictures))),
            files=pictures,
        )

    async def send(self, batch: list[Held]) -> None:
        network = self.session.network
        for held in batch:
            mark = {"call": self.call.key, "request": held.request.name, "digest": held.digest}
            # First, so that after a crash this approval counts as used.
            await self.context.use(record_browsing, SENT, mark)
            self.history.sent.append(mark)
            network.sent.add(held.digest)
            try:
                outcome = f"was sent. {await network.send(held)}"
            except ToolFailed as failure:
                fate = "was not sent" if isinstance(failure, Refused) else "may have been sent"
                self.outcomes.append(f"{held.request.name} {fate}. {failure}")
                await self.drop_rest("the request before it failed")
                return
            self.outcomes.append(f"{held.request.name} {outcome}".strip())

    async def drop_rest(self, reason: str) -> None:
        for name in await self.session.network.drop_held():
            self.session.network.note(f"{name} was not sent, because {reason}.")

    def unused_cards(self) -> list[Json]:
        return [card for card in self.approved if card["after"] == self.sent_by_call]

    async def _look(self) -> tuple[str, list[File]]:
        try:
            view = await self.session.view()
            picture = await self.session.screenshot("page.png")
        except (Error, TimeoutError):
            # A script that waits for the held request blocks its page.
            return "blocked", []
        fits = len(picture.data) <= self.call.file_bytes
        return fingerprint(view.url, view.outline), [picture] if fits else []

    def _warnings(self, batch: list[Held], *, restless: bool, pictured: bool) -> Iterator[str]:
        if any(held.digest in self.session.network.sent for held in batch):
            yield tr("The same may have been sent already. Approving sends it again.")
        elif {held.request.name for held in batch} & {one["request"] for one in self.history.sent}:
            # A form's token differs at each visit, so this may well be the same form.
            yield tr("Something may have been sent already to this address. Check for a repeat.")
        if restless:
            yield tr("The page keeps changing. Approving sends this even if it changes again.")
        elif self.unused_cards():
            yield tr("What was approved before was not sent, as the page or the form has changed.")
        if not f"{self.session.page.url}/".startswith(f"{batch[0].request.site}/"):
            yield tr("This goes to another site than the one that the page is on.")
        if not pictured:
            yield tr("No picture of the page could be taken.")
