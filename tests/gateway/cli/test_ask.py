"""`ask` as a script uses it."""

import re

import pytest

from tests.fakes.command import printed, run
from tests.fakes.model import Http

ASK = ("ask", "Dana wants to return her bike", "--crew", "reply_desk")


async def statuses(gateway, noun="missions"):
    return [row["status"] for row in await printed(gateway, noun, "list")]


async def test_with_no_model_and_no_account_a_request_ends_in_a_receipt(offline_gateway):
    ran = await run(offline_gateway, "ask", "acme charged us twice for order 4471", "--approve")

    assert ran.status == 0, ran.err
    assert "4471" in ran.out
    assert "Offline responder" in ran.out
    [newest, _] = await printed(offline_gateway, "receipts", "list")
    assert f"Receipt {newest['hash'][:12]}" in ran.out


async def test_without_a_terminal_the_approval_stays_pending_and_the_way_on_works(gateway):
    ran = await run(gateway, *ASK, stdin="a\n")

    assert ran.status == 0
    assert "Bring the bike in any weekday." in ran.out
    assert await statuses(gateway, "approvals") == ["PENDING"]
    approve, _, resume = re.findall(r"countersign (.*)", ran.out)
    assert "queued until" in (await run(gateway, *approve.split())).err
    assert "Ready: Your return" in (await run(gateway, *resume.split())).out
    assert await statuses(gateway) == ["COMPLETED"]


async def test_approve_passes_over_gaps_and_the_vote_names_its_door(gateway, model):
    model.script("writer", {"subject": "Hello", "body": "Come on [MISSING: a day]."})

    assert (await run(gateway, *ASK, "--approve")).status == 0

    [approval] = await printed(gateway, "approvals", "list")
    shown = await printed(gateway, "approvals", "show", approval["id"])
    assert shown["votes"] == [{"name": "Operator", "choice": "APPROVE", "door": "terminal"}]


@pytest.mark.parametrize(
    ("policy", "status", "says"),
    [({"quorum": 2}, 0, "1 of 2"), ({"self_approval": False}, 1, "other than you")],
)
async def test_approve_is_one_vote_under_the_policy(gateway, policy, status, says):
    gateway.config["approvals"] = {"default": policy}

    ran = await run(gateway, *ASK, "--approve")

    assert ran.status == status
    assert says in ran.out + ran.err
    assert await statuses(gateway) == ["WAITING_APPROVAL"]


@pytest.mark.parametrize("arguments", [ASK, ASK[:2]], ids=["mission", "triage"])
async def test_a_failure_is_shown_and_ends_with_status_1(gateway, model, arguments):
    for name in ("triage", "writer"):
        model.script(name, Http(401, {"error": {"message": "Bad key."}}))

    ran = await run(gateway, *arguments)

    assert ran.status == 1
    assert "401" in ran.out


async def test_a_question_can_be_answered_by_a_later_run(gateway, model):
    request = {"crew": "reply_desk", "objective": "Answer Dana.", "priority": "normal"}
    model.script(
        "triage",
        {"intent": "ask", "requests": [], "reply": "Who is it for?"},
        {"intent": "work", "requests": [request], "reply": ""},
    )
    asked = await run(gateway, "ask", "-", stdin="write a reply about the return\n")
    chat = re.search(r"--resume (\w+)", asked.out)[1]

    ran = await run(gateway, "ask", "--resume", chat, "for Dana", "--approve")

    assert (asked.status, ran.status) == (0, 0)
    assert "write a reply about the return" in model.calls_to("triage")[1].text
    assert await statuses(gateway) == ["COMPLETED"]


async def test_a_run_leaves_the_jobs_of_other_requests_alone(gateway):
    await run(gateway, *ASK)
    [first] = await printed(gateway, "missions", "list")
    await run(gateway, "approvals", "approve", first["id"])

    await run(gateway, *ASK, "--approve")

    assert await statuses(gateway) == ["COMPLETED", "RUNNING"]


async def test_an_attached_file_reaches_the_crew(gateway, tmp_path):
    gateway.add_crew(
        "name: reader\ndescription: Reads.\n"
        "steps: [{name: read, tool: document_extract, with: {path: '{{ attachments[0] }}'}}]\n"
        "deliverable: {kind: REPORT, body: '{{ read.text }}'}"
    )
    (tmp_path / "März #1.txt").write_text("Invoice 4471 is overdue.")

    ran = await run(gateway, "ask", "--crew", "reader", "--file", "März #1.txt")

    assert ran.status == 0
    assert "Invoice 4471 is overdue." in ran.out


async def test_files_that_cannot_be_saved_can_be_fetched_later(gateway, tmp_path):
    (tmp_path / "taken").write_text("a file")

    ran = await run(gateway, *ASK, "--approve", "--out", "taken/inside")

    assert ran.status == 1
    mission = re.search(r"missions show (\w+)", ran.err)[1]
    (tmp_path / f"draft-{mission}.eml").write_text("mine")
    await run(gateway, "missions", "show", mission, "--out", ".")
    assert (tmp_path / f"draft-{mission}.eml").read_text() == "mine"
    assert "Subject: Your return" in (tmp_path / f"draft-{mission}-2.eml").read_text()


async def test_a_drafts_text_stays_text(gateway, model):
    body = "[bold]Hi[/bold] :smile: **x** \x1b]0;title\x07\x1b[2J" + " word" * 60
    model.script("writer", {"subject": "A\u202eB", "body": body})

    ran = await run(gateway, *ASK)

    assert "Subject: A⟦U+202E⟧B" in ran.out
    assert body.replace("\x1b", "⟦U+001B⟧").replace("\x07", "⟦U+0007⟧") in ran.out


async def test_approve_does_not_speak_for_a_memory_that_nobody_asked_for(gateway, model):
    model.script("memory", {"text": "Sign letters as The Support Desk."})
    await run(gateway, *ASK)
    [mission] = await printed(gateway, "missions", "list")
    await run(gateway, "approvals", "changes", mission["id"], "Sign as The Support Desk")

    ran = await run(gateway, "ask", "--resume", mission["id"], "--approve")

    assert ran.status == 0
    assert "Sign letters as The Support Desk." in ran.out
    approvals = await printed(gateway, "approvals", "list")
    assert {a["kind"]: a["status"] for a in approvals} == {
        "EMAIL_DRAFT": "APPROVED",
        "MEMORY": "PENDING",
    }


async def test_a_reports_links_show_where_they_lead(offline_gateway):
    offline_gateway.add_crew(
        "name: echo\ndescription: Echoes.\nsteps: [{name: writer, prompt: Write.}]\n"
        "deliverable: {kind: REPORT, body: '{{ request }}'}"
    )
    text = "[bank](http://x.example) <b>&#x202e;</b>"

    ran = await run(offline_gateway, "ask", "--crew", "echo", text)

    assert "bank (http://x.example) <b>⟦U+202E⟧</b>" in ran.out
