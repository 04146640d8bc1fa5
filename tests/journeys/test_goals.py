"""A goal in the real process: a letter, a crash while it sleeps, an answer by mail, the end."""

from tests.fakes.mail import DANA, letter


async def test_from_a_goal_to_its_end(chat, gateway, model, mail):
    step = {"next": "step", "crew": "life_admin", "task": f"Ask {DANA} for the deposit."}
    wait = {"next": "wait", "waiting_for": "Dana", "days": 7}
    model.script("goal", step, wait, {"next": "ask", "message": "Has the money arrived?"})
    facts = {"recipient": "Dana", "address": DANA, "wanted": "Deposit", "deadline": ""}
    model.always("facts", facts | {"known": [], "missing": []})
    for name in ("letter", "review"):
        model.always(name, {"subject": "Our deposit", "body": "Please return it."})
    await gateway.start()
    asked = await chat.say("ben", f"goal: get our deposit back from {DANA}")
    await chat.tap("ben", await chat.reply(asked, button="Confirm"), "Confirm")
    await chat.tap("ana", await chat.reply(asked, button="Approve"), "Approve")
    ours = await mail.sent_mail("Please return it")
    await chat.reply(asked, "Waiting for Dana")

    await gateway.kill()
    await gateway.start()
    await chat.reply(await chat.say("ana", "goals"), "waits for Dana")
    await mail.deliver(letter("I paid it today.", to=ours))
    question = await chat.reply(asked, "Has the money arrived?")
    await chat.say("ben", "goal done", under=question)

    await chat.reply(asked, "marked this goal as met")
    assert len(model.calls_to("goal")) == 3
