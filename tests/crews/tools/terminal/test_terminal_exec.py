"""What `terminal_exec` does the same way whichever the back end, and what one of them adds."""

import asyncio
import os
import shutil
import socket
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from core.base.files import File
from core.contracts.checks import Verdict
from core.contracts.tools import ToolFailed
from crews.tools.terminal.bubblewrap import system_mounts
from crews.tools.terminal.docker import EXPIRES
from crews.tools.terminal.settings import TerminalSettings
from crews.tools.terminal.tool import BACKENDS
from gateway.doctor.service_checks import check_sandbox
from tests.fakes.sandboxes import hosted, local
from tests.fakes.sandboxes.local import make_key
from tests.fakes.server import until

HOSTED = ("modal", "daytona", "vercel")


def on(*backends):
    return pytest.mark.parametrize("backend", backends)


async def doctor(shell, **settings):
    chosen = TerminalSettings(**shell.settings | settings)
    [finding] = await check_sandbox(chosen, shell.home, shell.env)
    return finding


@on("bubblewrap")
async def test_the_threads_files_are_in_in_and_what_is_new_in_out_is_posted_once(shell):
    tool, context = shell.tool(), shell.context(File("März 1.txt", "text/plain", b"b\na\n"))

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


@on("bubblewrap")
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


@on("bubblewrap")
async def test_a_file_for_which_in_has_no_room_is_named_and_never_cut(shell):
    files = [File(name, "text/plain", b"x" * 400_000) for name in ("old", "new")]
    tool, context = shell.tool(folder_mb=1), shell.context(*files)

    result = await context.run(tool, command="ls in; rm in/*; yes | head -c 900000 > fill")
    assert result["output"] == "new\n" and "old" in result["note"]
    assert "in/ is empty" in (await context.run(tool, command="rm fill"))["output"]
    assert (await context.run(tool, command="wc -c < in/new"))["output"] == "400000\n"


@on("bubblewrap")
async def test_commands_at_once_lose_none_of_each_others_files(shell):
    tool, context = shell.tool(), shell.context()
    await asyncio.gather(*(context.run(tool, command=f"touch {name}") for name in "abc"))
    assert (await shell("ls"))["output"] == "a\nb\nc\nin\nout\n"


def test_a_home_folder_among_the_systems_programs_is_covered():
    assert "--tmpfs /usr/src/home" in " ".join(system_mounts(Path("/usr/src/home")))
    assert "/srv/home" not in system_mounts(Path("/srv/home"))


@on("bubblewrap")
async def test_a_stopped_command_leaves_the_folder_as_it_was(shell):
    await shell("echo before > note")
    assert "as it was" in (await shell("echo after > note; yes"))["note"]
    assert (await shell("cat note"))["output"] == "before\n"


@on("bubblewrap", "ssh")
async def test_unused_work_folders_are_deleted_and_nothing_else_is(shell):
    await shell("touch note", mission="old")
    (old,) = shell.home.glob("far/mission-old" if shell.backend == "ssh" else "work/mission-old*")
    other = old.with_name("notes")
    other.mkdir()
    for path in (old, other):
        os.utime(path, (0, 0))

    await shell("true")

    assert other.exists() and not old.exists()


@on("bubblewrap")
async def test_a_command_with_a_null_character_is_refused(shell):
    with pytest.raises(ToolFailed, match="no shell accepts"):
        await shell("echo \0")


@on("ssh")
@pytest.mark.parametrize("known", ["another key", "no key"])
async def test_a_machine_with_an_unknown_host_key_gets_no_command(shell, known):
    hosts = shell.home / "ssh/known_hosts"
    other = f"{hosts.read_text().split()[0]} {make_key(shell.home / 'other')}"
    hosts.write_text(other if known == "another key" else "")

    with pytest.raises(ToolFailed, match=r"not run: 127\.0\.0\.1 showed a host key"):
        await shell("true")
    assert not (shell.home / "far").exists()


@on("ssh")
async def test_a_missing_or_refused_key_says_what_to_do(shell):
    (shell.home / "ssh/id_ed25519").unlink()
    assert "no SSH key" in shell.tool().unavailable

    make_key(shell.home / "ssh/id_ed25519")
    with pytest.raises(ToolFailed, match="authorized_keys"):
        await shell("true")


@on("ssh")
async def test_a_folder_that_an_earlier_release_kept_on_the_machine_is_taken_over(shell):
    (shell.home / "far/mission-7k3f").mkdir(parents=True)
    (shell.home / "far/mission-7k3f/note").write_text("kept")

    await shell("true")

    assert await shell("cat note") == {"exit_code": 0, "output": "kept"}
    await until(lambda: not list(shell.home.glob("far/*/*")))


@on("bubblewrap")
async def test_without_a_sandbox_nothing_runs_on_the_host(shell, tmp_path):
    shell.env["PATH"] = str(tmp_path)

    assert "apt-get install bubblewrap" in shell.tool().unavailable
    with pytest.raises(ToolFailed, match="no sandbox"):
        await shell.tool().run(shell.context(), {"command": f"touch {tmp_path}/ran"})
    assert not (tmp_path / "ran").exists()


@on("bubblewrap")
async def test_a_sandbox_that_cannot_start_is_a_failure_and_not_an_exit_code(shell, tmp_path):
    (tmp_path / "bwrap").symlink_to(shutil.which("false"))
    shell.env["PATH"] = str(tmp_path)

    with pytest.raises(ToolFailed, match=r"not run|sandbox did not work"):
        await shell("true")


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"backend": "docker"}, "needs an `image`"),
        ({"backend": "apptainer"}, "needs an `image`"),
        ({"image": "debian"}, "set `backend: docker`"),
        ({"backend": "modal", "image": "debian\nRUN id"}, "pattern"),
    ],
)
def test_an_image_must_fit_the_back_end(settings, reason):
    with pytest.raises(ValidationError, match=reason):
        TerminalSettings(**settings)


