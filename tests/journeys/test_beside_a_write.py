"""On PostgreSQL, a request by any door is served while another process is inside a write."""

import json
from datetime import UTC, datetime

import aiohttp
import pytest

from gateway.client import HOOK_ROUTE
from tests.fakes import mcp_shop
from tests.fakes.mail import letter
from tests.fakes.postgres import open_postgres
from tests.fakes.server import until
from tests.fakes.webhooks import SECRET, signed, trigger
from tests.storage.racing import Write

pytest.importorskip("mcp", reason="install the extra: pip install -e '.[mcp]'")

from tests.fakes import mcp_clients

pytestmark = pytest.mark.on_postgresql
on_slack = pytest.mark.parametrize("chat", ["slack"], indirect=True)


@pytest.fixture
async def stuck_write(database_url):
    """Begins a write that lasts until the test ends. One that must run alone would wait for it."""
    db, writes = open_postgres(database_url, silence=600), []

    async def begin():
        writes.append(write := Write(db, lambda tx: tx.facts.get("none"), "another subject"))
        await until(write.stopped.is_set)

    yield begin
    try:
        assert not writes[0].task.done()
    finally:
        await writes[0].outcome()
        db.close()


async def post(gateway, path, **options):
    async with aiohttp.request("POST", gateway.url + path, **options) as response:
        assert response.ok, await response.text()
        return await response.json()


@on_slack
async def test_programs_do_not_wait(chat, gateway, stuck_write):
    to = chat.address("channel")
    gateway.env["HOOK_SECRET"] = SECRET
    gateway.config["triggers"] = {"desk": trigger(crew="reply_desk", task="Answer this.", to=to)}
    gateway.config["hooks"] = {"rules": [{"tool": "Read", "then": "allow"}]}
    shop = mcp_shop.settings(gateway.home.parent / "calls")
    gateway.config["tools"] = {"mcp": {"shop": shop}, "ungated": ["shop__lookup"]}
    token = await mcp_clients.new_token(gateway)
    await gateway.start()
    await chat.reply(await chat.say("ben", "help"))
    await stuck_write()

    async def ask(path, **body):
        headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": path}
        return await post(gateway, path, json=body, headers=headers)

    mission = await ask("/api/v1/missions?wait=30", crew="reply_desk", text="Answer Dana")
    await ask("/api/v1/approvals", to=to, title="Deploy 4.2", body="To all regions.")
    call = {"agent": "claude-code", "input": {"file_path": "/shop/a"}, "folder": "/shop", "to": to}
    hooks = [await ask(HOOK_ROUTE, tool=tool, **call) for tool in ("Read", "Write")]
    event = json.dumps({"action": "opened"}).encode()
    await post(
        gateway, "/hooks/desk", data=event, headers=signed("github", event, datetime.now(UTC))
    )
    async with mcp_clients.over_http(gateway, token, {"to": to}) as agent:
        found = await agent.call_tool("shop__lookup", {"order": "A17"})

    assert mission["approvals"] and not found.is_error
    assert [hook["verdict"] for hook in hooks] == ["allow", "pending"]
    for text in ("Deploy 4.2", "Came in by desk"):
        await chat.reply(to, text, button="Approve")


@on_slack
async def test_a_mail_does_not_wait(chat, gateway, model, mail, stuck_write):
    gateway.config["people"]["cho"]["email"] = cho = "cho@shop.example"
    model.always("triage", {"intent": "answer", "requests": [], "reply": "We open at nine."})
    await gateway.start()
    await chat.reply(await chat.say("ben", "help"))
    await stuck_write()

    await mail.deliver(letter("When do we open?", sender=cho), proved=True)

    assert await mail.sent_mail("We open at nine.", to=cho)


@pytest.mark.parametrize("chat", ["whatsapp", "line"], indirect=True)
async def test_a_platforms_webhook_does_not_wait(chat, gateway, stuck_write):
    await gateway.start()
    await chat.reply(await chat.say("ben", "help", where="direct"))
    await stuck_write()

    request = await chat.say("ana", "run reply_desk Answer Dana", where="direct")
    await chat.tap("ana", await chat.reply(request, button="Approve"), "Approve")

    assert await chat.reply(request, "Receipt")
