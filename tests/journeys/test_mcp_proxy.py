"""Another maker's agent uses the team's MCP tools, and people decide on its calls in chat."""

import asyncio
import json
from typing import Literal

import aiohttp
import pytest

from tests.fakes import mcp_shop
from tests.fakes.gateway import COMMAND
from tests.fakes.server import until

pytest.importorskip("mcp", reason="install the extra: pip install -e '.[mcp]'")

import mcp
from mcp import types
from mcp.client.extension import ClientExtension, ResultClaim
from mcp.shared.exceptions import MCPError

from tests.fakes import mcp_clients
from tests.fakes.mcp_clients import new_token, text_of

pytestmark = pytest.mark.parametrize("chat", ["slack"], indirect=True)
KEY = "shop-key-7c1f09ab"
REFUND = {"order": "A17", "amount": 640}


class Shop:
    """The gateway in front of the shop's server. Only `lookup` and `label` need no approval."""

    def __init__(self, chat, gateway):
        self.chat, self.gateway, self.to = chat, gateway, chat.address("channel")
        self.token = None
        self._calls = gateway.home.parent / "calls"
        (gateway.home / ".env").write_text(f"SHOP_KEY={KEY}\n")
        server = mcp_shop.settings(self._calls) | {"env": {"SHOP_KEY": "${SHOP_KEY}"}}
        self.tools = {"mcp": {"shop": server}, "ungated": ["shop__lookup", "shop__label"]}
        gateway.config["tools"] = self.tools

    async def start(self):
        self.token = await new_token(self.gateway)
        await self.gateway.start()

    def agent(self, route="http", hold="0s", token=None, **options):
        query = {"to": self.to, "hold": hold}
        if route.endswith("legacy"):
            options["mode"] = "legacy"
        if route.startswith("stdio"):
            return mcp_clients.on_stdio(self.gateway, query, **options)
        connect = mcp_clients.from_elsewhere if route == "remote" else mcp_clients.over_http
        return connect(self.gateway, token or self.token, query, **options)

    @property
    def calls(self):
        return mcp_shop.calls_in(self._calls)

    async def card(self, containing=""):
        return await self.chat.reply(self.to, containing, button="Approve")

    async def approve(self, containing=""):
        await self.chat.tap("cho", await self.card(containing), "Approve")


@pytest.fixture
def shop(chat, gateway):
    return Shop(chat, gateway)


def is_pending(result):
    return result.is_error and "pending" in text_of(result)


async def outcome(agent, tool="shop__refund", arguments=REFUND):
    async def decided():
        result = await agent.call_tool(tool, arguments)
        return None if is_pending(result) else result

    return await until(decided)


@pytest.mark.parametrize("route", ["stdio-legacy", "http", "remote"])
async def test_allowed_calls_pass_through_with_a_receipt_and_no_post(shop, route):
    shop.tools["ungated"].append("shop__stocktake")
    shop.tools["disabled"] = ["shop__refund"]
    await shop.start()
    heard = []

    async def hear(progress, total, message):
        heard.append((progress, total, message))

    itself = mcp.StdioServerParameters(**mcp_shop.settings(shop.gateway.home / "direct"))
    async with shop.agent(route) as agent, mcp.Client(itself) as direct:
        offered, own = (await agent.list_tools()).tools, (await direct.list_tools()).tools
        found = await agent.call_tool("shop__lookup", {"order": "A17"})
        expected = await direct.call_tool("lookup", {"order": "A17"})
        labels = [await agent.call_tool("shop__label", {"damaged": one}) for one in (False, True)]
        await agent.call_tool("shop__stocktake", progress_callback=hear)
        switched_off = await agent.call_tool("shop__refund", REFUND)
        not_a_servers = await agent.call_tool("python_rpc", {"code": "1"})

    assert offered == [
        tool.model_copy(update={"name": f"shop__{tool.name}"})
        for tool in own
        if tool.name != "refund"
    ]
    assert (found.content, found.structured_content) == (
        expected.content,
        expected.structured_content,
    )
    assert [label.is_error for label in labels] == [False, True]
    for label in labels:
        front, picture, link, printed = label.content
        assert (front.text, picture.data, link.uri) == (
            "Front",
            mcp_shop.PICTURE,
            "shop://parcels/7",
        )
        assert printed.text.startswith("Printed with ") and KEY not in printed.text
    assert heard == [(shelf, 3, f"Shelf {shelf}") for shelf in (1, 2, 3)]
    assert switched_off.is_error and "switched off" in text_of(switched_off)
    assert not_a_servers.is_error and "no tool named python_rpc" in text_of(not_a_servers)
    assert [call["tool"] for call in shop.calls] == ["lookup", "stocktake"]
    ours = found.meta["countersign/call"]
    shown = json.loads((await shop.gateway.cli("missions", "show", ours["mission"], "--json")).out)
    assert (shown["status"], shown["receipt"]["hash"]) == ("COMPLETED", ours["receipt"])
    assert shop.chat.posts == []
    assert not shop.gateway.home.with_name("absent").exists()


