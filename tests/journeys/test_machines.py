"""What one machine keeps in files is there when another goes on with the work."""

import shutil

import pytest

from tests.fakes.model import Calls
from tests.fakes.server import until
from tests.journeys.test_workers import approve, on_slack, rows

pytestmark = pytest.mark.on_postgresql

SHELL = """
name: shell
description: Works in a terminal.
steps:
  - {name: hacker, prompt: Do it., tools: [terminal_exec]}
deliverable: {kind: REPORT, body: "{{ hacker.text }}"}
"""


@on_slack
@pytest.mark.skipif(not shutil.which("bwrap"), reason="Needs bubblewrap: apt install bubblewrap")
async def test_a_work_folder_follows_its_mission(chat, model, gateway, database_url):
    commands = (
        "head -c 9000000 /dev/urandom > big && sha256sum big > sum",
        "sha256sum --check sum",
    )
    asks = [Calls(("terminal_exec", {"command": command})) for command in commands]
    model.script("hacker", *asks, {"text": "Done."})
    gateway.add_crew(SHELL)
    await gateway.start()
    request = await chat.say("ben", "run shell Make a file, then check it")
    await chat.tap("ana", await chat.reply(request, "/dev/urandom", button="Approve"), "Approve")
    card = await chat.reply(request, "--check", button="Approve")
    assert list((gateway.home / "work").iterdir()) == []

    await gateway.kill()
    await gateway.beside("second").start()
    await chat.tap("ana", card, "Approve")
    await chat.reply(request, "Receipt")

    assert "big: OK" in model.calls[-1].text
    assert rows(database_url, "work_pieces") == []


@on_slack
async def test_a_skill_that_was_approved_in_chat_reaches_the_workers(chat, model, gateway):
    model.script("skill", {"name": "kind", "description": "Kind replies.", "body": "Be kind."})
    await gateway.start()
    running, later = gateway.beside("running"), gateway.beside("later")
    await running.start_worker()
    request = await chat.say("ben", "run reply_desk Dana wants to return her bike")
    await approve(chat, request)

    wish = await chat.say("ben", "Save this as a skill.", under=request)
    await chat.tap("ana", await chat.reply(wish, "New skill", button="Approve"), "Approve")

    await until((running.home / "skills/kind/SKILL.md").exists)
    await later.start_worker()
    assert "Be kind." in (later.home / "skills/kind/SKILL.md").read_text()

    assert (await later.cli("skills", "remove", "kind")).status == 0
    await until(lambda: not any((one.home / "skills/kind").exists() for one in (gateway, running)))
