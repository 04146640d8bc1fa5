"""The same rules on both back ends, against the real bubblewrap and a real sshd."""

import asyncio
import os
import pwd
import secrets
import shutil
import socket
import subprocess
from contextlib import nullcontext, suppress
from pathlib import Path

import pytest

from core.base.files import File
from core.contracts.tools import ToolFailed
from core.engine.tools.services import file_sizes, work_folder
from crews.tools.terminal.bubblewrap import system_mounts
from crews.tools.terminal.settings import TerminalSettings
from crews.tools.terminal.tool import terminal_exec
from tests.fakes.server import until
from tests.fakes.tool_context import FakeContext

on_both = pytest.mark.parametrize("shell", ["bubblewrap", "ssh"], indirect=True)
on_bubblewrap = pytest.mark.parametrize("shell", ["bubblewrap"], indirect=True)
on_ssh = pytest.mark.parametrize("shell", ["ssh"], indirect=True)


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    program = shutil.which("sshd") or shutil.which("sshd", path="/usr/sbin")
    if not program or not shutil.which("ssh"):
        pytest.skip("needs OpenSSH: apt-get install openssh-server")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    server, client = tmp_path_factory.mktemp("sshd"), tmp_path_factory.mktemp("client")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (client / "known_hosts").write_text(f"[127.0.0.1]:{port} {make_key(server / 'host')}")
    (server / "authorized").write_text(make_key(client / "id_ed25519"))
    (server / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {server}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {server}/authorized\nAuthenticationMethods publickey\n"
        f"KexAlgorithms curve25519-sha256\nLogLevel INFO\nSetEnv HOME={server}\n"
    )
    log = server / "log"
    log.touch()
    with subprocess.Popen([program, "-D", "-E", log, "-f", server / "config"]) as process:
        try:
            asyncio.run(until(lambda: "listening" in log.read_text(), log.read_text))
            yield port, client
        finally:
            process.terminate()


def context_of(mission, *files):
    async def sizes():
        return {file.name: len(file.data) for file in (*context.files, *context.added)}

    services = {work_folder: nullcontext, file_sizes: sizes}
    context = FakeContext(mission=mission, files=list(files), services=services)
    return context


class Shell:
    def __init__(self, home, settings):
        self.home, self.settings = home, settings

    def tool(self, **limits):
        return terminal_exec(TerminalSettings(**self.settings, **limits), self.home, os.environ)

    async def __call__(self, command, mission="7k3f", **limits):
        return await context_of(mission).run(self.tool(**limits), command=command)


@pytest.fixture
def shell(request, tmp_path):
    home = tmp_path / "100% home"
    home.mkdir(mode=0o700)
    if request.param == "bubblewrap":
        if not shutil.which("bwrap"):
            pytest.skip("needs bubblewrap: apt-get install bubblewrap")
        return Shell(home, {})
    port, client = request.getfixturevalue("sshd")
    shutil.copytree(client, home / "ssh")
    user = pwd.getpwuid(os.geteuid()).pw_name
    machine = {"host": "127.0.0.1", "port": port, "user": user, "folder": str(home / "far")}
    return Shell(home, {"backend": "ssh", "ssh": machine})


@pytest.fixture
def sleep():
    """A long sleep that no other test runs."""
    return f"sleep 600.{secrets.randbelow(10**12)}"


def running(command):
    wanted = command.replace(" ", "\0").encode() + b"\0"
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if path.read_bytes() == wanted:
                return True
    return False


@on_both
async def test_a_command_gives_its_exit_code_and_all_that_it_printed(shell):
    result = await shell("""echo "it's" '$HOME' Grüße; printf 'bad \\377' >&2; cat; exit 255""")
    assert result == {"exit_code": 255, "output": "it's $HOME Grüße\nbad \ufffd"}


@on_both
async def test_files_last_for_the_mission_and_no_other_sees_them(shell):
    await shell("mkdir a && echo kept > a/note && ln -s a/note link; false")

    assert (await shell("cat link"))["output"] == "kept\n"
    assert (await shell("ls -A", mission="../7k3f"))["output"] == "in\nout\n"