@pytest.mark.both_databases
@pytest.mark.parametrize("route", ["stdio", "http"])
async def test_a_gated_call_outlives_its_client_and_a_crash_and_runs_once(shop, route):
    await shop.start()
    async with shop.agent(route, name="Codex") as agent:
        assert is_pending(await agent.call_tool("shop__refund", REFUND))
    card = await shop.card("640")
    assert "calls itself “Codex”" in card.text
    assert ("API token coder" in card.text) == (route == "http")
    assert shop.calls == []

    await shop.gateway.kill_and_restart()
    await shop.chat.tap("cho", card, "Approve")
    await shop.chat.reply(shop.to, "Receipt")

    async with shop.agent(route, name="Codex") as agent:
        result = await agent.call_tool("shop__refund", dict(reversed(REFUND.items())))
        assert (result.is_error, text_of(result)) == (False, "Refunded 640 on A17.")
        assert is_pending(await agent.call_tool("shop__refund", REFUND))
    assert await shop.card() is not card
    assert shop.calls == [{"tool": "refund", **REFUND}]


@pytest.mark.parametrize("route", ["stdio-legacy", "http", "http-legacy", "remote"])
async def test_a_client_that_gave_up_gets_the_result_when_it_calls_again(shop, route):
    await shop.start()
    async with shop.agent(route, hold="5m") as agent:
        first = asyncio.create_task(agent.call_tool("shop__refund", REFUND))
        card = await shop.card()
        first.cancel()
        await asyncio.wait([first])
        await agent.call_tool("shop__lookup", {"order": "A17"})

        await shop.chat.tap("cho", card, "Approve")
        await shop.chat.reply(shop.to, "Receipt")

        result = await agent.call_tool("shop__refund", REFUND, read_timeout_seconds=30)
    assert text_of(result) == "Refunded 640 on A17."
    assert [call["tool"] for call in shop.calls] == ["lookup", "refund"]


async def test_a_held_call_hears_rising_progress_from_the_gateways_run(shop):
    await shop.start()
    heard = []

    async def hear(progress, total, message):
        heard.append((progress, message))

    async with shop.agent("stdio", hold="5m") as agent:
        held = asyncio.create_task(agent.call_tool("shop__stocktake", progress_callback=hear))
        await until(lambda: heard)
        await shop.approve()
        assert text_of(await held) == "Counted."

    figures, messages = zip(*heard, strict=True)
    assert list(figures) == sorted(set(figures))
    assert "Waiting" in messages[0] and messages[-3:] == ("Shelf 1", "Shelf 2", "Shelf 3")


async def test_the_same_call_twice_at_once_is_one_card_or_two_allowed_runs(shop):
    await shop.start()
    async with shop.agent(hold="5m") as agent:
        await asyncio.gather(*(agent.call_tool("shop__lookup", {"order": "A17"}) for _ in "abc"))
        waiting = set()

        def held(name):
            async def hear(*_):
                waiting.add(name)

            return agent.call_tool("shop__refund", REFUND, progress_callback=hear)

        both = asyncio.gather(held("a"), held("b"))
        await until(lambda: len(waiting) == 2)
        await shop.approve()
        assert [text_of(result) for result in await both] == ["Refunded 640 on A17."] * 2
    assert [call["tool"] for call in shop.calls] == ["lookup"] * 3 + ["refund"]


async def test_two_callers_never_get_each_others_results(shop):
    await shop.start()
    other_token = await new_token(shop.gateway, "other")
    async with shop.agent() as agent, shop.agent(token=other_token) as other:
        assert is_pending(await agent.call_tool("shop__refund", REFUND))
        await shop.approve("token coder")
        await shop.chat.reply(shop.to, "Receipt")

        assert is_pending(await other.call_tool("shop__refund", REFUND))
        await shop.card("token other")
        assert not (await agent.call_tool("shop__refund", REFUND)).is_error


