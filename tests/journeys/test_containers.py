"""A mission works in containers, on real podman through its Docker socket."""

import pytest

from tests.fakes.model import Calls
from tests.fakes.sandboxes import local
from tests.fakes.server import until

pytestmark = [pytest.mark.both_databases, pytest.mark.parametrize("chat", ["slack"], indirect=True)]


@pytest.fixture(scope="module")
def podman():
    with local.podman() as server:
        yield server


async def test_work_in_containers_outlasts_a_crash_and_can_be_erased(podman, chat, model, gateway):
    commands = ("sort in/names.txt > kept; hostname; exit 3", "cp kept out/sorted.txt")
    calls = [Calls(("terminal_exec", {"command": command})) for command in commands]
    model.script("assistant", *calls, {"text": "They are in order."})
    gateway.env |= podman.env
    gateway.config["tools"] = {"terminal": {"backend": "docker", "image": local.IMAGE}}
    await gateway.start()

    request = await chat.say("ben", "run assistant sort these", files={"names.txt": b"Cho\nAna\n"})
    await chat.tap("ana", await chat.reply(request, "sort in/", button="Approve"), "Approve")
    card = await chat.reply(request, "cp kept", button="Approve")
    assert '"exit_code": 3' in model.calls_to("assistant")[-1].text
    await gateway.kill_and_restart()
    await chat.tap("ana", card, "Approve")

    assert (await chat.reply(request, file="sorted.txt")).files["sorted.txt"] == b"Ana\nCho\n"
    await chat.reply(request, "Receipt")
    [mission] = await gateway.listing("missions")
    assert (await gateway.cli("erase", mission["id"], "--yes")).status == 0
    assert not list(gateway.home.glob("work/*"))

    async def no_containers():
        return not await podman.sandboxes()

    await until(no_containers)
