"""The control room's pages, on real rows."""

import csv
import io
import random
import re
from dataclasses import replace
from html import unescape

import pytest

from core.base.codec import encode
from core.evals.runner import save_run
from core.knowledge.search import wanted_terms
from core.people.identity import person_by_handle
from core.people.permissions import may_see, viewer_of
from core.records.policy import policy_for, policy_of
from gateway.doctor.home_checks import check_extensions
from gateway.web.listing import PAGE_SIZE
from gateway.web.routes import MENU
from storage.queries.pages import Window, approvals_page, approvals_to_decide, missions_page
from storage.queries.search import index
from storage.tables.record import EvalResult
from tests.conftest import REPLY_DESK
from tests.fakes.browser import words
from tests.fakes.model import Http

ASK = "run reply_desk Dana wants to return her bike"
HOSTILE = '=1+1 "><script>alert(1)</script> {{ 7 * 7 }}'


def links(response):
    return {unescape(href) for href in re.findall(r'href="(/[^"#]*)', response.text)}


async def test_a_direct_mission_is_hidden_from_all_but_its_people(browse, harness):
    harness.setup.config["approvals"] = {"default": {"role": "finance"}}
    harness.setup.config["people"]["fay"] = {"roles": ["finance"]}
    people = {name: await browse(name) for name in ("ana", "ben", "cho", "fay")}
    await harness.say("ben", ASK, to="direct")
    (mission,), (approval,) = harness.rows("missions"), harness.rows("approvals")
    own = [
        f"/missions/{mission.id}",
        f"/missions/{mission.id}/events/1",
        f"/approvals/{approval.id}",
    ]
    lists = ["/", "/missions", "/missions?q=bike", f"/missions?q={mission.id}", "/missions.csv"]
    lists += ["/approvals", "/receipts", "/receipts.csv", "/crews/reply_desk"]

    for name, visitor in people.items():
        allowed = name != "cho"
        for path in own:
            assert (await visitor.get(path)).status_code == (200 if allowed else 404), (name, path)
        for path in lists:
            shown = re.sub(r'value="\w+"|q=\w+', "", (await visitor.get(path)).text)
            assert (mission.id in shown) == allowed, (name, path)
    assert "Dana" not in await people["cho"].read("/inbox")
    for action in ("stop", "revoke"):
        assert (await people["cho"].submit(own[0], action=action)).status_code == 404


@pytest.mark.both_databases
@pytest.mark.parametrize("few", [0, 30, 500])
async def test_the_lists_show_exactly_what_may_see_allows(browse, harness, monkeypatch, few):
    monkeypatch.setattr("storage.queries.visibility.FEW", few)
    await browse()
    await harness.say("ben", ASK)
    (mission,), (approval,) = harness.rows("missions"), harness.rows("approvals")
    dice, roles = random.Random(7), ["member", "approver", "finance", "legal"]

    def compare(ctx, tx):
        ana, ben = (person_by_handle(ctx, tx, handle) for handle in ("ana", "ben"))
        for id in map(str, range(80)):
            whose = {"requester": dice.choice([ana.id, ben.id]), "private": dice.random() < 0.7}
            tx.missions.add(replace(mission, id=id, receipt_token=id, **whose))
            policy = replace(
                policy_for(ctx, approval.kind),
                roles=tuple(dice.sample(roles, dice.randint(1, 3))),
                only=dice.choice([None, None, ana.id, ben.id]),
                escalate_to=dice.choice([None, *roles]),
            )
            changes = {"policy": encode(policy), "escalated": dice.random() < 0.5}
            changes["deciders"] = policy.deciders(changes["escalated"])
            tx.approvals.add(replace(approval, id=id, mission_id=id, **changes))
        for _ in range(16):
            person = replace(
                ana, roles=frozenset(dice.sample([*roles, "admin"], dice.randint(0, 3)))
            )
            listed = {row.id for row in missions_page(tx, viewer_of(person), Window(100))}
            assert listed == {row.id for row in tx.missions.all() if may_see(tx, person, row)}
            approvals = approvals_page(tx, viewer_of(person), Window(100))
            assert {row.mission_id for row in approvals} == listed
            decided = {row.id for row in approvals_to_decide(tx, viewer_of(person), 100)}
            assert decided == {
                row.id for row in approvals if policy_of(row).admits(person, row.escalated)
            }

    await harness.ctx.write(compare)
    ana = await browse("ana")
    pages = [links(await ana.get(f"/missions?page={number}")) for number in range(1, 5)]
    found = [{link for link in page if link.startswith("/missions/")} for page in pages]
    assert [len(page) for page in found] == [PAGE_SIZE, PAGE_SIZE, PAGE_SIZE, 6]
    assert len(set().union(*found)) == 81