async def test_the_agent_is_told_what_people_decided(shop):
    await shop.start()
    chat = shop.chat
    async with shop.agent() as agent:
        await agent.call_tool("shop__refund", REFUND)
        await chat.tap("cho", await shop.card(), "Reject")
        rejected = await outcome(agent)

        await agent.call_tool("shop__refund", REFUND | {"order": "B2"})
        await chat.fill_in("cho", await shop.card("B2"), "Request changes", "Only the frame.")
        changes = await outcome(agent, arguments=REFUND | {"order": "B2"})
        assert shop.calls == []

        await agent.call_tool("shop__refund", REFUND | {"order": "C3"})
        await chat.fill_in("cho", await shop.card("C3"), "Edit", "75")
        await shop.approve("75")
        edited = await outcome(agent, arguments=REFUND | {"order": "C3"})

    assert rejected.is_error and "Cho rejected this call, so it was not run" in text_of(rejected)
    assert changes.is_error and "asked for changes" in text_of(changes)
    assert "Only the frame." in text_of(changes)
    assert edited.content[0].text == "Refunded 75 on C3."
    assert "edited the arguments" in edited.content[1].text and "75" in edited.content[1].text
    assert edited.structured_content["countersign/notes"] == [edited.content[1].text]
    replay = await shop.gateway.cli(
        "missions", "replay", edited.meta["countersign/call"]["mission"]
    )
    assert replay.status == 0, replay.out + replay.err
    assert shop.calls == [{"tool": "refund", "order": "C3", "amount": 75}]


async def test_an_expired_call_says_so_and_a_reopened_one_is_joined(shop):
    await shop.start()
    other = REFUND | {"order": "B2"}
    async with shop.agent() as agent:
        await agent.call_tool("shop__refund", REFUND)
        await agent.call_tool("shop__refund", other)
        cards = [await shop.card("A17"), await shop.card("B2")]
    await shop.gateway.kill_and_restart(later="30d")
    await shop.chat.until(lambda: all("Reopen" in card.buttons for card in cards))
    await shop.chat.tap("ana", cards[1], "Reopen")
    await shop.approve("B2")

    async with shop.agent() as agent:
        expired = await agent.call_tool("shop__refund", REFUND)
        assert text_of(await outcome(agent, arguments=other)) == "Refunded 640 on B2."
    assert expired.is_error and "expired" in text_of(expired) and "not run" in text_of(expired)
    assert len(shop.calls) == 1


async def test_a_call_that_a_crash_cut_off_is_not_repeated_unasked(shop):
    await shop.start()
    never = {"until": str(shop.gateway.home / "done")}
    async with shop.agent() as agent:
        await agent.call_tool("shop__stocktake", never)
    await shop.approve()
    await until(lambda: shop.calls)
    await shop.gateway.kill_and_restart()
    (shop.gateway.home / "done").touch()
    again = await shop.card("may have run already")

    async with shop.agent() as agent:
        asked = await agent.call_tool("shop__stocktake", never)
        await shop.chat.tap("cho", again, "Reject")
        final = await outcome(agent, "shop__stocktake", never)
    assert is_pending(asked) and "outcome is unknown" in text_of(asked)
    assert "outcome is unknown" in text_of(final) and "not run again" in text_of(final)
    assert len(shop.calls) == 1


async def test_bad_arguments_and_a_flood_get_an_error_and_no_card(shop):
    shop.gateway.config["limits"] = {"requests_per_minute": 2}
    await shop.start()
    async with shop.agent() as agent:
        wrong = await agent.call_tool("shop__refund", {"order": "A17", "amount": "all"})
        long = await agent.call_tool("shop__refund", REFUND | {"order": "7" * 200_000})
        masked = await agent.call_tool("shop__lookup", {"order": KEY})
        flood = [await agent.call_tool("shop__refund", REFUND | {"amount": n}) for n in (1, 2, 3)]
    assert wrong.is_error and "$.amount: 'all' is not of type 'integer'" in text_of(wrong)
    assert long.is_error and "Keep them to 200,000" in text_of(long)
    assert "secret in the arguments was replaced" in text_of(masked)
    assert [is_pending(result) for result in flood] == [True, True, False]
    assert "over 2 requests in a minute" in text_of(flood[2])
    assert len(await shop.gateway.listing("approvals")) == 2
    await shop.chat.reply(await shop.chat.say("ana", "run reply_desk Hello"), button="Approve")


