import io
import zipfile
from datetime import timedelta

import pytest

from core.chat.events import Quote
from core.errors import Refusal
from core.files import File
from core.missions.linking import retry_mission
from core.receipts.bundle import bundle
from core.receipts.verifying import verify_bundle
from core.replay.replaying import replay_mission
from core.retention.erasing import erase, select
from core.retention.tidying import plan_tidying
from core.trust.auditing import audit_receipts
from core.trust.ledger import last_days, overview
from storage.transaction import SALT_LENGTH
from tests.fakes.history import LOOKUP, actor, approved, decide, drafted, status_of
from tests.fakes.model import Http

WORD = "quokkaburg"


def traces(office):
    """Where the word still is: in the home folder's bytes, or packed into a bundle."""
    files = [path for path in office.setup.home.rglob("*") if path.is_file()]
    found = [path.name for path in files if WORD.encode() in path.read_bytes().lower()]
    for blob in office.rows("blobs"):
        data = blob.data[SALT_LENGTH:]
        if data.startswith(b"PK"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            data = b"".join(map(archive.read, archive.namelist()))
        if WORD.encode() in data.lower():
            found.append(data[:200])
    return found


async def erased(office, **what):
    return await erase(office.desk, actor(office), await office.desk.read(select, **what))


async def problems(office):
    return (await office.desk.read(audit_receipts, actor(office))).problems


async def test_an_erased_mission_leaves_no_trace_and_its_proofs_stay_whole(office, model):
    office.setup.add_crew(LOOKUP)
    await office.start()
    other = await approved(office)
    task = {"crew": "lookup", "objective": f"Answer {WORD}", "priority": "normal"}
    model.script(
        "triage",
        {"intent": "ask", "reply": f"Which {WORD}?"},
        {"intent": "work", "requests": [task]},
    )
    model.always("writer", {"subject": f"To {WORD}", "body": f"Dear {WORD}, hello."})
    model.always("memory", {"text": ""})
    root = await office.say(
        "ben",
        f"answer {WORD}",
        quotes=(Quote("a forward", f"I am {WORD}"),),
        files=[File(f"{WORD}.txt", "text/plain", WORD.encode() * 5000)],
    )
    await office.say("ben", f"the one from {WORD}", under=root)
    mission = office.rows("missions", crew="lookup")[0].id
    await decide(office, mission, "Request changes", {"note": f"Mention {WORD} twice."})
    await decide(office, mission, "Edit", {"body": f"Dear {WORD} of {WORD}."})
    await decide(office, mission)
    for command in (f"receipt {mission}", f"status {mission}"):
        await office.say("ben", command, to="direct")
    work = office.setup.home / "work"
    work.mkdir()
    (work / f"mission-{mission}.tar").write_text(WORD)
    assert len(traces(office)) > 10

    done = await erased(office, mission=mission.upper())

    assert (done.missions, done.messages, done.left) == ([mission], 2, [])
    assert traces(office) == []
    assert await problems(office) == []
    with office.desk.db.snapshot() as tx:
        key = office.desk.signer.public_key
        for name, withheld in ((mission, True), (other, False)):
            packed = bundle(tx, tx.receipts.first("-id", mission_id=name), complete=True)
            assert bool(verify_bundle(io.BytesIO(packed), key).withheld) == withheld
        figures = overview(office.desk, tx, actor(office), last_days(office.desk, tx)).total
    assert (figures.missions, figures.edited) == (2, 1)


async def test_chat_goes_on_working_around_an_erased_mission(office, model):
    await office.start()
    mission = await drafted(office, WORD)
    card = office.last(button="Reject")
    await decide(office, mission, "Reject", {"note": ""})
    await decide(office, mission, "Add a reason", {"note": f"Wrong {WORD}"})
    await erased(office, mission=mission)
    assert traces(office) == []

    for command in ("status", "receipt", "pending", "usage", "search: refund", "stop"):
        before = len(office.shown())
        await office.say("ben", command, under=card.root, addressed=True)
        assert len(office.shown()) == before + 1
    assert "(erased)" in office.last(f"Mission {mission} (reply_desk)").text
    model.script("triage", {"intent": "follow_up"})
    await office.say("ben", "why is it so long? shorter please", under=card.root, addressed=True)
    assert "its content was erased" in office.last().text
    assert await office.tap("ana", card, "Approve")
    with pytest.raises(Refusal, match="was erased"):
        await replay_mission(office.desk, actor(office), mission)
    model.always("plan", {"queries": []})
    model.always("report", {"summary": "All quiet.", "items": []})
    await office.wait("1d")
    assert status_of(office, await drafted(office, crew="briefing")) == "COMPLETED"
    assert await problems(office) == []


async def test_what_a_retry_still_needs_stays_until_it_is_erased_too(office, model):
    office.setup.add_crew(LOOKUP)
    await office.start()
    model.script("writer", Http(401, {"error": {"message": "No."}}))
    file = File("bill.txt", "text/plain", WORD.encode())
    failed = await drafted(office, WORD, crew="lookup", files=[file])
    retry = (await office.desk.write(retry_mission, actor(office), failed)).id
    await office.settle()

    with pytest.raises(Refusal, match="Stop it first"):
        await erased(office, mission=retry)
    done = await erased(office, mission=failed)

    assert done.left == [f"Mission {retry} shares content, and keeps its part."]
    await decide(office, retry, "Request changes", {"note": "Shorter."})
    await decide(office, retry)
    assert (await replay_mission(office.desk, actor(office), retry)).same
    assert await problems(office) == []
    await erased(office, mission=retry)
    assert traces(office) == []


async def test_erasing_a_person_takes_all_of_theirs_and_nothing_of_others(office, model):
    await office.start()
    kept = await approved(office, "Dana's refund", by="cho")
    model.script("triage", {"intent": "answer", "reply": f"{WORD} is a town."})
    await office.say("ben", f"what is {WORD}?", to="direct")
    await office.say("ben", f"remember I live in {WORD}", to="direct")
    await office.tap("ben", office.last(button="Approve"), "Approve")
    await approved(office, WORD)
    live = await drafted(office)

    done = await erased(office, person="slack:BEN")

    assert traces(office) == []
    assert f"Mission {live} has not ended, so it was not erased." in done.left
    await decide(office, live)
    assert status_of(office, live) == "COMPLETED"
    assert (await replay_mission(office.desk, actor(office), kept)).same
    assert await problems(office) == []
    with pytest.raises(Refusal, match="Nobody called zed"):
        await erased(office, person="zed")
    with pytest.raises(Refusal, match="Only an admin"):
        await erase(office.desk, actor(office, "cho"), await office.desk.read(select, mission=kept))


async def test_retention_erases_by_age_and_costs_nobody_a_reminder(office):
    office.setup.config["retention"] = {"content": "10d"}
    office.setup.env = {k: v for k, v in office.setup.env.items() if "MODEL" not in k}
    await office.start()
    await office.desk.write(plan_tidying)
    old = await approved(office, WORD)
    due = await approved(
        office, "refund order 4471, charged twice, by 2027-03-20", crew="life_admin"
    )
    await office.wait("5d")
    young = await approved(office)

    await office.wait("6d")
    assert [m.id for m in office.rows("missions") if m.erased_at] == [old]
    assert traces(office) == []
    waiting = office.rows("jobs", kind="TIDY_UP", status="QUEUED")
    assert [job.run_at for job in waiting] == [office.now + timedelta(1)]

    await office.wait("9d")
    assert office.last("Due now", button="Draft a follow-up", mission_id=due)
    await office.wait("9d")
    assert {m.id for m in office.rows("missions") if m.erased_at} == {old, due, young}
    assert await problems(office) == []


async def test_finished_jobs_and_sent_posts_are_cleared_but_not_those_still_needed(office):
    office.setup.config["approvals"] = {"default": {"expires": "365d", "remind": "0s"}}
    await office.start()
    await office.desk.write(plan_tidying)
    ended, live = await approved(office), await drafted(office)
    await office.say("ben", "schedule every 1 january at 8: a briefing")
    await office.tap("ben", office.last(button="Confirm"), "Confirm")
    await office.say("ben", "help")
    await office.desk.db.write(lambda tx: tx.outbox.change({"status": "SENT"}, status="PENDING"))
    cards = {item.card for item in office.rows("outbox", mission_id=ended)}

    await office.wait("91d")

    assert office.rows("outbox", mission_id=ended) == office.rows("blobs", id=tuple(cards)) == []
    assert {job.kind for job in office.rows("jobs", status=("DONE", "CANCELLED"))} == {"TIDY_UP"}
    assert office.last(button="Run now")
    await decide(office, live)
    assert status_of(office, live) == "COMPLETED"
    assert (await replay_mission(office.desk, actor(office), ended)).same
    assert await problems(office) == []


async def test_a_cleared_jobs_content_goes_with_it_unless_a_later_job_has_it_too(office):
    await office.start()
    with office.desk.db.transaction() as tx:
        spent, handed_on = tx.store("first"), tx.store("second")
        for blob in (spent, handed_on):
            tx.enqueue("WRITE_SKILL", "skill:replies", details={"text": blob})
        tx.jobs.change({"status": "DONE", "ended_at": tx.now})
        later = tx.now + timedelta(100)
        tx.enqueue("WRITE_SKILL", "skill:replies", at=later, details={"text": handed_on})
        plan_tidying(office.desk, tx)

    await office.wait("31d")

    assert [blob.id for blob in office.rows("blobs", id=(spent, handed_on))] == [handed_on]
