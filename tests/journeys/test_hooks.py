"""A coding agent asks the team before it acts, and is denied whenever anything goes wrong."""

import asyncio
import json
import signal
import stat
import subprocess
import sys

import aiohttp
import pytest
import yaml

from tests.fakes.agent import Hook, event
from tests.fakes.gateway import COMMAND, free_port, inherited_env
from tests.fakes.live_harness import only
from tests.fakes.model import Held
from tests.fakes.team import examples
from tests.journeys.test_on_a_worker import BUSY

pytestmark = only("slack")
KEY = "sk-proj-" + "a1B2" * 8


@pytest.fixture
async def team(chat, gateway):
    gateway.config["people"]["ana"]["local"] = True
    gateway.config |= yaml.safe_load(examples("coding-agents", "yaml")[0])
    await gateway.start()
    return Team(chat, gateway)


class Team:
    def __init__(self, chat, gateway):
        self.chat, self.gateway, self.env = chat, gateway, gateway.env
        self.to = chat.address("channel")

    async def start(self, asked, *options, agent="claude-code"):
        return await Hook.start(self.env, asked, agent, "--to", self.to, *options)

    async def told(self, asked, *options, **agent):
        return await (await self.start(asked, *options, **agent)).told()

    async def card(self, containing=""):
        return await self.chat.reply(self.to, containing, button="Approve")

    async def move_away(self, folder):
        """To a machine with no home folder."""
        token = (await self.gateway.cli("tokens", "create", "laptop")).out.strip()
        folder.mkdir()
        self.env = inherited_env() | {"HOME": str(folder), "COUNTERSIGN_TOKEN": token}
        self.env["COUNTERSIGN_URL"] = self.gateway.url


@pytest.mark.both_databases
async def test_rules_decide_the_small_things_and_the_team_the_rest(team, chat, gateway):
    allowed = await team.told(event("git status"))
    denied = await team.told(event("git status && rm -rf x"))
    assert (allowed.verdict, denied.verdict) == ("allow", "deny")
    assert "Allowed by hooks.rules.2" in allowed.reason and "hooks.rules.4" in denied.reason
    assert chat.posts == []

    hook = await team.start(event(f"git status; deploy --key {KEY}"))
    card = await team.card("git status; deploy --key [secret removed]")
    assert "Let Claude Code run this command?" in card.text and "/home/ana/shop" in card.text
    await chat.tap("cho", card, "Approve")

    told = await hook.told()
    assert (told.verdict, told.input) == ("allow", None) and "Approved by Cho" in told.reason
    await chat.reply(team.to, "Receipt")
    assert KEY not in chat.transcript()
    assert len(await gateway.listing("receipts")) >= 3
    assert (await gateway.cli("receipts", "audit")).status == 0


@pytest.mark.parametrize("name", ["PreToolUse", "PermissionRequest"])
@pytest.mark.parametrize("agent", ["claude-code", "codex"])
async def test_after_an_edit_only_the_edited_command_runs(team, chat, agent, name):
    hook = await team.start(event("deploy all", name=name), agent=agent)
    await chat.fill_in("cho", await team.card(), "Edit", "deploy europe")
    await chat.tap("cho", await team.card("Edited by Cho"), "Approve")

    told = await hook.told()
    if agent == "claude-code":
        assert (told.verdict, told.input) == ("allow", {"command": "deploy europe"})
    else:
        assert told.verdict == "deny" and "deploy europe" in told.reason
        again = await team.told(event("deploy europe", name=name), agent=agent)
        assert again.verdict == "allow"
        # Codex takes an allow only with the input in one event, and only without it in the other.
        assert again.input == ({"command": "deploy europe"} if name == "PreToolUse" else None)


async def test_a_hook_that_is_stopped_or_out_of_time_denies_and_withdraws_its_card(team, chat):
    hook = await team.start(event("deploy all"))
    card = await team.card()
    hook.process.send_signal(signal.SIGTERM)
    stopped = await hook.told()
    await chat.until(lambda: not card.buttons)
    await chat.reply(team.to, "Claude Code no longer waits for this")

    late = await team.told(event("deploy all"), "--timeout", "1s")

    assert stopped.verdict == late.verdict == "deny"
    assert "was stopped" in stopped.reason and "Nobody decided within 1 s" in late.reason
    assert {one["status"] for one in await team.gateway.listing("missions")} == {"CANCELLED"}