async def test_the_teams_rules_decide_a_proxied_call(shop):
    shop.tools["rules"] = [
        {"tool": "shop__refund", "when": "{{ amount <= 50 }}", "then": "allow"},
        {"tool": "shop__refund", "when": "{{ amount > 500 }}", "then": {"quorum": 2}},
        {"tool": "shop__stock*", "then": "deny"},
    ]
    await shop.start()
    async with shop.agent() as agent:
        assert "shop__stocktake" not in [tool.name for tool in (await agent.list_tools()).tools]
        assert "does not allow" in text_of(await agent.call_tool("shop__stocktake"))
        assert not (await agent.call_tool("shop__refund", REFUND | {"amount": 20})).is_error
        assert is_pending(await agent.call_tool("shop__refund", REFUND))
    assert "needs 2 approvers" in (await shop.card()).text
    assert [call["amount"] for call in shop.calls] == [20]


async def test_rules_that_change_hold_for_a_client_that_is_still_connected(shop):
    await shop.start()
    async with shop.agent("stdio") as agent:
        assert not (await agent.call_tool("shop__lookup", {"order": "A17"})).is_error
        shop.tools["ungated"] = []
        await shop.gateway.kill_and_restart()
        assert is_pending(await agent.call_tool("shop__lookup", {"order": "A17"}))
    assert len(shop.calls) == 1


async def test_http_needs_a_token_that_may_ask_and_defaults_to_the_direct_chat(shop):
    await shop.start()
    reader = await new_token(shop.gateway, "reader", "--scope", "read")
    bens = await new_token(shop.gateway, "bens", "--person", "ben")
    anas = await new_token(shop.gateway, "anas", "--person", "ana")
    refusals = [
        ("", "", 401, "needs a token"),
        ("cs_unknown", "", 401, "needs a token"),
        (reader, "", 403, "may not ask"),
        (bens, f"?to={shop.to}", 403, "may not deliver"),
        (shop.token, "?to=refunds", 400, "not an address"),
        (shop.token, "?hold=soon", 400, "not a duration"),
        (shop.token, "?too=slack:C1", 400, "only `to` and `hold`"),
    ]
    for token, query, status, words in refusals:
        headers = {"Authorization": f"Bearer {token}"}
        async with aiohttp.request(
            "POST", f"{shop.gateway.url}/mcp{query}", headers=headers
        ) as got:
            assert got.status == status and words in (await got.json())["error"]["message"]

    async with mcp_clients.over_http(shop.gateway, anas, {"hold": "0s"}) as agent:
        assert is_pending(await agent.call_tool("shop__refund", REFUND))
    await shop.chat.reply(shop.chat.address("direct", "ana"), "640", button="Approve")


async def test_a_card_in_a_direct_chat_also_reaches_those_who_may_approve(shop):
    await shop.start()
    bens = await new_token(shop.gateway, "bens", "--person", "ben")
    query = {"to": f"slack:{shop.chat.users['ben']}", "hold": "0s"}
    async with mcp_clients.over_http(shop.gateway, bens, query) as agent:
        await agent.call_tool("shop__refund", REFUND)
    await shop.chat.reply(shop.chat.address("direct", "cho"), "640", button="Approve")


async def test_an_erased_call_leaves_nothing_to_join(shop):
    await shop.start()
    async with shop.agent() as agent:
        mission = (await agent.call_tool("shop__refund", REFUND)).meta["countersign/call"][
            "mission"
        ]
        await shop.approve()
        await shop.chat.reply(shop.to, "Receipt")
        assert (await shop.gateway.cli("erase", mission, "--yes")).status == 0
        again = await agent.call_tool("shop__refund", REFUND)
    assert is_pending(again) and again.meta["countersign/call"]["mission"] != mission


