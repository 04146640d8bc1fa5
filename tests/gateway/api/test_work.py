import base64
import io

import httpx

from core.receipts.verifying import verify_bundle
from core.services.retention.erasure import Selection, erase_selected
from tests.fakes.model import Held
from tests.fakes.server import until


async def test_a_program_asks_another_approves_and_the_receipt_verifies(api):
    asker, approver = await api.token(person="ben"), await api.token("approve", person="cho")
    mission = await api.run(asker)
    assert (mission["status"], mission["result"]) == ("WAITING_APPROVAL", None)
    assert api.harness.last("Bring the bike in", "Approve").address.startswith("slack:")

    approval = f"approvals/{mission['approvals'][0]['id']}"
    read = await api.get(approver, f"{approval}/revisions/1")
    assert (read["title"], read["body"]) == ("Your return", "Bring the bike in any weekday.")
    vote = {"choice": "APPROVE", "revision": 1, "digest": read["digest"]}
    assert (await api.post(approver, f"{approval}/votes", vote))["approved_by"] == ["Cho"]

    done = await api.get(asker, f"missions/{mission['id']}", wait=30)
    assert done["result"] == "Your return\n\nBring the bike in any weekday."
    draft = await api.call(asker, "GET", f"missions/{mission['id']}/files/{done['files'][0]}")
    assert "Subject: Your return" in draft.text
    receipt = await api.get(asker, f"receipts/{mission['id']}")
    assert [one["door"] for one in receipt["predicate"]["decisions"]] == ["api"]
    packed = await api.call(asker, "GET", f"receipts/{mission['id']}/bundle.zip")
    key = api.harness.ctx.services.signer.public_key
    verified = verify_bundle(io.BytesIO(packed.content), key, complete=True)
    assert verified.hash == receipt["hash"] == done["receipt"]["hash"]
    page = (await api.client.get(receipt["url"])).text
    assert "Bring the bike in any weekday." in page and "Dana wants" not in page


async def test_a_vote_counts_only_for_the_revision_and_digest_that_it_names(api):
    approval, first = await api.waiting(await api.token())
    token, votes = await api.token("approve"), f"approvals/{approval}/votes"
    edit = first | {"body": "Bring it on Monday."}
    second = await api.post(token, f"approvals/{approval}/revisions", edit)
    assert (second["revision"], second["body"]) == (2, "Bring it on Monday.")

    yes = {"choice": "APPROVE", "revision": 2, "digest": second["digest"]}
    for stale in (first, {"revision": 1}, {"digest": first["digest"]}):
        assert (
            "newest revision, 2"
            in (await api.post(token, votes, yes | stale, status=409))["detail"]
        )
    await api.post(token, votes, {"choice": "APPROVE", "digest": yes["digest"]}, status=422)
    assert api.harness.rows("votes") == []
    for _ in range(2):
        assert (await api.post(token, votes, yes, key="vote-1"))["status"] == "APPROVED"
    assert len(api.harness.rows("votes")) == 1


async def test_the_approve_scope_gives_no_role_that_the_person_lacks(api):
    approval, named = await api.waiting(await api.token(person="ben"))
    token, vote = await api.token("approve", person="ben"), named | {"choice": "APPROVE"}
    refused = await api.post(token, f"approvals/{approval}/votes", vote, status=409)
    assert refused["detail"] == "Only someone with the approver role can approve this."


async def test_a_repeated_request_is_carried_out_once(api):
    token, body = await api.token(), {"crew": "note_taker", "text": "hours?"}
    await api.post(token, "missions", body | {"crew": "nobody"}, key="k", status=422)
    first = await api.post(token, "missions", body, key="k", status=201)
    again = await api.call(token, "POST", "missions", body, key="k", status=200)
    assert (again.json()["id"], again.headers["Idempotent-Replayed"]) == (first["id"], "true")
    await api.post(token, "missions", body | {"text": "prices?"}, key="k", status=409)
    await api.post(token, "inbox", {"text": "hours?"}, key="k", status=409)
    assert len(api.harness.rows("missions")) == 1

    await api.post(await api.token(), "missions", body, key="k", status=201)
    await api.harness.wait("8d")
    await api.post(token, "missions", body, key="k", status=201)


async def test_triage_asks_back_and_the_answer_starts_the_mission(api, model):
    work = [{"crew": "note_taker", "objective": "Note the hours of the north shop"}]
    model.script(
        "triage",
        {"intent": "ask", "requests": [], "reply": "Which shop?"},
        {"intent": "work", "requests": work, "reply": ""},
    )
    token = await api.token()
    asked = await api.post(token, "inbox?wait=30", {"text": "note our hours"})
    assert (asked["status"], asked["question"]) == ("ASKED", "Which shop?")
    assert asked["replies"] == ["Which shop?"]

    answer = {"text": "the north one", "answers": asked["id"]}
    await api.post(await api.token(), "inbox", answer, status=409)
    [mission] = (await api.post(token, "inbox?wait=30", answer))["missions"]
    assert "note our hours" in model.calls_to("triage")[1].text
    assert (await api.get(token, f"missions/{mission}", wait=30))["status"] == "COMPLETED"
    await api.post(token, "inbox", answer, status=409)


