"""What follows an edit, a failure or a change of mind starts from the right place."""

from core.chat.events import Quote
from tests.fakes.model import Calls, Held
from tests.fakes.server import until
from tests.fakes.team import draft, edit, newest, statuses

SEQUEL = """
name: publisher
description: Writes, then publishes.
steps:
  - name: writer
    prompt: Write.
    output: {type: object, properties: {subject: {type: string}, body: {type: string}}}
deliverable: {kind: DRAFT, title: "{{ writer.subject }}", body: "BODY", approval: EMAIL_DRAFT}
after_approval:
  deliverable: {kind: REPORT, body: "Published: SHOWN"}
"""
SUMS = """
name: sums
description: Computes, then publishes.
steps: [{name: sum, tool: python_rpc, with: {code: "1 + 1"}}]
deliverable: {kind: REPORT, body: "It is {{ sum.result }}", approval: REPORT_EXPORT, edit_step: sum}
after_approval:
  deliverable: {kind: REPORT, body: "Published: {{ sum.result }}"}
"""


async def approve_an_edit(office, body, shown):
    office.setup.add_crew(SEQUEL.replace("BODY", body).replace("SHOWN", shown))
    await office.start()
    card = await draft(office, crew="publisher")
    await edit(office, "ana", card, body="Only on Mondays.")
    await office.tap("ana", newest(office, card), "Approve")


async def test_the_steps_after_an_approval_read_the_edited_text(office):
    await approve_an_edit(office, "{{ writer.body }}", "{{ writer.body }} {{ approved.title }}")

    assert office.last("Published: Only on Mondays. Your return")


async def test_the_steps_after_an_approval_read_recomputed_figures(office):
    office.setup.add_crew(SUMS)
    await office.start()
    card = await draft(office, crew="sums")
    await edit(office, "ana", card, body='{"code": "20 + 22"}')

    await office.tap("ana", newest(office, card), "Approve")

    assert office.last("Published: 42")


async def test_text_that_an_edit_replaced_is_never_handed_over(office):
    await approve_an_edit(office, "Hello. {{ writer.body }}", "{{ writer.body }}")

    assert not office.shown("Published:")
    assert "approved.body" in office.last(button="Retry").text


async def test_retry_writes_an_empty_draft_afresh(office, model):
    model.script("writer", {"subject": "", "body": ""})
    await office.start()
    await office.say("ben", "run reply_desk answer Dana")

    await office.tap("ben", office.last("came out empty"), "Retry")

    assert office.last("Bring the bike in", button="Approve")


async def test_stop_in_a_thread_ends_its_mission_and_the_message_being_read(office, model):
    model.script("triage", Held({"intent": "follow_up"}))
    await office.start()
    root = (await draft(office)).root
    await office.say("ben", "shorter", under=root, addressed=True, settle=False)
    await until(lambda: model.calls_to("triage"))

    await office.say("ben", "stop", under=root)

    assert statuses(office) == ["CANCELLED"]
    assert office.rows("inbox", status="WITHDRAWN")


async def test_stopping_a_paused_request_settles_its_card(office):
    office.setup.config["budgets"] = {"day_tokens": 0}
    await office.start()
    root = await office.say("ben", "when do we open?")

    await office.say("ben", "stop", under=root, addressed=True)

    assert office.rows("budget_holds") == []
    assert not any(card.buttons for card in office.shown("Paused"))


async def test_a_command_that_triage_leaves_unnamed_is_taken_from_the_message(office, model):
    model.script("triage", {"intent": "command", "requests": [], "reply": ""})
    await office.start()
    root = (await draft(office)).root

    await office.say("ben", "can I have the receipt for that?", under=root, addressed=True)

    assert "/r/" in office.last().text


async def test_a_new_time_for_a_schedule_does_not_wait_for_the_threads_history(office):
    await office.start()
    root = await office.say("ben", "schedule every day at 7: run reply_desk greet the team")
    await office.tap("ben", office.last(button="Confirm"), "Confirm")

    await office.say("ben", "move it to 8", under=root, addressed=True)

    assert office.last("Change this schedule?")
    assert office.rows("events", kind="request.thread_read") == []


async def test_long_material_shares_the_models_context(office, model):
    office.setup.config["models"] = {"context_tokens": 8000}
    pages = [Quote(f"page {n}", f"start-{n} " + "word " * 3000) for n in range(3)]
    await office.start()

    await office.say("ben", "run reply_desk answer", quotes=(*pages, Quote("note", "Short one.")))

    prompt = model.calls[-1].text
    assert len(prompt) < 8000 * 3 and prompt.count("[cut here") == 3
    assert all(part in prompt for part in ("start-0", "start-1", "start-2", "Short one."))


async def test_a_childs_ending_counts_once_however_often_it_is_collected(office, model):
    delegate = Calls(("delegate", {"tasks": [{"objective": "Count"}]}))
    model.script("assistant", delegate, Held({"text": "Never."}), {"text": "Three."})
    model.script("delegated", {"text": "Three."})
    await office.start()
    await office.say("ben", "run assistant count", settle=False)
    await until(lambda: len(model.calls_to("assistant")) == 2)
    [before], [call] = office.rows("missions", relation=None), office.rows("tool_calls")
    await office.desk.db.write(lambda tx: tx.tool_calls.update(call.id, status="STARTED"))

    await office.start()
    await office.settle()

    [after] = office.rows("missions", id=before.id)
    assert (after.status, after.granted_tokens) == ("COMPLETED", before.granted_tokens)
    assert len(office.rows("events", kind="mission.child_ended")) == 1
