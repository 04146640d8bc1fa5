"""A job that keeps killing the process is set aside. One that was only unlucky is not."""

import pytest

from storage.crashes import MAX_CRASHES
from tests.fakes.model import Held
from tests.fakes.server import until

pytestmark = pytest.mark.parametrize("chat", ["slack"], indirect=True)
DRAFT = {"subject": "Your return", "body": "Bring the bike in."}
PLUGIN = """
import os, pathlib, time

def register(api):
    @api.tool(gated=False, repeatable=True)
    def read_table():
        "Takes all the memory there is."
        if not pathlib.Path(api.env["COUNTERSIGN_HOME"], "more-memory").exists():
            time.sleep(0.3)
            os.kill(os.getpid(), 9)
        return {"text": "Ten million rows."}
"""
CREW = """
name: greedy
description: Reads a table.
steps: [{name: table, tool: read_table}]
deliverable: {kind: REPORT, body: "{{ table.text }}"}
"""


@pytest.mark.both_databases
async def test_only_the_guilty_job_is_set_aside_and_an_admin_can_retry_it(chat, model, gateway):
    (gateway.home / "plugins").mkdir()
    (gateway.home / "plugins" / "table.py").write_text(PLUGIN)
    gateway.add_crew(CREW)
    gateway.env["COUNTERSIGN_TAKEOVER_AFTER"] = "2s"
    model.script("writer", Held(DRAFT), Held(DRAFT))
    await gateway.start()
    innocent = await chat.say("cho", "run reply_desk Dana wants to return her bike")
    await until(lambda: model.calls)

    guilty = await chat.say("ben", "run greedy the table")
    for _ in range(MAX_CRASHES):
        await until(lambda: gateway.process.returncode == -9, lambda: gateway.log)
        await gateway.launch("run")

    await chat.reply(guilty, "set aside", button="Retry")
    await chat.reply(innocent, button="Approve")
    [job] = [job for job in await gateway.listing("jobs") if job["status"] == "FAILED"]
    (gateway.home / "more-memory").touch()
    assert (await gateway.cli("jobs", "retry", job["id"])).status == 0
    await chat.reply(guilty, "Ten million rows.")


@pytest.mark.parametrize("stop", ["kill", "terminate"])
async def test_a_job_outlives_stops_that_come_whether_or_not_it_runs(chat, model, gateway, stop):
    model.script("writer", *(held := [Held(DRAFT) for _ in range(9)]))
    await gateway.start()
    request = await chat.say("ben", "run reply_desk Dana wants to return her bike")
    await until(lambda: model.calls)

    for _ in range(MAX_CRASHES + 1):
        await getattr(gateway, stop)()
        await gateway.start()

    for answer in held:
        answer.release()
    await chat.reply(request, button="Approve")