@on_both
async def test_the_threads_files_are_in_in_and_what_is_new_in_out_is_posted_once(shell):
    tool, context = shell.tool(), context_of("7k3f", File("März 1.txt", "text/plain", b"b\na\n"))

    first = await context.run(tool, command="sort in/März* > out/sorted.txt; rm in/*")
    again = await context.run(tool, command="cat in/März* out/sorted.txt")
    changed = await context.run(
        tool, command="echo c >> out/sorted.txt; mkdir out/d; ln out/sorted.txt out/d/copy.txt"
    )

    assert first["files"] == ["sorted.txt"]
    assert again == {"exit_code": 0, "output": "b\na\na\nb\n"}
    assert changed["files"] == ["d-copy.txt", "sorted-2.txt"]
    assert "files" not in await context.run(tool, command="true")
    assert [file.data for file in context.posted] == [b"a\nb\n", b"a\nb\nc\n", b"a\nb\nc\n"]


@on_both
async def test_what_is_not_posted_from_out_is_named(shell):
    odd = "ln -s ../note out/link; mkfifo out/pipe; touch out/empty; truncate -s 21M out/large"
    result = await shell(f"echo 1 > note; {odd}; echo 1 > out/fine")
    assert result["files"] == ["fine"]
    assert all(f"out/{name}" in result["note"] for name in ("link", "pipe", "empty", "large"))

    result = await shell("rm out/*; for n in $(seq 11); do echo $n > out/$n; done")
    assert "files" not in result and "more than 10 new files" in result["note"]
    assert len((await shell("rm out/11"))["files"]) == 10

    result = await shell("mv out other; ln -s other out")
    assert "files" not in result and "link" in result["note"]


@on_bubblewrap
async def test_a_file_for_which_in_has_no_room_is_named_and_never_cut(shell):
    files = [File(name, "text/plain", b"x" * 400_000) for name in ("old", "new")]
    tool, context = shell.tool(folder_mb=1), context_of("7k3f", *files)

    result = await context.run(tool, command="ls in; rm in/*; yes | head -c 900000 > fill")
    assert result["output"] == "new\n" and "old" in result["note"]
    assert "in/ is empty" in (await context.run(tool, command="rm fill"))["output"]
    assert (await context.run(tool, command="wc -c < in/new"))["output"] == "400000\n"


@on_bubblewrap
async def test_commands_at_once_lose_none_of_each_others_files(shell):
    tool, context = shell.tool(), context_of("7k3f")
    await asyncio.gather(*(context.run(tool, command=f"touch {name}") for name in "abc"))
    assert (await shell("ls"))["output"] == "a\nb\nc\nin\nout\n"


