"""Votes, edits, expiries and restarts in any order, against a tally that the test keeps itself."""

import random
import re
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count

import pytest

from core.records.content import load_content
from storage.rows import AtLeast
from tests.fakes.receiver import Receiver

ACCOUNTS = {"ana": "ana", "ana2": "ana", "ben": "ben", "cho": "cho", "dev": "dev", "eve": None}
LIFE = timedelta(days=7)
STEPS = {
    "approve": 12,
    "edit": 3,
    "changes": 1,
    "reject": 0.3,
    "wait": 2,
    "reopen": 3,
    "restart": 0.7,
    "swap_role": 0.7,
}


@dataclass
class Version:
    text: str
    expires: object
    editor: str | None = None
    votes: set = field(default_factory=set)
    cards: list = field(default_factory=list)


class Story:
    """One request. Ben asks and is an approver too; Dev's role comes and goes."""

    def __init__(self, harness, model, rng, quorum, self_approval, numbers):
        self.harness, self.model, self.rng, self.numbers = harness, model, rng, numbers
        self.quorum, self.self_approval = quorum, self_approval
        self.versions, self.state = [], "open"

    def may_decide(self, person):
        entry = self.harness.setup.config["people"].get(person)
        return bool(entry) and "approver" in entry["roles"]

    def may_sign(self, person, version):
        own = not self.self_approval and person in ("ben", *(one.editor for one in self.versions))
        return self.may_decide(person) and not own

    def next_text(self):
        text = f"Offer {next(self.numbers)}."
        self.model.always("writer", {"subject": "Offer", "body": text})
        return text

    async def begin(self):
        text = self.next_text()
        self.first_post = len(self.harness.rows("outbox"))
        await self.harness.say("ben", "run reply_desk make an offer")
        await self.add_version(text)

    async def add_version(self, text, editor=None):
        await self.harness.settle()
        cards = [p for p in self.posts() if "Approve" in p.buttons]
        assert len(cards) == 2 and all(f"\n\n{text}\n\n" in card.text for card in cards)
        self.versions.append(Version(text, self.harness.now + LIFE, editor, cards=cards))
        self.state = "open"

    def posts(self):
        return self.harness.shown(id=AtLeast(self.first_post + 1))

    async def tap(self, label, values=None):
        """Anyone taps any copy, now and then of an old card. Jobs are left running."""
        account = self.rng.choice([*ACCOUNTS])
        version = self.rng.choice([*self.versions, *self.versions[-1:] * 3 * len(self.versions)])
        card = self.rng.choice(version.cards)
        await self.harness.tap(account, card, label, values, settle=False)
        return ACCOUNTS[account], self.state == "open" and version is self.versions[-1]

    async def approve(self):
        (person, live), version = await self.tap("Approve"), self.versions[-1]
        if live and self.may_sign(person, version):
            version.votes.add(person)
            if sum(self.may_sign(voter, version) for voter in version.votes) >= self.quorum:
                self.state = "approved"

    async def reject(self):
        person, live = await self.tap("Reject")
        if live and self.may_decide(person):
            self.state = "rejected"

    async def edit(self):
        text = self.next_text()
        person, live = await self.tap("Edit", {"body": text})
        if live and self.may_decide(person):
            await self.add_version(text, person)

    async def changes(self):
        text = self.next_text()
        person, live = await self.tap("Request changes", {"note": "Again."})
        if live and self.may_decide(person):
            if self.rng.random() < 0.3:
                await self.restart()
            await self.add_version(text)

    async def wait(self):
        self.harness.now += timedelta(days=self.rng.choice([1, 4, 7]))
        if self.state == "open" and self.harness.now >= self.versions[-1].expires:
            self.state = "expired"
        await self.harness.ctx.db.write(lambda tx: tx.touched.add("jobs"))

    async def reopen(self):
        if self.state == "expired":
            await self.harness.settle()
            [card, *_] = [post for post in self.posts() if "Reopen" in post.buttons]
            await self.harness.tap("ben", card, "Reopen")
            await self.add_version(self.versions[-1].text, self.versions[-1].editor)

    async def restart(self):
        await self.harness.start()

    async def swap_role(self):
        dev = self.harness.setup.config["people"]["dev"]
        dev["roles"] = ["member"] if self.may_decide("dev") else ["approver"]
        await self.restart()


def handed_over(harness):
    with harness.ctx.db.snapshot() as tx:
        return [load_content(tx, row.content).body for row in tx.deliverables.all()]


@pytest.mark.parametrize(
    ("seed", "quorum", "self_approval"), [(1, 2, True), (2, 2, False), (3, 3, True), (4, 1, False)]
)
async def test_only_content_that_a_quorum_signed_is_ever_released(
    harness, model, seed, quorum, self_approval
):
    config, rng, numbers = harness.setup.config, random.Random(seed), count(1)
    config["approvals"] = {"default": {"quorum": quorum, "self_approval": self_approval}}
    config["channels"] = {"slack:C1": {"approvals_to": "slack:C9"}}
    config["people"]["ana"]["slack"] = ["ANA", "ANA2"]
    config["people"]["ben"]["roles"] = ["member", "approver"]
    config["people"]["dev"] = {"slack": "DEV", "roles": ["approver"]}
    signed = []
    async with Receiver() as receiver:
        config["network"] = receiver.allowance
        config["after_approval"] = {"desk": {"crews": "reply_desk", "webhook": receiver.url}}
        await harness.start()
        for _ in range(4):
            story = Story(harness, model, rng, quorum, self_approval, numbers)
            await story.begin()
            steps_after_the_end = 0
            while steps_after_the_end < 4:
                await getattr(story, rng.choices([*STEPS], [*STEPS.values()])[0])()
                steps_after_the_end += story.state in ("approved", "rejected")
                allowed = signed + [story.versions[-1].text] * (story.state == "approved")
                assert set(handed_over(harness)) <= set(allowed)
            await harness.settle()
            # A restart in the middle of the webhook leaves its outcome to a person.
            for question in (post for post in story.posts() if "Leave it" in post.buttons):
                await harness.tap("ana", question, "Leave it")
            signed = allowed
            assert handed_over(harness) == signed
            assert not any("Approve" in post.buttons for post in story.posts())
        sent = [re.search(rb"Offer \d+\.", d.body)[0].decode() for d in receiver.deliveries]
    assert signed and len(sent) == len(set(sent)) and set(sent) <= set(signed)
