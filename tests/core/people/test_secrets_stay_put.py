"""People act at random, and no word of a direct chat or a file comes out where it does not belong.

The model repeats nothing, so whatever moves was moved by the gateway.
"""

import random
import re
from collections import defaultdict
from datetime import timedelta

import pytest

from core.base.files import File
from tests.fakes.doors import Doors
from tests.fakes.model import Calls

PEOPLE = ("ben", "cho", "dan", "fay")
CHANNELS, COPIES = ("slack:C1", "slack:C3"), "slack:C2"
SECRET = re.compile(r"secret\d+x")
CREWS = ("reply_desk", "assistant")


class Office:
    """`origin` has the chat in which each word was written."""

    def __init__(self, harness, model, seed):
        self.harness, self.model, self.dice = harness, model, random.Random(seed)
        self.origin, self.in_files, self.threads = {}, set(), defaultdict(list)
        self.prompts = defaultdict(str)

    def word(self, room):
        self.origin[word := f"secret{len(self.origin)}x"] = room
        return word

    async def act(self):
        dice, harness = self.dice, self.harness
        name = dice.choice(PEOPLE)
        room = dice.choice([f"slack:D{name.upper()}"] * 3 + [*CHANNELS, COPIES])
        cards = [post for post in harness.shown(address=room) if "Approve" in post.buttons]
        if cards and dice.random() < 0.4:
            await harness.tap(name, dice.choice(cards), dice.choice(["Approve", "Reject"]))
            return
        text, files = self._message(room), []
        if dice.random() < 0.3:
            self.in_files.add(word := self.word(room))
            files.append(File("notes.txt", "text/plain", word.encode()))
        under = dice.choice([None, *self.threads[room][-2:]])
        before, to = len(self.model.calls), room if room[6] == "C" else "direct"
        sent = await harness.say(name, text, to=to, under=under, files=files, addressed=True)
        # Missions of one instant would be in the order of their random ids.
        harness.now += timedelta(seconds=1)
        self.threads[room].append(under or sent)
        self.prompts[room] += "".join(call.text for call in self.model.calls[before:])

    def _message(self, room):
        dice, created = self.dice, self.harness.rows("events", kind="mission.created")
        kind = dice.choice(["work", "work", "answer", "follow_up", "follow_up", "command"])
        if kind == "command":
            id = dice.choice(created).log if created else ""
            return dice.choice([f"status {id}", f"receipt {id}", "search: letter", "pending"])
        words = f"why this letter? {self.word(room)}"
        work = {"crew": dice.choice(CREWS), "objective": words, "priority": "normal"}
        requests = [work] if kind == "work" else []
        self.model.always("triage", {"intent": kind, "requests": requests, "reply": "Noted."})
        return words

    def direct(self, words, but=""):
        return {word for word in words if self.origin[word][6] == "D" and self.origin[word] != but}

    def decided_by_fay(self):
        """The words of the tasks whose drafts she decides, with their files and notes."""
        asked = {approval.mission_id for approval in self.harness.rows("approvals")}
        kinds = ("request.received", "mission.brief", "file.content", "vote.cast")
        with self.harness.ctx.db.snapshot() as tx:
            events = tx.events.all(log=tuple(asked), kind=kinds)
            return {word for event in events for word in SECRET.findall(tx.load_text(event.blob))}


def looks_around(call):
    if "result of" in call.text:
        return {"text": "Done."}
    return Calls(("mission_search", {"query": "letter"}), ("team_state", {}))


@pytest.mark.parametrize("seed", range(3))
async def test_no_word_comes_out_where_it_does_not_belong(harness, model, seed):
    config = harness.setup.config
    config["approvals"] = {"default": {"role": "finance"}}
    config["people"]["fay"] = {"slack": "FAY", "roles": ["member", "finance"]}
    config["people"]["dan"] = {"slack": "DAN", "roles": ["member"]}
    config["channels"] = {room: {"approvals_to": COPIES} for room in (CHANNELS[0], "slack:DBEN")}
    config["memory"] = {"propose": False}
    model.always("assistant", looks_around)
    await harness.start()
    office, doors = Office(harness, model, seed), Doors(harness)

    for _ in range(45):
        await office.act()

    assert office.direct(office.origin) and office.in_files
    for room in {post.address for post in harness.shown()}:
        for text in (doors.posts(address=room), office.prompts[room]):
            words = set(SECRET.findall(text))
            if room == "slack:DFAY":
                words -= office.decided_by_fay()
            assert not office.direct(words, but=room), room
            assert not {word for word in words & office.in_files if office.origin[word] != room}
    missions = harness.rows("missions")
    links = [f"/r/{mission.receipt_token}?all=1" for mission in missions]
    on_cards = SECRET.findall(" ".join(post.text for post in harness.shown("Changes requested")))
    linked = set(SECRET.findall(await doors.pages(None, *links)))
    assert linked <= set(on_cards) and not office.direct(linked)
    lists = ["/", "/inbox", "/missions?q=letter", "/missions.csv", "/receipts.csv", "/approvals"]
    routes = ["missions", "inbox", *(f"receipts/{mission.id}/bundle.zip" for mission in missions)]
    for name in PEOPLE:
        # The bundles hold what a page's single events do.
        text = await doors.pages(name, *lists, *links, following=r"/missions/\w+(?=\")|/approvals/")
        words = set(SECRET.findall(text + await doors.api(name, *routes)))
        anothers = office.direct(words, but=f"slack:D{name.upper()}")
        assert anothers <= (office.decided_by_fay() if name == "fay" else set()), name