async def test_text_stays_text_on_every_page_and_no_link_is_broken(browse, harness, model):
    ana = await browse("ana")
    model.always("writer", {"subject": HOSTILE, "body": HOSTILE})
    await ana.chat(f"run reply_desk {HOSTILE}")
    await ana.submit("/chat/tap", button=await ana.button("Approve"))
    await ana.submit("/memory", text=HOSTILE)
    await ana.submit("/schedules", when="daily at 9", task=HOSTILE, crew="reply_desk")

    seen, waiting = set(), {section.path for section in MENU}
    while waiting:
        seen.add(path := waiting.pop())
        page = await ana.get(path)
        assert page.status_code == 200, path
        if "html" in page.headers["content-type"]:
            assert "<script>alert" not in page.text, path
            assert model.key not in page.text
            waiting |= {link for link in links(page) - seen if "?at=" not in link}
    assert len(seen) > 60
    for export in ("/missions.csv", "/receipts.csv"):
        rows = csv.DictReader(io.StringIO((await ana.get(export)).content.decode("utf-8-sig")))
        assert f"'{HOSTILE}" in [row["task"] for row in rows]


async def test_a_dropped_request_waits_and_starts_as_it_was_changed(browse, harness, model):
    ben = await browse("ben")
    wanted = {"crew": "life_admin", "objective": "Get a refund", "priority": "low"}
    model.script("triage", {"intent": "work", "requests": [wanted], "reply": ""})
    await ben.submit("/inbox", text="dana bike return??")
    (mission,) = harness.rows("missions", status="DRAFT")
    assert "Get a refund" in await ben.read("/inbox")

    change = {"crew": "reply_desk", "objective": "Welcome the return", "priority": "high"}
    refused = await ben.submit(f"/inbox/{mission.id}", **change | {"crew": "nobody"})
    assert "no crew named nobody" in refused.text
    assert "Welcome the return</textarea>" in refused.text
    await ben.submit(f"/inbox/{mission.id}", **change)

    (started,) = harness.rows("missions")
    assert (started.crew, started.priority) == ("reply_desk", "high")
    timeline = await ben.read(f"/missions/{mission.id}")
    for line in ("Proposal changed by Ben", "Model asked: writer", "Write a short, kind reply."):
        assert line in timeline
    assert "Task Welcome the return" in await ben.read("/chat")


async def test_a_vote_counts_only_for_the_revision_that_was_read(browse, harness):
    ana, ben = await browse("ana"), await browse("ben")
    await harness.say("ben", ASK)
    path, read = f"/approvals/{harness.rows('approvals')[0].id}", harness.rows("revisions")[0].id
    assert "Your decision" in await ana.read("/")
    assert "approver role" in words(await ben.submit(path, revision=read, choice="APPROVE"))
    await harness.tap(
        "cho", harness.last(button="Edit"), "Edit", {"body": "Pay [MISSING: amount]."}
    )

    stale = await ana.submit(path, revision=read, choice="APPROVE", note="Fine by me")
    assert "Revision 2 replaced this one" in stale.text
    assert "Fine by me</textarea>" in stale.text
    vote = {"revision": harness.rows("revisions", number=2)[0].id, "choice": "APPROVE"}
    assert "still has 1 gap" in words(await ana.submit(path, **vote))
    assert harness.rows("votes") == []
    await ana.submit(path, **vote, despite_gaps="on")
    assert harness.last("Approved by Ana", room="slack:C1").buttons == {}
    assert "Your decision" not in await ana.read("/")


async def test_a_failure_needs_attention_until_it_is_retried(browse, harness, model):
    ana = await browse("ana")
    model.script("writer", Http(401))
    await harness.say("ben", ASK)
    (failed,) = harness.rows("missions", status="FAILED")
    assert "Nothing waits for you" not in await ana.read("/")
    assert "Failing" in await ana.read("/settings")

    await ana.submit(f"/missions/{failed.id}", action="retry")
    (retried,) = harness.rows("missions", parent=failed.id)
    await ana.submit(f"/missions/{retried.id}", action="stop")
    assert "Nothing waits for you" in await ana.read("/")
    assert "Answering" in await ana.read("/settings")


