"""A long list comes a page at a time, and its length costs other chats no waiting."""

import cProfile
import random
import re
from types import SimpleNamespace

import pytest

from core.commands.invocation import Command, Invocation
from core.commands.memory import memory
from core.knowledge.memory.items import Item
from core.knowledge.memory.store import _Scope, compare
from core.records.threads import author_of
from storage.tables.memory import Memory, MemoryStatus
from tests.fakes.harness import CHANNEL

SCOPE = f"channel:{CHANNEL}"


@pytest.fixture
async def memories(harness):
    chance = random.Random(1)
    words = ["".join(chance.choices("bcdfgklmprtvz", k=7)) for _ in range(3000)]
    texts = [f"Supplier {a} delivers {b}" for a, b in zip(words[::2], words[1::2], strict=True)]
    harness.setup.config["memory"] = {"scope_characters": 100_000}
    await harness.start()
    await harness.say("ana", "whoami")
    [ana] = harness.rows("inbox")

    def add(tx):
        same = {"scope": SCOPE, "status": MemoryStatus.ACTIVE, "version": 1, "author": ana.person}
        same |= {"created_at": tx.now, "changed_at": tx.now}
        for at, text in enumerate(texts):
            tx.memories.add(Memory(id=f"1a{at:04}", text=tx.store(text), **same))

    await harness.ctx.db.write(add)
    return texts


async def test_memories_are_listed_a_page_at_a_time(harness, memories):
    for command, shown, lead in [
        ("memory", memories[:20], "Page 1 of 75, 1,500 in all · memory 2 shows the next"),
        ("memory 2", memories[20:40], "memory 3 shows the next"),
        ("/memory page 999", memories[-20:], "Page 75 of 75, 1,500 in all\n"),
    ]:
        await harness.say("ben", command)

        page = harness.last("What I remember here").text
        assert re.findall("Supplier .*", page) == shown and lead in page.replace("`", "")


async def test_a_page_of_memories_is_not_paid_for_with_every_pair(harness, memories):
    [item] = harness.rows("inbox")
    with harness.ctx.db.snapshot() as tx, cProfile.Profile() as profile:
        actor = author_of(harness.ctx, tx, item)
        memory(Invocation(harness.ctx, tx, actor, actor.thread, item, Command("memory")))

    assert sum(entry.callcount for entry in profile.getstats()) < len(memories) ** 2 / 4


def test_the_shortcut_finds_what_comparing_every_pair_would():
    chance = random.Random(2)
    words = ["sign", "as", "never", "refund", "bike", "30", "14", "days", "is", "desk", "team"]
    for _ in range(50):
        texts = [" ".join(chance.sample(words, chance.randint(1, 7))) for _ in range(30)]
        kept = [chance.choice([None, None, chance.randrange(1, 30)]) for _ in texts]
        items = [
            Item(SimpleNamespace(changed_at=at, kept_at=kept[at]), text)
            for at, text in enumerate(texts)
        ]
        for at, found in enumerate(map(_Scope(items).newer_like, range(30))):
            newer = items[max(at, kept[at] or 0) + 1 :]
            pairs = ((other, compare(texts[at], other.text)) for other in newer)
            assert found == next((pair for pair in pairs if pair[1]), None)


async def test_memories_without_room_are_counted_for_the_model_and_on_the_card(
    harness, model, memories
):
    await harness.say("ben", f"run reply_desk what does {memories[-1]}")

    prompt, card = model.calls[-1].text, harness.last(button="Approve").text
    count = f"no room: {len(memories) - prompt.count('- (channel)'):,}."
    assert f"- (channel) {memories[-1]}" in prompt and count in prompt and count in card


async def test_what_is_running_is_listed_a_page_at_a_time(harness):
    await harness.start()
    for number in range(12):
        await harness.wait("1s")
        await harness.say("ben", f"run reply_desk case-{number}")

    await harness.say("ben", "status")
    assert "12 in all" in harness.last().text and "case-0" not in harness.last().text
    await harness.say("ben", "status 2")
    assert re.findall(r"case-\d+", harness.last().text) == ["case-1", "case-0"]