async def test_a_machine_with_no_home_asks_for_approvals_and_hears_of_an_outage(shop):
    await shop.start()
    asked = {"to": shop.to, "title": "Refund", "body": "Pay Dana €640.", "idempotency_key": "ü 1"}
    env = mcp_clients.elsewhere(shop.gateway, shop.token)
    async with mcp.Client(
        mcp.StdioServerParameters(command=COMMAND, args=["mcp"], env=env)
    ) as plain:
        wrong = await plain.call_tool("request_approval", asked | {"to": "refunds"})
        opened = (await plain.call_tool("request_approval", asked)).structured_content
        assert (await plain.call_tool("request_approval", asked)).structured_content[
            "id"
        ] == opened["id"]
        await shop.approve("Pay Dana")
        checked = await plain.call_tool("check_approval", {"id": opened["id"]})
    assert wrong.is_error and "not an address" in text_of(wrong)
    assert checked.structured_content["approved"]

    async with shop.agent("remote", token="cs_unknown") as stranger:
        with pytest.raises(MCPError, match="needs a token"):
            await stranger.list_tools()
    async with shop.agent("remote", hold="5m") as agent:
        held = asyncio.create_task(agent.call_tool("shop__refund", REFUND))
        card = await shop.card("A17")
        await shop.gateway.kill_and_restart()
        assert "gave no result" in text_of(await held) and is_pending(await held)
        await shop.chat.tap("cho", card, "Approve")
        assert text_of(await outcome(agent)) == "Refunded 640 on A17."
    assert not shop.gateway.home.with_name("absent").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--to", "slack:C0DEV"], "belong to --proxy"),
        (["--proxy", "--hold", "soon"], "not a duration"),
        (["--proxy", "--to", "refunds"], "not an address"),
    ],
)
async def test_a_wrong_flag_is_named_before_anything_is_served(shop, flags, words):
    ran = await shop.gateway.cli("mcp", *flags)
    assert ran.status != 0 and words in ran.err


class Task(types.Result):
    result_type: Literal["task"] = "task"
    task_id: str


class TaskState(types.Result):
    status: str = ""
    result: dict | None = None


class TakesTasks(ClientExtension):
    identifier = "io.modelcontextprotocol/tasks"

    def claims(self):
        async def as_its_id(task, context):
            return types.CallToolResult(
                content=[types.TextContent(text=task.task_id)], is_error=True
            )

        return [ResultClaim(result_type="task", model=Task, resolve=as_its_id)]


async def about_task(agent, verb, task_id):
    request = types.Request[dict, str](method=f"tasks/{verb}", params={"taskId": task_id})
    return await agent.session.send_request(request, TaskState)


async def test_a_client_that_takes_tasks_gets_one_that_only_it_can_read_or_cancel(shop):
    await shop.start()
    other_token = await new_token(shop.gateway, "other")
    async with (
        shop.agent(hold="5m", extensions=[TakesTasks()]) as agent,
        shop.agent(token=other_token, extensions=[TakesTasks()]) as other,
    ):
        assert not (await agent.call_tool("shop__lookup", {"order": "A17"})).is_error
        task = text_of(await agent.call_tool("shop__refund", REFUND))
        assert (await about_task(agent, "get", task)).status == "working"
        for verb in ("get", "update", "cancel"):
            with pytest.raises(MCPError, match="no call with that id"):
                await about_task(other, verb, task)
        await shop.approve()
        await shop.chat.reply(shop.to, "Receipt")
        done = await about_task(agent, "get", task)

        second = text_of(await agent.call_tool("shop__refund", REFUND))
        card = await shop.card()
        await about_task(agent, "cancel", second)
        assert (await about_task(agent, "get", second)).status == "cancelled"
        await shop.chat.until(lambda: not card.buttons)
    assert (done.status, done.result["content"][0]["text"]) == ("completed", "Refunded 640 on A17.")


@pytest.mark.parametrize("route", ["stdio", "http"])
async def test_rules_and_a_standing_approval_decide_an_agents_calls(shop, route):
    shop.tools["rules"] = [
        {"tool": "shop__refund", "when": "{{ amount <= 50 }}", "then": "allow"},
        {"tool": "shop__refund", "when": "{{ amount > 5000 }}", "then": "deny"},
    ]
    await shop.start()
    async with shop.agent(route) as agent:
        assert not (await outcome(agent, arguments=REFUND | {"amount": 20})).is_error
        denied = await outcome(agent, arguments=REFUND | {"amount": 9000})
        assert denied.is_error and "tools.rules.2" in text_of(denied)

        await agent.call_tool("shop__refund", REFUND)
        await shop.chat.tap("cho", await shop.card(), "Allow for a while")
        await shop.approve("up to 640")
        assert not (await outcome(agent)).is_error
        assert not (await outcome(agent, arguments=REFUND | {"amount": 600})).is_error
    assert [call["amount"] for call in shop.calls] == [20, 640, 600]