@pytest.mark.both_databases
async def test_one_card_outlasts_a_killed_hook_and_a_killed_gateway(team, chat, gateway):
    killed = await team.start(event("deploy all"))
    card = await team.card()
    killed.process.kill()
    await killed.process.wait()
    retry = await team.start(event("deploy all"))
    other = await team.start(event("deploy none"))
    second = await team.card("deploy none")
    await chat.tap("cho", card, "Approve")
    assert (await retry.told()).verdict == "allow"

    await gateway.kill_and_restart()
    await chat.tap("cho", second, "Reject")

    assert "Rejected by Cho" in (await other.told()).reason
    assert len(await gateway.listing("missions")) == 2


async def test_whatever_is_wrong_with_its_input_or_flags_the_hook_denies_and_says_why(team):
    fine, flags = event("git status"), ("codex", "--to", team.to)
    for asked, arguments, why in [
        (b"", flags, "is empty"),
        (b"\xff{", flags, "not a JSON object"),
        (b"[" * 100_000, flags, "not a JSON object"),
        (b" " * (20 << 20), flags, "over 1 MB"),
        (fine | {"hook_event_name": "Stop"}, flags, "answers only PreToolUse"),
        (fine | {"hook_event_name": ["PreToolUse"]}, flags, "answers only PreToolUse"),
        (fine | {"tool_input": "ls"}, flags, "an object as its tool_input"),
        (fine | {"cwd": 7}, flags, "folder"),
        (event({"command": 7}), flags, "has no command"),
        (event("git status\0"), flags, "NUL"),
        (fine, (), "required: agent, --to"),
        (fine, ("cursor", *flags[1:]), "invalid choice"),
        (fine, (*flags, "--timeout", "soon"), "a duration"),
        (fine, ("codex", "--to", "nowhere:1"), "not a chat platform"),
    ]:
        told = await (await Hook.start(team.env, asked, *arguments)).told()
        assert told.verdict == "deny" and why in told.reason, told


async def test_without_its_gateway_the_hook_denies_whoever_has_the_port(team, gateway):
    await gateway.kill()
    connected = []
    async with await asyncio.start_server(
        lambda *s: connected.append(s), "127.0.0.1", gateway.port
    ):
        told = await team.told(event("git status"))

    assert told.verdict == "deny" and "No gateway is running" in told.reason
    assert connected == []


async def test_the_owners_way_in_is_private_opens_nothing_else_and_is_in_no_backup(team, gateway):
    path = gateway.home / "hook.key"
    secret = path.read_text().split()[1]
    call = {"agent": "codex", "to": team.to, "tool": "Read", "input": {}, "folder": "/"}

    async def status(route, bearer):
        headers = {"Authorization": f"Bearer {bearer}"}
        url = f"{gateway.url}/api/v1/{route}"
        async with aiohttp.request("POST", url, json=call, headers=headers) as response:
            return response.status

    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert await status("hook-calls", secret) == 200
    assert await status("hook-calls", secret[:-1]) == await status("approvals", secret) == 401
    await gateway.cli("backup", backup := gateway.home.parent / "b.tar.gz")
    names = subprocess.run(["tar", "-tf", backup], capture_output=True, text=True).stdout
    assert "config.yaml" in names and "hook.key" not in names


async def test_two_variables_stand_in_for_the_home_folder(team, chat, tmp_path):
    await team.move_away(laptop := tmp_path / "laptop")
    assert (await team.told(event("git status"))).verdict == "allow"
    hook = await team.start(event(["bash", "-lc", "ls; deploy"], tool="shell"), agent="codex")
    await chat.tap("cho", await team.card("Codex, with the API token laptop"), "Approve")
    assert (await hook.told()).verdict == "allow"

    good = team.env
    for changes, why in [
        ({"COUNTERSIGN_TOKEN": "cs_wrong"}, "does not accept COUNTERSIGN_TOKEN"),
        ({"COUNTERSIGN_TOKEN": "cs_a\nb"}, "is not a token"),
        ({"COUNTERSIGN_TOKEN": ""}, "COUNTERSIGN_TOKEN is not set"),
        ({"COUNTERSIGN_URL": "127.0.0.1:1"}, "not a web address"),
        ({"COUNTERSIGN_URL": f"{team.gateway.url}/wrong"}, "is not a gateway's"),
        ({"COUNTERSIGN_URL": f"http://127.0.0.1:{free_port()}"}, "No gateway answers"),
    ]:
        team.env = good | changes
        told, asking = await team.told(event("git status")), await request(team)
        assert told.verdict == "deny" and why in told.reason, told
        assert why in (await asking.communicate())[1].decode() and asking.returncode in (1, 2)
    assert list(laptop.iterdir()) == []