async def test_a_failed_job_shows_its_error_and_can_be_retried(browse, harness):
    ana = await browse("ana")
    await harness.say("ben", ASK)
    (job,) = harness.rows("jobs", kind="WATCH_APPROVAL")
    assert "cannot be cancelled" in words(await ana.submit("/jobs", job=job.id, action="cancel"))
    await harness.ctx.db.write(lambda tx: tx.jobs.update(job.id, status="FAILED", error="No disk"))

    assert "No disk" in await ana.read("/jobs?status=FAILED")
    assert "queued again" in words(await ana.submit("/jobs", job=job.id, action="retry"))


async def test_a_crew_file_is_saved_only_when_it_is_right(browse, harness, model):
    ana = await browse("ana")
    folder, copy = harness.setup.home / "crews", REPLY_DESK.replace("reply_desk", "front_desk")
    assert "name: my_life_admin" in await ana.read("/crews/-/new?copy=life_admin")
    for text, mistake in [
        (copy.replace("prompt:", "promt:"), "Did you mean prompt"),
        (copy.replace("front_desk", "../escape"), "a name starts with a letter"),
        (copy.replace("front_desk", "Life_Admin"), "already"),
        (copy.replace("kind reply", model.key), "holds what looks like a password or a key"),
    ]:
        refused = await ana.submit("/crews/-/new", text=text)
        assert (refused.status_code, mistake in words(refused)) == (422, True), mistake
        assert text in unescape(refused.text)
    assert [path.name for path in folder.iterdir()] == ["reply_desk.yaml"]

    await ana.submit("/crews/-/new", text=copy)
    version = re.search(r'"version" value="(\w+)"', (await ana.get("/crews/front_desk/edit")).text)[
        1
    ]
    await ana.submit(
        "/crews/front_desk/edit", text=copy.replace("kind r", "warm r"), version=version
    )
    stale = await ana.submit("/crews/front_desk/edit", text=copy, version=version)
    assert "changed since you opened it" in words(stale)
    await ana.submit("/crews/front_desk", text="Dana wants to return her bike")
    assert "warm reply" in await ana.read(f"/missions/{harness.rows('missions')[0].id}")


async def test_a_tool_is_tried_under_the_usual_gates(browse, harness):
    harness.setup.config["tools"] = {"gated": ["document_extract"]}
    ana, path = await browse("ana"), "/tools/document_extract"
    assert "not JSON" in words(await ana.submit(path, arguments="{oops"))
    assert "do not fit" in words(await ana.submit(path, arguments='{"path": 3}'))

    note = {"files": ("note.txt", b"The key is under the mat.")}
    page = (await ana.submit(path, files=note, arguments='{"path": "note.txt"}')).url.path
    assert "under the mat" not in await ana.read(page)
    (revision,) = harness.rows("revisions")
    await ana.submit(f"/approvals/{revision.approval_id}", revision=revision.id, choice="APPROVE")
    assert "under the mat" in await ana.read(page)
    assert page in links(await ana.get(path))


async def test_a_schedule_is_added_edited_and_run_by_its_owner_alone(browse, harness):
    ben, cho = await browse("ben"), await browse("cho")
    wish = {"when": "every weekday at 7:30", "task": "Greet Dana", "crew": "reply_desk"}
    refused = await ben.submit("/schedules", **wish | {"when": "every blue moon"})
    assert (refused.status_code, 'value="every blue moon"' in refused.text) == (422, True)
    path = (await ben.submit("/schedules", **wish)).url.path
    assert "Wed 3 Mar, 07:30 CET" in await ben.read(path)

    await ben.submit(path, action="save", **wish | {"when": "", "task": "Greet Eli"})
    assert "Wed 3 Mar, 07:30 CET" in await ben.read(path)
    await ben.submit(path, action="save", **wish | {"when": "daily at 18:00", "task": "Greet Eli"})
    await harness.wait("235m")
    assert "On time" in await ben.read(path)
    assert "Greet Eli" in await ben.read("/missions")
    assert "Greet" not in await cho.read("/schedules")
    assert (await cho.submit(path, action="delete")).status_code == 404
    assert "Paused by Ben" in words(await ben.submit(path, action="pause"))


