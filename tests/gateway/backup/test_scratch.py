"""A command that is stopped or killed leaves no copy of the data behind."""

import signal
import sys
from asyncio import create_subprocess_exec

import pytest

from core.base.scratch import SCRATCH_PREFIX, scratch_folder, sweep
from tests.fakes.command import run

pytestmark = pytest.mark.on_sqlite

# The real command, stopped by a signal as it is about to move a prepared file into place.
INTERRUPTED = """
import os, sys
from gateway.cli.main import main

number = int(sys.argv.pop(1))

def interrupt(event, arguments):
    if event in ("os.rename", "os.link") and ".countersign-partial-" in str(arguments[0]):
        os.kill(os.getpid(), number)

sys.addaudithook(interrupt)
main()
"""


def leftovers(tmp_path):
    return [*tmp_path.rglob(f"{SCRATCH_PREFIX}*")]


async def interrupted(setup, number, *arguments):
    setup.write_config()
    command = (sys.executable, "-c", INTERRUPTED, *map(str, (int(number), *arguments)))
    process = await create_subprocess_exec(*command, env=setup.env, cwd=setup.home.parent)
    assert await process.wait() in (-number, 128 + number)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize(
    "command",
    [
        "backup home/b.tar.gz",
        "backup b.tar.gz",
        "restore earlier.tar.gz",
        "keys rotate",
        "setup --model-url http://127.0.0.1:1/v1 --model m --no-check",
    ],
)
async def test_nothing_is_left_after_a_stop_or_a_kill_and_the_next_start(
    offline_gateway, elsewhere, tmp_path, command, number
):
    await run(offline_gateway, "receipts", "key")
    await run(offline_gateway, "backup", "earlier.tar.gz")
    setup = elsewhere if "restore" in command else offline_gateway

    await interrupted(setup, number, *command.split())

    if number == signal.SIGKILL:
        assert leftovers(tmp_path)
        await run(setup, "missions", "list")
    assert leftovers(tmp_path) == []


def test_a_folder_in_use_is_not_swept_and_a_link_deletes_nothing_else(tmp_path):
    (tmp_path / "precious").mkdir()
    (tmp_path / f"{SCRATCH_PREFIX}link").symlink_to(tmp_path / "precious")

    with scratch_folder(tmp_path / "precious", tmp_path) as folder:
        assert sweep(tmp_path) == [] and folder.is_dir()

    assert [*(tmp_path / "precious").iterdir()] == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
async def test_the_backup_before_an_upgrade_leaves_nothing_either(outdated, tmp_path, number):
    await interrupted(outdated, number, "missions", "list")

    assert bool(leftovers(tmp_path)) == (number == signal.SIGKILL)
    assert (await run(outdated, "missions", "list")).status == 0
    assert leftovers(tmp_path) == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
async def test_adding_a_skill_leaves_nothing_either(offline_gateway, tmp_path, number):
    source = tmp_path / "forms"
    source.mkdir()
    (source / "SKILL.md").write_text("---\nname: forms\ndescription: Forms.\n---\nFill it in.\n")
    (tmp_path / "temporary").mkdir()
    offline_gateway.env["TMPDIR"] = str(tmp_path / "temporary")
    await run(offline_gateway, "receipts", "key")

    await interrupted(offline_gateway, number, "skills", "add", source)

    assert len([*tmp_path.rglob("SKILL.md")]) == (3 if number == signal.SIGKILL else 1)
    await run(offline_gateway, "missions", "list")
    assert leftovers(tmp_path) == [] and [*tmp_path.rglob("SKILL.md")] == [source / "SKILL.md"]
