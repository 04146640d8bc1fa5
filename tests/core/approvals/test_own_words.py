"""Without self-approval, nobody approves their own words, whichever revision brought them in."""

import pytest

from tests.fakes.model import Http
from tests.fakes.team import draft, edit, newest, statuses

WORDS = "Keep the bike, and we will refund half of the price today."


@pytest.fixture
async def card(harness):
    """Ben's draft. Ana, Cho and Dev may approve."""
    harness.setup.config["approvals"] = {"default": {"self_approval": False, "remind": "0s"}}
    harness.setup.config["people"]["dev"] = {"slack": "DEV", "roles": ["member", "approver"]}
    await harness.start()
    return await draft(harness)


async def goes_on(harness, card, model):
    pass


async def is_redrafted(harness, card, model):
    await harness.tap("ana", newest(harness, card), "Request changes", {"note": "Shorter."})


async def is_reopened_twice(harness, card, model):
    for _ in range(2):
        await harness.wait("7d")
        await harness.tap("ben", harness.last("Expired", button="Reopen"), "Reopen")


async def is_retried(harness, card, model):
    model.script("writer", Http(401))
    await is_redrafted(harness, card, model)
    await harness.tap("ana", harness.last(button="Retry"), "Retry")


async def is_followed_up(harness, card, model):
    await harness.tap("ana", newest(harness, card), "Approve")
    model.script("triage", {"intent": "follow_up"})
    await harness.say("ben", "make it shorter", under=card.root, addressed=True)
    assert harness.rows("missions", relation="follow_up")


@pytest.mark.parametrize(
    "then", [goes_on, is_redrafted, is_reopened_twice, is_retried, is_followed_up]
)
async def test_an_editor_stays_barred_when_someone_else_changes_a_comma(harness, card, model, then):
    await edit(harness, "cho", card, body=WORDS)
    await edit(harness, "dev", newest(harness, card), body=WORDS.replace(",", ""))
    await then(harness, card, model)

    card = newest(harness, card)
    for editor in ("cho", "dev"):
        assert "other than you" in (await harness.tap(editor, card, "Approve")).text
    assert await harness.tap("ana", card, "Approve") is None
    assert "WAITING_APPROVAL" not in statuses(harness)


@pytest.mark.parametrize(("written", "barred"), [(WORDS, True), ("We refund half.", False)])
async def test_a_note_bars_its_writer_only_if_the_crew_copies_it(
    harness, card, model, written, barred
):
    model.script("writer", {"subject": "Your return", "body": written})
    await harness.tap("cho", card, "Request changes", {"note": f"Write: {WORDS}"})

    assert bool(await harness.tap("cho", newest(harness, card), "Approve")) == barred