async def test_a_memory_shows_its_versions_and_uses_to_its_owner_alone(browse, harness):
    ben, ana = await browse("ben"), await browse("ana")

    async def approve(page):
        revision = re.search(r'name="revision" value="(\w+)"', page.text)[1]
        await ben.submit(page.url.path, revision=revision, choice="APPROVE")

    await approve(await ben.submit("/memory", text="A bike return takes 14 days."))
    path = f"/memory/{harness.rows('memories')[0].id}"
    await approve(await ben.submit(path, action="change", text="A bike return takes 30 days."))
    await ben.chat(ASK)

    page = await ben.get(path)
    assert "<del>14</del><ins>30</ins>" in page.text
    assert "Dana wants to return her bike" in words(page)
    (mission,) = harness.rows("missions", crew="reply_desk")
    public = await (await browse()).read(f"/r/{mission.receipt_token}?all=1")
    assert ("version 2" in public, "30 days" in public) == (True, False)
    assert (await ana.get(path)).status_code == 404
    assert "30 days" not in words(await ben.submit(path, action="forget"))


async def test_each_trust_figure_leads_to_its_missions(browse, harness):
    ana = await browse("ana")
    for text, label in (("run reply_desk first", "Approve"), ("run reply_desk second", "Reject")):
        await harness.say("ben", text)
        await harness.tap("ana", harness.last(button=label), label)

    page = await ana.get("/trust")
    assert "Missions ended 2 Success 50%" in words(page)
    behind = await ana.read(next(link for link in links(page) if link.endswith("=rejected")))
    assert ("second" in behind, "first" in behind) == (True, False)
    chart = re.findall(r'<rect class="(\w+)".*?y="([\d.]+)%" height="([\d.]+)%"', page.text)
    assert chart[:2] == [("good", "50.00", "50.00"), ("warn", "0.00", "50.00")]

    case = {"suite": "triage", "name": "refund", "labelled_by": "model", "corrections": 0}
    failed = EvalResult(**case, faults=["The crew was wrong."], cost=None, latency_ms=900)
    run = await harness.ctx.write(save_run, "small-model", [replace(failed, faults=[]), failed])
    assert "1 of 2" in await ana.read("/trust?days=365")
    assert re.search("The crew was wrong.*Failed.*Passed", await ana.read(f"/trust/evals/{run.id}"))
    assert "as dates" in words(await ana.get("/trust?since=soon"))


async def test_an_admin_lets_a_stranger_in_and_out(browse, harness):
    ana = await browse("ana")
    await harness.say("eve", "hello", to="direct")
    assert "slack:EVE asks for access" in await ana.read("/settings")
    await ana.submit("/settings", action="accept", code=harness.rows("pairings")[0].id)
    assert [grant.account for grant in harness.rows("grants")] == ["slack:EVE"]
    await ana.submit("/settings", action="withdraw", account="slack:EVE")
    assert harness.rows("grants") == []


async def test_the_demo_fills_the_pages_and_leaves_none_broken_when_removed(browse, harness):
    ana = await browse("ana")
    assert "Dana (demo)" in words(await ana.submit("/settings/demo", action="load"))
    for mission in harness.rows("missions"):
        assert "This is a demo" in await ana.read(f"/r/{mission.receipt_token}")

    await ana.submit("/settings/demo", action="remove")
    for section in MENU:
        assert "Dana (demo)" not in await ana.read(section.path)


