"""Two bots could answer each other for ever."""

from core.contracts.events import Author
from tests.fakes.team import draft

BOT = Author(id="BOT", name="Echo", is_bot=True)


async def answer_each_post(harness, root):
    """Reply to each of our posts with a mention, until there is none. Returns the replies made."""
    for turn in range(30):
        await harness.wait("1s")
        posts = len(harness.shown())
        await harness.say("bot", "are you sure?", under=root, addressed=True, author=BOT)
        if len(harness.shown()) == posts:
            return turn
    raise AssertionError("The two bots never stopped.")


async def test_a_bot_that_answers_each_post_is_ignored(harness, model):
    await harness.start()
    card = await draft(harness)
    assert await answer_each_post(harness, card.root) == 0
    assert (len(model.calls), harness.rows("pairings")) == (1, [])


async def test_an_allowed_bot_gets_a_few_turns_and_never_a_vote(harness, model):
    harness.setup.config["bots"] = {"allow": ["slack:BOT"], "turns": 3}
    harness.setup.env["SLACK_ALLOWED_USERS"] = "BOT"
    model.always("triage", {"intent": "answer", "requests": [], "reply": "Quite sure."})
    await harness.start()
    card = await draft(harness)
    assert await answer_each_post(harness, card.root) == 3
    assert len(model.calls_to("triage")) == 3
    assert "approver role" in (await harness.tap("bot", card, "Approve")).text