async def test_doctor_runs_a_command_and_keeps_no_folder(shell):
    finding = await doctor(shell)

    assert finding.status == Verdict.OK and shell.backend in finding.detail
    assert not list(shell.home.glob("work/*"))


@on("docker", *HOSTED)
async def test_doctor_names_the_missing_variable_and_the_missing_extra(shell, monkeypatch):
    variable = getattr(shell.server, "key_variable", "DOCKER_HOST")
    with monkeypatch.context() as patch:
        patch.delitem(shell.env, variable)
        finding = await doctor(shell)
    assert finding.status == Verdict.FAILED and variable in finding.detail

    monkeypatch.setitem(sys.modules, BACKENDS[shell.backend].library.partition(".")[0], None)
    assert f"pip install 'countersign-gateway[{shell.backend}]'" in (await doctor(shell)).remedy


async def test_no_sandboxs_library_is_imported_until_it_is_used():
    code = "import sys, crews.tools.built_in, gateway.process, gateway.doctor.runner; "
    code += "print(*sys.modules)"
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", code, stdout=asyncio.subprocess.PIPE
    )
    loaded = {*(await process.communicate())[0].decode().split()}

    assert "crews.tools.terminal.modal" in loaded
    assert not loaded & {"aiodocker", "modal", "grpclib", "daytona", "vercel"}


@on(*HOSTED)
async def test_a_refused_key_or_image_says_what_to_check(shell):
    assert (await shell("true", image=hosted.IMAGE))["exit_code"] == 0
    assert shell.server.images == [hosted.IMAGE]
    with pytest.raises(ToolFailed, match=r"(?s)Image.*(not found|failed).*tools\.terminal\.image"):
        await shell("true", image="other")

    shell.env[shell.server.key_variable] = "wrong-test-only"
    with pytest.raises(ToolFailed, match=f"Not authorized.*{shell.server.key_variable}"):
        await shell("true")
    assert not await shell.sandboxes()


@on(*HOSTED)
async def test_a_sandbox_that_is_still_being_made_is_removed_when_its_mission_stops(shell):
    shell.server.may_create.clear()
    call = asyncio.create_task(shell("true"))
    await shell.server.creating.wait()

    call.cancel()
    await asyncio.sleep(0)
    shell.server.may_create.set()

    with pytest.raises(asyncio.CancelledError):
        await call
    assert not await shell.sandboxes()


@on(*HOSTED)
async def test_a_sandbox_that_the_service_ends_is_a_failure_and_keeps_the_folder(shell, sleep):
    await shell("echo before > note")
    call = asyncio.create_task(shell(f"echo after > note; touch /tmp/begun; {sleep}"))
    await until(lambda: list(shell.server.folder.glob("*/begun")))

    shell.server.pass_time(3600)

    with pytest.raises(ToolFailed, match="sandbox did not work"):
        await call
    assert (await shell("cat note"))["output"] == "before\n"


@on("daytona", "vercel")
async def test_a_service_that_is_down_says_what_to_check(shell):
    await shell.server.stop()
    with pytest.raises(ToolFailed, match=f"did not work.*{shell.server.key_variable}"):
        await shell("true")
    await shell.server.start()


@on("modal", "daytona")
async def test_an_address_from_the_env_file_reaches_the_sdk(shell, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("MODAL_SERVER_URL", "DAYTONA_V2_API_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")

        assert (await shell("true"))["exit_code"] == 0


@on("daytona")
async def test_the_address_that_daytona_would_ignore_is_refused(shell):
    shell.env["DAYTONA_API_URL"] = shell.env.pop("DAYTONA_V2_API_URL")
    assert "Set DAYTONA_V2_API_URL" in shell.tool().unavailable


@on("docker")
async def test_docker_names_a_missing_image_shell_or_socket(shell, tmp_path):
    with pytest.raises(ToolFailed, match="docker pull localhost/other"):
        await shell("true", image="localhost/other")
    with pytest.raises(ToolFailed, match="has a shell"):
        await shell("true", image=local.EMPTY_IMAGE)
    assert not await shell.sandboxes()

    shell.env["DOCKER_HOST"] = f"unix://{tmp_path}/none"
    with pytest.raises(ToolFailed, match="Check that DOCKER_HOST is running"):
        await shell("true")


@on("docker")
async def test_an_expired_container_of_ours_is_removed_and_no_other(shell):
    made = []
    for labels in ({EXPIRES: "1"}, {EXPIRES: "4000000000"}, {}):
        config = {"Image": local.IMAGE, "Cmd": ["true"], "Labels": labels}
        config["HostConfig"] = {"NetworkMode": "none"}
        made.append((await shell.server.ask("POST", "/containers/create", config))["Id"])

    await shell("true")

    left = {container["Id"] for container in await shell.sandboxes()} & {*made}
    for container in left:
        await shell.server.ask("DELETE", f"/containers/{container}")
    assert left == {*made[1:]}


@on("apptainer")
async def test_apptainer_names_a_missing_program_or_image(shell, tmp_path):
    assert "apptainer pull" in shell.tool(image="docker://debian").unavailable
    with pytest.raises(ToolFailed, match=r"sandbox did not work.*tools\.terminal\.image"):
        await shell("true", image=__file__)

    shell.env["PATH"] = str(tmp_path)
    assert "Install Apptainer" in shell.tool().unavailable