async def test_a_crew_is_deleted_and_a_built_in_one_restored(browse, harness):
    ana, crews = await browse("ana"), harness.ctx.services.crews

    async def delete(name, label):
        page = await ana.get(f"/crews/{name}/edit")
        assert label in page.text
        version = re.search(r'"version" value="(\w+)"', page.text)[1]
        return words(await ana.submit(page.url.path, action="delete", version=version))

    assert 'value="delete"' not in (await ana.get("/crews/briefing/edit")).text
    await ana.submit("/crews/briefing/edit", text=REPLY_DESK.replace("reply_desk", "briefing"))
    assert len(crews.all()["briefing"].steps) == 1
    assert "is back" in await delete("briefing", "Restore the built-in crew")
    assert len(crews.all()["briefing"].steps) > 1

    wish = {"when": "daily at 9", "task": "Greet Dana", "crew": "reply_desk"}
    schedule = (await ana.submit("/schedules", **wish)).url.path
    assert "is needed for schedule" in await delete("reply_desk", "Delete this crew")
    await ana.submit(schedule, action="delete")
    stale = await ana.submit("/crews/reply_desk/edit", action="delete", version="0")
    assert "changed since you opened it" in words(stale)
    assert "Deleted." in await delete("reply_desk", "Delete this crew")
    assert "reply_desk" not in crews.all()
    assert len(harness.rows("events", kind="crew.deleted")) == 2


@pytest.mark.parametrize(
    ("name", "extra", "mistake"),
    [("desk", "model: nosuch", "not under models.named"), ("memory", "", "cannot be memory")],
)
async def test_every_door_names_the_same_mistake_in_a_crew(browse, harness, name, extra, mistake):
    setup, text = harness.setup, REPLY_DESK.replace("reply_desk", name) + extra
    setup.config["models"] = {"named": {"small": {"model": "small-1"}}}
    ana = await browse("ana")
    assert mistake in words(await ana.submit("/crews/-/new", text=text))
    sound = REPLY_DESK.replace("reply_desk", "cheap") + "model: small"
    assert "Saved." in words(await ana.submit("/crews/-/new", text=sound))

    setup.add_crew(text)
    assert mistake in await ana.read("/crews")
    assert mistake in await ana.chat(f"run {name} hello")
    checked = await setup.cli("crews", "check", setup.home / "crews" / f"{name}.yaml")
    assert (checked.status, mistake in " ".join(checked.err.split())) == (1, True)
    findings = await check_extensions(setup.home, {}, harness.gateway.config)
    assert [mistake in str(one) for one in findings if one.id.startswith("crews")] == [True]


async def test_an_export_has_the_whole_task(browse, harness):
    ana, task = await browse("ana"), "Dana wants to return her bike.\n" * 20 + "By Friday."
    await harness.say("ben", f"run reply_desk {task}")
    for export in ("/missions.csv", "/receipts.csv"):
        text = (await ana.get(export)).content.decode("utf-8-sig")
        assert [row["task"] for row in csv.DictReader(io.StringIO(text))] == [task]


async def test_no_page_shows_the_address_of_a_browser_chat(browse, harness):
    harness.setup.config["people"]["fay"] = {"roles": ["member"]}
    ana, fay = await browse("ana"), await browse("fay")
    await ana.submit("/settings/demo", action="load")
    await fay.submit("/schedules", when="daily at 9", task="Greet Dana", crew="reply_desk")
    for text in ("whoami", "schedules", "memory", "status"):
        await ana.chat(text)

    paths = [section.path for section in MENU]
    for table, path in (
        ("schedules", ""),
        ("memories", "memory"),
        ("missions", ""),
        ("approvals", ""),
    ):
        paths += [f"/{path or table}/{row.id}" for row in harness.rows(table)]
    for path in paths:
        # A line of the log, once it is opened, shows its exact bytes.
        page = re.sub(r"(?s)<pre>.*?</pre>", "", (await ana.get(path)).text)
        assert not re.search(r"local:\w|· local\b", page), path


async def test_a_search_says_when_it_has_more_matches_than_it_covers(browse, harness):
    ana = await browse("ana")
    await harness.say("ben", ASK)
    (first,) = harness.rows("missions")

    def copy(tx, numbers):
        for number in numbers:
            tx.missions.add(replace(first, id=f"copy{number}", receipt_token=f"token{number}"))
            index(tx, f"copy{number}", wanted_terms("bike"))

    await harness.ctx.db.write(lambda tx: copy(tx, range(999)))
    assert "only the newest" not in await ana.read("/missions?q=bike")
    await harness.ctx.db.write(lambda tx: copy(tx, [999]))

    for path in ("/missions", "/approvals", "/inbox", "/receipts"):
        assert "only the newest 1,000 missions" in await ana.read(f"{path}?q=bike")
    assert "only the newest" not in await ana.read("/missions?q=bike+Dana")
    assert first.id in (await ana.get("/missions.csv?q=bike")).text