async def request(team, *options):
    words = ("request", "--to", team.to, "--title", "Deploy", "--body", "all", *options)
    pipe = asyncio.subprocess.PIPE
    return await asyncio.create_subprocess_exec(
        COMMAND, *words, env=team.env, stdout=pipe, stderr=pipe
    )


async def test_a_request_from_another_machine_waits_joins_and_withdraws(team, chat, tmp_path):
    await team.move_away(laptop := tmp_path / "laptop")
    stopped = await request(team, "--wait")
    await stopped.stderr.readline()
    card = await team.card()
    stopped.terminate()
    assert b"withdrawn" in (await stopped.communicate())[1] and stopped.returncode == 1
    await chat.until(lambda: not card.buttons)

    early = await request(team, "--wait", "--key", "größe", "--timeout", "0.1s", "--json")
    assert json.loads((await early.communicate())[0])["status"] == "PENDING"
    again = await request(team, "--wait", "--key", "größe")
    await again.stderr.readline()
    await team.card()
    await team.gateway.kill_and_restart()
    await chat.fill_in("cho", await team.card(), "Edit", "europe")
    await chat.tap("cho", await team.card("Edited by Cho"), "Approve")

    out, err = await again.communicate()
    assert (again.returncode, out) == (0, b"europe\n") and b"Receipt" in err
    assert list(laptop.iterdir()) == []


async def test_the_hook_imports_only_the_standard_library(team):
    code = (
        "import atexit, sys; before = {*sys.modules}; from countersign_gateway import main; "
        "atexit.register(lambda: print(*{*sys.modules} - before, file=sys.stderr)); main()"
    )
    ran = await asyncio.to_thread(
        subprocess.run,
        [sys.executable, "-c", code, "hook", "codex", "--to", team.to],
        input=json.dumps(event("git status")),
        env=team.env,
        capture_output=True,
        text=True,
    )

    assert '"allow"' in ran.stdout
    packages = {name.partition(".")[0] for name in ran.stderr.split()}
    assert packages - sys.stdlib_module_names == {"countersign_gateway", "gateway"}


async def test_a_card_that_reaches_no_chat_denies_at_once(team, chat):
    chat.fail("post", "forbidden", times=9)

    told = await team.told(event("deploy all"))

    assert told.verdict == "deny" and f"could not be delivered to {team.to}" in told.reason


async def test_a_crash_of_the_hook_is_a_denial_too(team, tmp_path):
    (gone := tmp_path / "gone").mkdir()
    ran = await asyncio.to_thread(
        subprocess.run,
        ["sh", "-c", 'rmdir "$PWD" && exec "$0" hook codex --to "$1"', COMMAND, team.to],
        input=json.dumps(event("git status") | {"cwd": None}),
        cwd=gone,
        env=team.env,
        capture_output=True,
        text=True,
    )

    answer = json.loads(ran.stdout)["hookSpecificOutput"]
    assert (ran.returncode, answer["permissionDecision"]) == (0, "deny")
    assert "The hook failed (FileNotFoundError)" in answer["permissionDecisionReason"]


@pytest.mark.on_postgresql
async def test_a_hook_gets_its_answer_when_a_worker_ends_the_mission(chat, model, gateway):
    model.script("busy", Held(None))
    gateway.add_crew(BUSY)
    gateway.config["limits"] = {"concurrency": 1}
    gateway.config["people"]["ana"]["local"] = True
    await gateway.start()
    await chat.say("cho", "run busy for ever", where="other")
    await chat.until(lambda: model.calls_to("busy"))
    worker, team = gateway.beside("worker"), Team(chat, gateway)
    await worker.start_worker()

    hook = await team.start(event("deploy all"))
    await chat.tap("cho", await team.card(), "Approve")

    assert (await hook.told()).verdict == "allow"
    assert "Working on it here" in worker.log
