"""Checks each promise against what the chats show and what the database holds."""

import io
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from core.outbox.queue import WITHDRAWN
from core.people.permissions import Level
from core.receipts.bundle import bundle_of
from core.receipts.verifying import BadBundle, verify_bundle
from core.records.mail import OUTSIDE
from storage.rows import Not
from tests.crash.traffic import report_lines

ENDINGS = {"Approve": "COMPLETED", "Reject": "REJECTED", None: "COMPLETED"}
OUTCOMES = {"Approve": "Approved by Ana", "Reject": "Rejected by Ana"}


@dataclass
class Report:
    figures: Counter = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)


class Audit:
    def __init__(self, tx, traffic, key, report):
        self.tx, self.traffic, self.key = tx, traffic, key
        self.figures, self.problems = report.figures, report.problems
        self.missions = defaultdict(list)
        for mission in tx.missions.all():
            self.missions[mission.inbox_id].append(mission)

    def require(self, holds, problem):
        if not holds:
            self.problems.append(problem)
        return holds

    def run(self, other_messages):
        for request in self.traffic.requests:
            self.figures[f"requests on {request.chat.platform}"] += 1
            self._request(request, f"{request.ticket} in {request.message.address}")
        asked = sum(1 + bool(request.asked_for_receipt) for request in self.traffic.requests)
        asked += other_messages
        stored = self.tx.inbox.count(user=Not(OUTSIDE))
        self.require(asked == stored, f"{asked} messages were sent and {stored} stored.")
        for chat in self.traffic.chats:
            self._duplicates(chat)
        self._receipts()
        for table, failed in (("jobs", self.tx.jobs), ("posts", self.tx.outbox)):
            errors = [row.error for row in failed.all(status="FAILED")]
            self.require(not errors, f"Some {table} failed for good: {errors}")

    def _request(self, request, name):
        room = request.message.address.partition("/")[0]
        item = self.tx.inbox.first(room=room, message=request.message.id)
        if not self.require(item, f"{name} was never stored."):
            return
        self._once(request, request.answers, f"{name}: the result")
        files = {row.name: self.tx.load(row.blob) for row in self.tx.files.all(log=item.id)}
        self.require(files == request.files, f"{name} came with other files than were sent.")
        if request.triaged:
            self._paid_once(request, item.id, "triage", name)
        missions = self.missions[item.id]
        expected = [] if request.kind == "question" else [ENDINGS[request.choice]]
        statuses = [mission.status for mission in missions]
        if not self.require(statuses == expected, f"{name} led to the missions {statuses}."):
            return
        for mission in missions:
            for step in ("reader", f"{request.kind}_writer"):
                self._paid_once(request, mission.id, step, name)
            self._bundle_in_chat(request, name)
            if request.kind == "letter":
                self._decision(request, mission, name)
            else:
                self._report(request, name)

    def _once(self, request, posts, what):
        """How many duplicates Telegram may show is checked in `_duplicates`."""
        most = len(posts) if request.chat.platform == "telegram" else 1
        return self.require(1 <= len(posts) <= most, f"{what} was posted {len(posts)} times.")

    def _paid_once(self, request, log, step, name):
        calls = [call.status for call in self.tx.model_calls.all(log=log, step=step)]
        ended_once = calls.count("FINISHED") == 1 and calls[-1] == "FINISHED"
        self.require(ended_once, f"{name}: the calls of {step} ended as {calls}.")
        served = self.traffic.asked_of_model[request.ticket, step]
        self.require(served <= len(calls), f"{name}: {step} made calls that are not on record.")
        self.figures["model calls finished"] += calls.count("FINISHED")
        self.figures["model calls cut off by a kill, and made again"] += calls.count("LOST")

    def _decision(self, request, mission, name):
        [approval] = self.tx.approvals.all(mission_id=mission.id)
        votes = [vote.choice for vote in self.tx.votes.all(approval_id=approval.id)]
        self.require(votes == [request.choice.upper()], f"{name} has the votes {votes}.")
        self.figures["decisions"] += 1
        self.figures["decisions acknowledged at once, and never repeated"] += request.promised
        if self._once(request, request.cards, f"{name}: the card"):
            card = request.cards[-1]
            settled = OUTCOMES[request.choice] in card.text and not card.buttons
            self.require(settled, f"{name}: the card was left as {card.text!r}.")
        if request.choice == "Approve":
            drafts = [p for p in request.posts if any(file.endswith(".eml") for file in p.files)]
            self._once(request, drafts, f"{name}: the draft")

    def _report(self, request, name):
        lines = [line for post in request.posts for line in post.text.splitlines()]
        shown = [line for line in lines if line.startswith("Finding ")]
        if request.chat.platform == "telegram":
            shown = list(dict.fromkeys(shown))
        self.require(shown == report_lines(request.ticket), f"{name}: the report is not whole.")

    def _bundle_in_chat(self, request, name):
        bundles = request.bundles
        if self._once(request, bundles, f"{name}: the receipt") and request.answers:
            order = request.chat.messages.index
            asked = order(request.asked_for_receipt) < order(bundles[0])
            self.require(asked, f"{name}: the bundle came before anybody asked for it.")
            [data] = bundles[-1].files.values()
            verified = self._verified(data, name, complete=False)
            named = verified and f"Receipt {verified.hash[:12]}" in request.answers[-1].text
            self.require(named, f"{name}: the result names another receipt than it brought.")

    def _receipts(self):
        previous = None
        for receipt in self.tx.receipts.all():
            data = bundle_of(self.tx, receipt, Level.RECORD).whole(self.tx)
            if verified := self._verified(data, f"mission {receipt.mission_id}", complete=True):
                self.figures["receipts verified"] += 1
                linked = previous in (None, verified.predicate["previous"])
                self.require(linked, f"The receipts' chain breaks at {receipt.mission_id}.")
            previous = receipt.hash

    def _verified(self, data, name, *, complete):
        try:
            return verify_bundle(io.BytesIO(data), self.key, complete=complete)
        except BadBundle as error:
            self.problems.append(f"{name}: a receipt does not verify. {error}")
            return None

    def _duplicates(self, chat):
        """A post that the chat shows and the gateway has no id for is a duplicate."""
        rows = [row for row in self.tx.posts.all() if row.room.startswith(f"{chat.platform}:")]
        shown = [post for post in chat.posts if not post.only_for]
        withdrawn = {item.id for item in self.tx.outbox.all(subject=WITHDRAWN)}
        extra = len(shown) - sum(
            1 for row in rows if row.message and row.outbox_id not in withdrawn
        )
        repeated = sum(row.unknown_outcomes for row in rows)
        abandoned = sum(row.in_doubt for row in rows)
        self.figures[f"posts on {chat.platform}"] += len(shown)
        self.figures[f"posts on {chat.platform} that are duplicates or left-over progress"] += extra
        if chat.platform == "telegram":
            self.figures["sends on telegram with an unknown outcome: repeated"] += repeated
            self.figures["sends on telegram with an unknown outcome: progress, left"] += abandoned
        allowed = repeated + abandoned if chat.platform == "telegram" else 0
        self.require(0 <= extra <= allowed, f"{chat.platform} shows {extra} posts too many.")
        # A kill or a busy machine can make a tap's answer late, and the tap still counts.
        refused = [reason for reason in chat.refused if "after 3 seconds" not in reason]
        self.require(not refused, f"{chat.platform} refused: {refused[:5]}")
