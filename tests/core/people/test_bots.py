"""Two bots could answer each other for ever."""

from core.chat.events import Author
from tests.fakes.team import draft

BOT = Author(id="BOT", name="Echo", is_bot=True)


async def answer_each_post(office, root):
    """Reply to each of our posts with a mention, until there is none. Returns the replies made."""
    for turn in range(30):
        await office.wait("1s")
        posts = len(office.shown())
        await office.say("bot", "are you sure?", under=root, addressed=True, author=BOT)
        if len(office.shown()) == posts:
            return turn
    raise AssertionError("The two bots never stopped.")


async def test_a_bot_that_answers_each_post_is_ignored(office, model):
    await office.start()
    card = await draft(office)
    assert await answer_each_post(office, card.root) == 0
    assert (len(model.calls), office.rows("pairings")) == (1, [])


async def test_an_allowed_bot_gets_a_few_turns_and_never_a_vote(office, model):
    office.setup.config["bots"] = {"allow": ["slack:BOT"], "turns": 3}
    office.setup.env["SLACK_ALLOWED_USERS"] = "BOT"
    model.always("triage", {"intent": "answer", "requests": [], "reply": "Quite sure."})
    await office.start()
    card = await draft(office)
    assert await answer_each_post(office, card.root) == 3
    assert len(model.calls_to("triage")) == 3
    assert "approver role" in (await office.tap("bot", card, "Approve")).text