async def test_files_and_quotes_reach_the_crew_and_secrets_do_not(api, model):
    file = {"name": "../hours.txt", "base64": base64.b64encode(b"nine to five").decode()}
    quotes = [{"source": "a mail", "text": f"the key is {model.key}"}]
    report = await api.run(await api.token(), "note_taker", files=[file], quotes=quotes)
    assert "a password or a key" in report["warnings"][0]
    asked = {"to": "slack:C1", "title": "Deploy", "body": f"with {model.key}"}
    answer = await api.post(await api.token(), "approvals", asked)
    assert model.key not in answer["body"] and "a password or a key" in answer["warnings"][0]
    prompt = model.calls_to("noter")[0].text
    assert '<material source="a mail">' in prompt
    assert '["hours.txt"]' in prompt
    assert model.key not in prompt


async def test_a_running_mission_can_be_stopped_and_retried(api, model):
    model.script("noter", held := Held({"text": "late"}))
    token = await api.token()
    running = await api.post(token, "missions?wait=0.01", {"crew": "note_taker", "text": "hours?"})
    assert running["status"] == "RUNNING"
    await api.get(token, f"receipts/{running['id']}", 404)
    assert await api.get(token, "receipts") == []
    await until(lambda: model.calls_to("noter"))
    await api.post(token, f"missions/{running['id']}/stop")
    await api.post(token, f"missions/{running['id']}/stop", status=409)
    held.release()
    retried = await api.post(token, f"missions/{running['id']}/retry", status=201)
    done = await api.get(token, f"missions/{retried['id']}", wait=30)
    assert (done["parent"], done["result"]) == (running["id"], "The shop opens at nine.")


async def test_a_schedule_is_added_run_paused_resumed_and_deleted(api):
    token, ben = await api.token("read", "ask", "manage"), await api.token(person="ben")
    wish = {"when": "every day at 7:30", "text": "hours", "crew": "note_taker", "to": ["slack:C1"]}
    await api.post(token, "schedules", wish | {"when": "now and then"}, status=422)
    added = await api.post(token, "schedules", wish, status=201)
    assert added["next_run"] == "2027-03-03T07:30:00+01:00"
    assert await api.get(token, "schedules") == [added]
    path = f"schedules/{added['id']}"
    assert await api.get(ben, "schedules") == []
    await api.get(ben, path, 404)

    run = await api.post(token, f"{path}/run")
    assert (await api.get(token, path))["last_run"] == {"outcome": "asked", "mission": run["id"]}
    assert (await api.post(token, f"{path}/pause"))["status"] == "PAUSED"
    assert (await api.post(token, f"{path}/resume"))["status"] == "ACTIVE"
    assert (await api.call(token, "DELETE", path)).json()["status"] == "DELETED"
    await api.get(token, path, 404)


async def test_pages_hold_each_row_once_though_all_were_made_at_one_instant(api, model):
    model.always("triage", {"intent": "ignore", "requests": [], "reply": ""})
    token = await api.token("read", "ask", "manage")
    for number in range(3):
        await api.post(token, "inbox", {"text": f"run note_taker number {number}"})
        await api.post(token, "schedules", {"when": "every day at 9", "text": f"number {number}"})
    await api.harness.settle()
    for listing in ("missions", "inbox", "receipts", "schedules"):
        first = await api.get(token, listing, limit=2)
        second = await api.get(token, listing, limit=2, before=first[-1]["id"])
        assert (len(first), len(second)) == (2, 1)
        assert first + second == await api.get(token, listing)
    assert await api.get(token, "missions", status="FAILED") == []
    assert await api.get(token, "missions", crew="reply_desk") == []
    assert len(await api.get(token, "missions", crew="note_taker", status="COMPLETED")) == 3


async def test_a_token_made_with_no_flags_lists_what_the_command_line_lists(offline_gateway):
    token = (await offline_gateway.cli("tokens", "create", "script")).out.strip()
    await offline_gateway.start()
    options = {"headers": {"Authorization": f"Bearer {token}"}, "trust_env": False, "timeout": 60}
    async with httpx.AsyncClient(base_url=offline_gateway.url, **options) as client:
        body = {"model": "assistant", "messages": [{"role": "user", "content": "hello"}]}
        answer = (await client.post("/v1/chat/completions", json=body)).json()
        listed = (await client.get("/api/v1/missions")).json()
    assert "offline" in answer["choices"][0]["message"]["content"].lower()
    assert [mission["objective"] for mission in listed] == ["hello"]
    assert listed == await offline_gateway.listing("missions")


async def test_erased_content_is_gone_from_every_answer_and_the_receipt_stays(api):
    token = await api.token()
    item = await api.post(token, "inbox?wait=30", {"text": "run reply_desk Dana wants a refund"})
    [mission] = item["missions"]
    approval = (await api.get(token, f"missions/{mission}", wait=30))["approvals"][0]["id"]
    await api.post(token, f"missions/{mission}/stop")
    await erase_selected(api.harness.ctx, Selection(missions=(mission,)), {})

    listings = ["inbox", "missions", "approvals", "receipts"]
    for path in [*listings, f"missions/{mission}", f"receipts/{mission}"]:
        answer = str(await api.get(token, path))
        assert mission in answer
        assert "Dana" not in answer
        assert "bike" not in answer
    assert "erased" in (await api.get(token, f"approvals/{approval}/revisions/1", 404))["detail"]
    assert "erased" in (await api.post(token, f"missions/{mission}/retry", status=404))["detail"]
