"""The main job in a terminal, with no account anywhere."""

import re
from email import message_from_bytes, policy

from tests.fakes.command import at_a_terminal, printed, run
from tests.fakes.model import Held
from tests.fakes.server import until

MENU = "[a] Approve  [r] Reject  [c] Request changes  [e] Edit  [l] Leave it >"
ASK = ("ask", "Dana wants to return her bike", "--crew", "reply_desk")


async def test_a_question_a_change_and_an_edit_lead_to_a_saved_mail(gateway, model, tmp_path):
    request = {"crew": "reply_desk", "objective": "Answer Dana.", "priority": "normal"}
    model.script(
        "triage",
        {"intent": "ask", "requests": [], "reply": "Who is it for?"},
        {"intent": "work", "requests": [request], "reply": ""},
    )
    model.script(
        "writer",
        {"subject": "Your return", "body": "No returns."},
        {"subject": "Your return", "body": "Bring the bike in on [MISSING: a day]."},
    )
    gateway.env["EDITOR"] = "sed -i.bak -e s/bike/tandem/ -e s/Your/The/"
    gateway.config["memory"] = {"propose": False}
    gateway.env["TMPDIR"] = str(tmp_path)

    async with at_a_terminal(gateway, "ask", "write a reply about the return") as terminal:
        await terminal.shows("Who is it for?")
        await terminal.answer("Your answer >", "Dana")
        await terminal.shows("│ No returns.")
        await terminal.answer(MENU, "")
        await terminal.answer(MENU, "c")
        await terminal.answer("What should change >", "Be kinder")
        await terminal.shows("revision 2")
        await terminal.answer(MENU, "e")
        await terminal.shows("revision 3")
        await terminal.answer(MENU, "a")
        await terminal.answer("[a] Approve anyway  [l] Leave it >", "a")
        await terminal.shows("Approved by Operator")
        assert await terminal.status() == 0
        screen = terminal.screen

    assert re.search(r"Receipt [0-9a-f]{12} \(http://127.0.0.1:\d+/r/[\w-]{22}\)", screen)
    saved = tmp_path / re.search(r"Saved (\S+\.eml)", screen)[1]
    mail = message_from_bytes(saved.read_bytes(), policy=policy.default)
    assert mail["Subject"] == "The return"
    assert mail.get_content().strip() == "Bring the tandem in on [MISSING: a day]."
    assert "Dana" in model.calls_to("triage")[1].text
    assert "Be kinder" in model.calls_to("writer")[1].text


async def test_an_interrupted_request_goes_on_where_it_stopped(gateway, model):
    model.script("writer", Held({"subject": "Lost", "body": "Never arrives."}))
    async with at_a_terminal(gateway, *ASK) as terminal:
        await until(lambda: model.calls)
        terminal.interrupt()
        assert await terminal.status() == 130
        chat = re.search(r"--resume (\w+)", terminal.screen)[1]

    async with at_a_terminal(gateway, "ask", "--resume", chat) as terminal:
        await terminal.shows("Bring the bike in any weekday.")
        await terminal.answer(MENU, "reject")
        await terminal.answer("[a] Add a reason", "a")
        await terminal.answer("The reason >", "Too curt")
        await terminal.shows("Rejected by Operator: “Too curt”")
        assert await terminal.status() == 1

    assert [m["status"] for m in await printed(gateway, "missions", "list")] == ["REJECTED"]


async def test_beside_a_gateway_a_decision_made_elsewhere_ends_the_prompt(gateway, model):
    await gateway.start()
    async with at_a_terminal(gateway, *ASK) as terminal:
        await terminal.shows(MENU)
        [approval] = await printed(gateway, "approvals", "list")

        ran = await run(gateway, "approvals", "approve", approval["id"])

        assert (ran.status, ran.err) == (0, "")
        await terminal.shows("Ready: Your return")
        assert await terminal.status() == 0
        assert terminal.screen.count(MENU) == 1
    assert len(model.calls) == 1
