"""The rules that every back end keeps. Where one cannot, the test names it, as the docs do."""

import asyncio
import random
from contextlib import suppress
from pathlib import Path

import pytest

from core.base.files import File
from crews.tools.terminal.folders import discard_work
from crews.tools.terminal.tool import BACKENDS
from tests.fakes.server import until

HOSTED = ("modal", "daytona", "vercel")


def all_but(*backends):
    return pytest.mark.parametrize("backend", [name for name in BACKENDS if name not in backends])


def running(command):
    wanted = command.replace(" ", "\0").encode() + b"\0"
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if path.read_bytes() == wanted:
                return True
    return False


async def until_running(command, call):
    async def started():
        await asyncio.sleep(0.1)
        return running(command) or call.done()

    await until(started)
    assert not call.done(), call.result()


async def until_nothing_is_left(shell, command):
    async def clean():
        return not running(command) and not await shell.sandboxes()

    await until(clean)


async def test_a_command_gives_its_true_exit_code_and_all_that_it_printed(shell):
    result = await shell("""echo "it's" '$HOME' Grüße; printf 'bad \\377' >&2; cat; exit 255""")
    assert result == {"exit_code": 255, "output": "it's $HOME Grüße\nbad \ufffd"}
    assert (await shell("printf 'exit 000 kept'; kill -TERM $$"))["exit_code"] == 143


async def test_files_last_for_the_mission_alone_until_it_is_erased(shell):
    await shell("""mkdir a && echo kept > a/note && ln -s "$PWD/a/note" link; false""")

    assert (await shell("cat link"))["output"] == "kept\n"
    assert (await shell("ls -A", mission="../7k3f"))["output"] == "in\nout\n"
    discard_work(shell.home, "7k3f")
    assert (await shell("ls -A"))["output"] == "in\nout\n"


async def test_the_threads_files_are_in_in_and_out_goes_to_the_thread_byte_for_byte(shell):
    # More than one upload holds, and every pair of bytes, Docker's keys to detach among them.
    data = random.Random(1).randbytes(9 << 20)
    context = shell.context(File("März 1.bin", "application/octet-stream", data))

    result = await context.run(shell.tool(), command="mv in/März* out/copy.bin")

    assert result == {"exit_code": 0, "output": "", "files": ["copy.bin"]}
    assert [file.data == data for file in context.posted] == [True]


async def test_a_command_sees_no_variable_of_the_gateway_the_image_or_the_host(shell, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-test-only")
    shell.env["SLACK_BOT_TOKEN"] = "xoxb-test-only"
    output = (await shell("env"))["output"]
    names = {line.partition("=")[0] for line in output.splitlines()}
    assert {"PATH", "HOME"} <= names <= {"PATH", "HOME", "LANG", "PWD", "SHLVL", "_"}


async def test_only_ssh_has_the_network_and_the_files_of_its_machine(shell):
    def greet(reader, writer):
        writer.write(b"reached")
        writer.close()

    (shell.home / ".env").write_text("KEY=test-only")
    async with await asyncio.start_server(greet, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        output = (await shell(f"cat '{shell.home}/.env'; busybox nc 127.0.0.1 {port}"))["output"]

    if shell.backend == "ssh":
        assert output == "KEY=test-onlyreached"
    else:
        assert "No such file" in output and "can't connect" in output


@all_but("ssh", *HOSTED)
async def test_a_command_on_this_machine_is_not_root_and_cannot_change_its_programs(shell):
    result = await shell("touch /bin/new || touch /new || id -u")
    assert result["output"].count("Read-only") == 2 and result["output"].split()[-1] != "0"


async def test_a_command_is_stopped_at_the_time_limit_and_changes_nothing(shell, sleep):
    result = await shell(f"touch note; printf begun; {sleep} & {sleep}", timeout="1s")

    assert result["exit_code"] == 137
    assert "stopped after 1 s" in result["note"] and "as it was" in result["note"]
    assert (await shell("ls"))["output"] == "in\nout\n"
    await until_nothing_is_left(shell, sleep)


async def test_a_command_is_stopped_at_the_output_limit(shell, sleep):
    result = await shell(f"{sleep} & yes", output_kb=2)

    assert result["output"] == "y\n" * 1024
    assert "2 KiB of output" in result["note"]
    await until_nothing_is_left(shell, sleep)


async def test_stopping_the_mission_leaves_nothing_behind(shell, sleep):
    call = asyncio.create_task(shell(f"{sleep} & {sleep}", timeout="10m"))
    await until_running(sleep, call)

    call.cancel()

    with pytest.raises(asyncio.CancelledError):
        await call
    await until_nothing_is_left(shell, sleep)
    assert not list(shell.home.glob("work/*"))


async def test_a_killed_gateway_leaves_nothing_behind(shell, sleep, offline_gateway):
    offline_gateway.env |= shell.env
    offline_gateway.config["tools"] = {"terminal": shell.settings | {"timeout": "10m"}}
    if shell.backend == "ssh":
        (offline_gateway.home / "ssh").symlink_to(shell.home / "ssh")
    arguments = f'{{"command": "{sleep} & {sleep}"}}'
    call = asyncio.create_task(offline_gateway.cli("tools", "call", "terminal_exec", arguments))
    await until_running(sleep, call)

    # This sends SIGKILL.
    call.cancel()

    with pytest.raises(asyncio.CancelledError):
        await call
    if shell.backend in HOSTED:
        # They cannot tell that the gateway is gone, and end 4 minutes after the time limit.
        assert await shell.sandboxes()
        shell.server.pass_time(14 * 60)
    await until_nothing_is_left(shell, sleep)


async def test_nothing_keeps_running_after_the_command(shell, sleep):
    # On the SSH machine, a process that has left its group does stay.
    detached = "" if shell.backend == "ssh" else f"setsid {sleep} >/dev/null 2>&1 &"
    result = await shell(f"{detached} {sleep} & sleep 0.1; echo done")

    assert result == {"exit_code": 0, "output": "done\n"}
    await until_nothing_is_left(shell, sleep)


async def test_memory_is_capped(shell):
    take = "dd if=/dev/zero of=/dev/null count=1 bs={0}M 2>/dev/null && echo {0}"
    result = await shell(f"{take.format(8)}; {take.format(100)}", memory_mb=64)
    assert result == {"exit_code": 1, "output": "8\n"}


async def test_processes_are_capped_where_the_sandbox_shares_the_gateways_machine(shell, sleep):
    result = await shell(f"for i in $(seq 40); do {sleep} & echo $i; done", processes=8)

    started = len([line for line in result["output"].split("\n") if line.isdigit()])
    if shell.backend in ("ssh", *HOSTED):
        assert started == 40
    else:
        assert 6 <= started <= (8 + 24 if shell.backend == "apptainer" else 8)
    await until_nothing_is_left(shell, sleep)


async def test_the_work_folder_is_capped_and_stays_usable(shell):
    fill = "for f in a b; do head -c 800000 /dev/urandom > $f; done"
    result = await shell(fill, folder_mb=1)
    after = await shell("rm -f b; wc -c < a", folder_mb=1)

    if shell.backend in ("bubblewrap", "docker"):
        assert result["exit_code"] != 0 and after["output"] == "800000\n"
    else:
        # These measure the folder when the command has ended.
        assert "outgrew 1 MiB" in result["note"] and "as it was" in result["note"]
        assert "no such file" in after["output"].lower()
    # Empty files take no room there, but do in the archive.
    assert "outgrew 1 MiB" in (await shell("seq 5000 | xargs touch", folder_mb=1))["note"]
