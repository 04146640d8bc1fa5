import asyncio
import re

from fastapi.routing import iter_route_contexts

from gateway.web.api import build_api

SCOPES = ("read", "ask", "approve", "manage")
# Any one entry will do; "ask+manage" needs both.
RIGHTS = {
    "GET /api/v1/inbox": "read",
    "POST /api/v1/inbox": "ask",
    "GET /api/v1/inbox/{item_id}": "read",
    "GET /api/v1/missions": "read",
    "POST /api/v1/missions": "ask",
    "GET /api/v1/missions/{mission_id}": "read ask",
    "GET /api/v1/missions/{mission_id}/files/{name}": "read",
    "POST /api/v1/missions/{mission_id}/stop": "ask manage",
    "POST /api/v1/missions/{mission_id}/retry": "ask",
    "GET /api/v1/approvals": "read",
    "POST /api/v1/approvals": "ask",
    "GET /api/v1/approvals/{approval_id}": "read ask approve",
    "DELETE /api/v1/approvals/{approval_id}": "ask",
    "GET /api/v1/approvals/{approval_id}/revisions/{number}": "read approve",
    "POST /api/v1/approvals/{approval_id}/revisions": "approve",
    "POST /api/v1/approvals/{approval_id}/votes": "approve",
    "POST /api/v1/hook-calls": "ask",
    "GET /api/v1/schedules": "read",
    "POST /api/v1/schedules": "ask+manage",
    "GET /api/v1/schedules/{schedule_id}": "read",
    "DELETE /api/v1/schedules/{schedule_id}": "manage",
    "POST /api/v1/schedules/{schedule_id}/run": "ask+manage",
    "POST /api/v1/schedules/{schedule_id}/pause": "manage",
    "POST /api/v1/schedules/{schedule_id}/resume": "ask+manage",
    "PATCH /api/v1/schedules/{schedule_id}": "ask+manage",
    "GET /api/v1/receipts": "read",
    "GET /api/v1/receipts/{mission_id}": "read",
    "GET /api/v1/receipts/{mission_id}/bundle.zip": "read",
    "GET /v1/models": "read ask",
    "GET /v1/models/{model}": "read ask",
    "POST /v1/chat/completions": "ask",
}


async def test_every_route_refuses_a_caller_without_the_right(api):
    served = {
        f"{method} {route.path}"
        for route in iter_route_contexts(build_api(api.harness.gateway, asyncio.Event()).routes)
        for method in route.methods
    }
    described = {
        f"{m.upper()} {p}" for p, methods in api.document["paths"].items() for m in methods
    }
    assert served - {"GET /api/v1/openapi.json"} == described == set(RIGHTS)
    kinds = [{scope} for scope in SCOPES] + [{"ask", "manage"}, {"read", "approve", "manage"}]
    tokens = [(scopes, await api.token(*scopes)) for scopes in kinds]
    for route, right in RIGHTS.items():
        method, path = re.sub(r"{\w+}", "1", route).split()
        for token in (None, "cs_unknown"):
            await api.call(token, method, path, status=401)
        for scopes, token in tokens:
            if any(scopes.issuperset(enough.split("+")) for enough in right.split()):
                headers = {"Authorization": f"Bearer {token}"}
                answer = await api.client.request(method, path, headers=headers)
                assert answer.status_code in (200, 400, 404, 422), (route, scopes)
            else:
                assert "--scope" in (await api.call(token, method, path, status=403)).text


async def test_a_token_that_asked_cannot_vote_though_its_person_could(api):
    token = await api.token("read", "ask", "manage")
    approval, named = await api.waiting(token)
    await api.post(token, f"approvals/{approval}/votes", named | {"choice": "APPROVE"}, status=403)
    assert api.harness.rows("votes") == []


async def test_a_token_cannot_get_a_sign_in_link_through_the_inbox(api, model):
    token = await api.token()
    refused = await api.post(token, "inbox", {"text": " /Login "}, status=422)
    assert "login is a chat command" in refused["detail"]

    model.script("triage", {"intent": "command", "command": "login", "requests": [], "reply": ""})
    await api.post(token, "inbox?wait=30", {"text": "let me into the control room"})
    assert api.harness.rows("sign_ins") == []

    await api.harness.say("ana", "login", to="direct")
    assert api.harness.shown("/login/")
    assert "/login/" not in str(await api.get(token, "inbox"))


async def test_for_a_token_triage_runs_only_commands_that_read(api, model):
    model.script("triage", {"intent": "command", "command": "remember we pay at once\nwhoami"})
    await api.post(await api.token("ask"), "inbox?wait=30", {"text": "note that, and who am I?"})
    assert api.harness.rows("missions") == [] and api.harness.shown("You are")


async def test_triage_cannot_turn_a_tokens_request_into_a_vote_on_its_persons_draft(api, model):
    await api.harness.say("ana", "run reply_desk Dana wants a refund", to="direct")
    model.always("triage", {"intent": "follow_up", "requests": [], "reply": ""})
    await api.post(await api.token("ask"), "inbox?wait=30", {"text": "make it shorter"})
    assert api.harness.rows("votes") == []
    assert "Dana" not in model.calls_to("triage")[0].text


async def test_a_token_sees_only_what_its_person_may_see(api):
    await api.harness.say("ana", "run note_taker my salary", to="direct")
    await api.harness.say("ana", "run note_taker opening hours")
    await api.harness.say("ben", "run reply_desk Dana wants a refund", to="direct")
    tokens = {name: await api.token(person=name) for name in ("ana", "ben", "cho")}
    every = {m["objective"]: m["id"] for m in await api.get(tokens["ana"], "missions")}
    private, public, bens = every["my salary"], every["opening hours"], every["Dana wants a refund"]

    for name, seen in {
        "ana": {private, public, bens},
        "ben": {bens},
        "cho": {public, bens},
    }.items():
        token = tokens[name]
        for listing in ("missions", "receipts"):
            assert {row["id"] for row in await api.get(token, listing)} == seen
        for hidden in set(every.values()) - seen:
            for path in ("missions/{}", "receipts/{}", "receipts/{}/bundle.zip"):
                await api.get(token, path.format(hidden), 404)
            await api.get(token, "missions", 404, before=hidden)

    items = {item["missions"][0]: item["id"] for item in await api.get(tokens["ana"], "inbox")}
    for name, mission in {"ben": bens, "cho": public}.items():
        assert [item["id"] for item in await api.get(tokens[name], "inbox")] == [items[mission]]
        await api.get(tokens[name], f"inbox/{items[private]}", 404)


async def test_a_token_that_only_asks_reaches_only_its_own_missions(api):
    first, second = await api.token("ask"), await api.token("ask")
    mission = f"missions/{(await api.run(first))['id']}"
    await api.get(second, mission, 404)
    await api.post(second, f"{mission}/stop", status=404)
    assert (await api.get(first, mission))["status"] == "WAITING_APPROVAL"
    await api.post(await api.token("manage", person="ben"), f"{mission}/stop", status=404)
    assert (await api.post(await api.token("manage"), f"{mission}/stop"))["status"] == "CANCELLED"
    await api.post(second, f"{mission}/retry", status=404)


async def test_a_mission_goes_only_to_a_chat_that_its_person_may_use(api):
    token, body = await api.token(person="ben"), {"crew": "note_taker", "text": "hours?"}
    await api.post(token, "missions", body | {"to": "slack:C1"}, status=403)
    await api.harness.say("ben", "help")
    await api.post(token, "missions?wait=30", body | {"to": "slack:C1"})
    assert api.harness.last("The shop opens at nine.", room="slack:C1")
