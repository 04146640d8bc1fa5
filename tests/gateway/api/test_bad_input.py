import asyncio
import hashlib
import json
import tracemalloc

import pytest

from gateway.web.api.body import LARGEST_BODY
from gateway.web.api.inbox import NewItem
from tests.fakes.model import Held
from tests.fakes.server import until

JSON = {"Content-Type": "application/json"}
GOOD = {"crew": "note_taker", "text": "hours?"}
UNREADABLE = [
    (b'{"crew": ', 400, "not JSON"),
    (b'{"text": "\xff"}', 400, "UTF-8"),
    (b'{"text": NaN}', 400, "NaN is not a number"),
    (b'{"text": %s}' % (b"9" * 5000), 400, "not JSON"),
    (b'{"text": "a\\u0000"}', 400, "NUL"),
    (b'{"\\ud800": 1}', 400, "surrogate"),
    (b"[" * 34 + b"]" * 34, 400, "32 levels"),
    (b"[" * 100_000, 400, "32 levels"),
    (b"[" + b"1," * 50_000 + b"1]", 400, "50,000 values"),
    (b'"' + b'\\"' * 500_000, 400, "not JSON"),
    (b"]" * 1_000_000, 400, "not JSON"),
    (b"," * 1_000_000, 400, "not JSON"),
    (b" " * (LARGEST_BODY + 1), 413, "8 MB"),
]
WRONG = [
    ({"crew": "note_taker"}, "text: Field required"),
    (GOOD | {"text": " \n"}, "empty"),
    (GOOD | {"text": "x" * 60_001}, "60,000"),
    (GOOD | {"priorty": "high"}, "priorty"),
    (GOOD | {"priority": "now"}, "'high', 'normal' or 'low'"),
    (GOOD | {"crew": "notetaker"}, "note_taker"),
    (GOOD | {"to": "C1"}, "not an address"),
    (GOOD | {"to": "discord:1"}, "not connected"),
    (GOOD | {"files": [{"name": "a.txt", "base64": "ä"}]}, "a.txt is not in base64"),
    (GOOD | {"files": [{"name": "a.txt", "base64": ""}] * 11}, "11 files"),
]


async def test_a_body_that_cannot_be_used_is_refused_with_its_cause(api):
    token = await api.token()
    for content, status, cause in UNREADABLE:
        for path in ("missions", "approvals"):
            answer = await api.post(token, path, content=content, headers=JSON, status=status)
            assert cause in answer["detail"]
    for body, cause in WRONG:
        assert cause in (await api.post(token, "missions", body, status=422))["detail"]
    form = await api.post(token, "missions", data=GOOD, status=415)
    assert "Content-Type: application/json" in form["detail"]
    assert api.harness.rows("missions") == []


async def test_errors_are_json_everywhere_and_in_openais_shape_under_v1(api):
    token = await api.token()
    assert "openapi.json" in (await api.get(token, "nothing", 404))["detail"]
    assert "method" in (await api.call(token, "PUT", "missions", status=405)).json()["detail"]
    assert "limit" in (await api.get(token, "missions", 422, limit=0))["detail"]
    assert "NUL" in (await api.get(token, "missions/%00", 400))["detail"]
    assert (await api.get(token, "/v1/embeddings", 404))["error"]["type"] == "invalid_request_error"
    cut = await api.post(token, "/v1/chat/completions", content=b"{", headers=JSON, status=400)
    assert "not JSON" in cut["error"]["message"]


async def test_an_error_does_not_echo_what_was_sent(api):
    answer = await api.post(await api.token(), "missions", {"text": ["hunter2"]}, status=422)
    assert "hunter2" not in str(answer)


@pytest.mark.parametrize("settings", [{"limits": {"requests_per_minute": 1}}])
async def test_a_flood_is_told_when_to_come_back(api):
    token = await api.token()
    await api.post(token, "missions", GOOD)
    for path, body in {"missions": GOOD, "inbox": {"text": "hours?"}}.items():
        assert (await api.call(token, "POST", path, body, status=429)).headers[
            "Retry-After"
        ] == "60"
    await api.harness.wait("2m")
    await api.post(token, "missions", GOOD)


@pytest.mark.parametrize("path", ["/api/v1/missions", "/v1/chat/completions", "/api/v1/nothing"])
async def test_the_token_is_checked_before_the_body(api, path):
    for token in (None, "cs_unknown"):
        for content, _, _ in UNREADABLE:
            refused = await api.call(token, "POST", path, content=content, headers=JSON, status=401)
            assert refused.headers["WWW-Authenticate"] == "Bearer"


async def test_values_are_counted_before_they_are_built(api):
    token, body = await api.token(), b"[" + b"[[]]," * 400_000 + b"1]"
    tracemalloc.start()
    try:
        answer = await api.post(token, "missions", content=body, headers=JSON, status=400)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "50,000 values" in answer["detail"] and peak < 6 * len(body)


async def test_brackets_and_quotes_inside_a_text_are_not_counted(api):
    await api.post(await api.token(), "missions", GOOD | {"text": '\\"[{,' * 11_000})


async def test_large_bodies_take_turns(api):
    token = await api.token()
    body = json.dumps(GOOD | {"text": "😀" + "a" * 2_000_000}, ensure_ascii=False).encode()
    sent = (api.post(token, "missions", content=body, headers=JSON, status=422) for _ in range(8))
    tracemalloc.start()
    try:
        await asyncio.gather(*sent)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 24 * len(body)


async def test_a_large_request_that_waits_for_its_result_holds_up_no_other(api, model):
    token, held = await api.token(), Held({"text": "At nine."})
    model.script("noter", held)
    large = {"content": json.dumps(GOOD).encode() + b" " * 2_000_000, "headers": JSON}
    waiting = asyncio.create_task(api.post(token, "missions?wait=300", **large))
    await until(lambda: model.calls_to("noter"))

    await api.post(token, "missions", **large)

    assert not waiting.done()
    held.release()
    await waiting


async def test_a_key_keeps_the_fingerprint_that_earlier_releases_stored(api):
    text = '😀"é\n' * 14_000
    await api.post(await api.token(), "inbox", {"text": text}, key="k")

    request = f"/api/v1/inbox {NewItem(text=text).model_dump_json()}"
    (row,) = api.harness.rows("idempotency_keys")
    assert row.fingerprint == hashlib.sha256(json.dumps(["k", request]).encode()).hexdigest()