@on_both
async def test_a_command_sees_none_of_the_gateways_variables(shell, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-test-only")
    output = (await shell("env"))["output"]
    names = {line.partition("=")[0] for line in output.splitlines()}
    assert {"PATH", "HOME"} <= names <= {"PATH", "HOME", "LANG", "PWD", "SHLVL", "_"}


@on_bubblewrap
async def test_the_sandbox_has_no_network_no_home_folder_and_no_root(shell):
    (shell.home / ".env").write_text("KEY=test-only")

    assert "No such file" in (await shell(f"cat '{shell.home}/.env'"))["output"]
    assert (await shell("grep -o '[a-z0-9]*:' /proc/net/dev"))["output"].split()[0] == "lo:"
    network = (await shell("readlink /proc/self/ns/net"))["output"].strip()
    assert network.startswith("net:") and network != str(Path("/proc/self/ns/net").readlink())
    assert (await shell("test -w /usr || test -w / || test $(id -u) = 0"))["exit_code"] == 1


def test_a_home_folder_among_the_systems_programs_is_covered():
    assert "--tmpfs /usr/src/home" in " ".join(system_mounts(Path("/usr/src/home")))
    assert "/srv/home" not in system_mounts(Path("/srv/home"))


@on_both
async def test_a_command_is_stopped_at_the_time_limit(shell, sleep):
    result = await shell(sleep, timeout="0.5s")

    assert result["exit_code"] == 137
    assert "stopped after 0.5 s" in result["note"]
    await until(lambda: not running(sleep))


@on_both
async def test_stopping_the_mission_stops_the_command(shell, sleep):
    call = asyncio.create_task(shell(f"{sleep} & {sleep}", timeout="10m"))
    await until(lambda: running(sleep))

    call.cancel()

    with pytest.raises(asyncio.CancelledError):
        await call
    await until(lambda: not running(sleep))
    assert not list(shell.home.glob("work/*"))


@on_both
async def test_nothing_keeps_running_after_the_command(shell, sleep):
    assert await shell(f"{sleep} & echo done") == {"exit_code": 0, "output": "done\n"}
    await until(lambda: not running(sleep))


@on_both
async def test_a_command_is_stopped_at_the_output_limit(shell):
    result = await shell("yes", output_kb=2)
    assert result["output"] == "y\n" * 1024
    assert "2 KiB of output" in result["note"]


@on_bubblewrap
async def test_a_stopped_command_leaves_the_folder_as_it_was(shell):
    await shell("echo before > note")
    assert "as it was" in (await shell("echo after > note; yes"))["note"]
    assert (await shell("cat note"))["output"] == "before\n"


@on_both
async def test_memory_is_capped(shell):
    result = await shell("dd if=/dev/zero of=/dev/null bs=100M count=1", memory_mb=64)
    assert result["exit_code"] != 0
    assert "memory exhausted" in result["output"]


@on_bubblewrap
async def test_processes_are_capped(shell, sleep):
    result = await shell(f"for i in $(seq 20); do {sleep} & done; echo all", processes=8)
    assert "fork" in result["output"].lower()


@on_bubblewrap
async def test_a_full_work_folder_refuses_more_and_stays_usable(shell):
    fill = "for f in a b; do head -c 800000 /dev/zero > $f; done"
    assert "No space left" in (await shell(fill, folder_mb=1))["output"]
    assert await shell("rm b; wc -c a", folder_mb=1) == {"exit_code": 0, "output": "800000 a\n"}


@on_ssh
async def test_a_remote_folder_that_outgrew_its_cap_is_emptied(shell):
    fill = "for f in a b; do head -c 800000 /dev/urandom > $f; done"
    assert "was emptied" in (await shell(fill, folder_mb=1))["note"]
    assert (await shell("ls"))["output"] == "in\nout\n"


@on_both
async def test_unused_work_folders_are_deleted_and_nothing_else_is(shell):
    await shell("touch note", mission="old")
    (old,) = shell.home.glob("*/mission-old*")
    other = old.with_name("notes")
    other.mkdir()
    for path in (old, other):
        os.utime(path, (0, 0))

    await shell("true")

    assert other.exists() and not old.exists()


@on_bubblewrap
async def test_a_command_with_a_null_character_is_refused(shell):
    with pytest.raises(ToolFailed, match="no shell accepts"):
        await shell("echo \0")


async def test_without_a_sandbox_nothing_runs_on_the_host(tmp_path):
    tool = terminal_exec(TerminalSettings(), tmp_path, {"PATH": str(tmp_path)})

    assert "apt-get install bubblewrap" in tool.unavailable
    with pytest.raises(ToolFailed, match="no sandbox"):
        await tool.run(context_of("7k3f"), {"command": f"touch {tmp_path}/ran"})
    assert not (tmp_path / "ran").exists()


async def test_a_sandbox_that_cannot_start_is_a_failure_and_not_an_exit_code(tmp_path):
    (tmp_path / "bwrap").symlink_to(shutil.which("false"))
    tool = terminal_exec(TerminalSettings(), tmp_path, {"PATH": str(tmp_path)})

    with pytest.raises(ToolFailed, match=r"not run|sandbox did not work"):
        await context_of("7k3f").run(tool, command="true")


@on_ssh
@pytest.mark.parametrize("known", ["another key", "no key"])
async def test_a_machine_with_an_unknown_host_key_gets_no_command(shell, known):
    hosts = shell.home / "ssh/known_hosts"
    other = f"{hosts.read_text().split()[0]} {make_key(shell.home / 'other')}"
    hosts.write_text(other if known == "another key" else "")

    with pytest.raises(ToolFailed, match=r"not run: 127\.0\.0\.1 showed a host key"):
        await shell("true")
    assert not (shell.home / "far").exists()


@on_ssh
async def test_a_missing_or_refused_key_says_what_to_do(shell):
    (shell.home / "ssh/id_ed25519").unlink()
    assert "no SSH key" in shell.tool().unavailable

    make_key(shell.home / "ssh/id_ed25519")
    with pytest.raises(ToolFailed, match="authorized_keys"):
        await shell("true")
