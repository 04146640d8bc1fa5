"""Real sshd, podman and Apptainer. The containers' image is this machine's BusyBox."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import aiohttp
import pytest

from tests.fakes.gateway import free_port
from tests.fakes.server import until

IMAGE = "localhost/busybox"
EMPTY_IMAGE = "localhost/empty"
# By default podman asks for higher limits than a container of CI may have, and prefers crun,
# which refuses hybrid cgroups.
_CONTAINERS_CONF = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
"""


def need(program, install):
    found = shutil.which(program) or shutil.which(program, path="/usr/sbin")
    return found or pytest.skip(f"needs {program}: {install}")


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


@contextmanager
def _serving(argv, ready, **options):
    with subprocess.Popen(argv, **options) as process:
        try:
            asyncio.run(until(lambda: ready() or process.poll() is not None))
            assert process.poll() is None, f"{argv[0]} ended"
            yield
        finally:
            process.terminate()


@contextmanager
def sshd(server, client):
    """Gives its port. `client` gets the key and the known hosts."""
    program, port = need("sshd", "apt-get install openssh-server"), free_port()
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    (client / "known_hosts").write_text(f"[127.0.0.1]:{port} {make_key(server / 'host')}")
    (server / "authorized").write_text(make_key(client / "id_ed25519"))
    (server / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {server}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {server}/authorized\nAuthenticationMethods publickey\n"
        f"KexAlgorithms curve25519-sha256\nLogLevel INFO\nSetEnv HOME={server}\n"
    )
    (server / ".bashrc").write_text("echo Welcome\n")
    log = server / "log"
    log.touch()
    argv = [program, "-D", "-E", log, "-f", server / "config"]
    with _serving(argv, lambda: "listening" in log.read_text()):
        yield port


@contextmanager
def _busybox():
    """pytest's folders are closed to the account nobody, and too long for a socket."""
    program = need("busybox", "apt-get install busybox-static")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        root = folder / "root"
        for inside in ("bin", "dev", "etc", "proc", "sys", "tmp", "var/tmp"):
            (root / inside).mkdir(parents=True)
        (root / "tmp").chmod(0o1777)
        shutil.copy(program, root / "bin")
        for applet in {*subprocess.check_output([program, "--list"], text=True).split()}:
            if applet != "busybox":
                (root / "bin" / applet).symlink_to("busybox")
        yield folder, root


@contextmanager
def apptainer_image():
    program = need("apptainer", "micromamba install -c conda-forge apptainer")
    with _busybox() as (folder, root):
        image = folder / "busybox.sif"
        path = f"{Path(program).resolve().parent}:{os.environ['PATH']}"
        env = {"PATH": path, "APPTAINER_CONFIGDIR": str(folder / "config")}
        subprocess.run([program, "--silent", "build", image, root], check=True, env=env)
        yield image


def holders_of(file):
    holders = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if any(str(held.readlink()) == file for held in (process / "fd").iterdir()):
                holders.append(process.name)
    return holders


class Podman:
    def __init__(self, socket):
        self.socket = str(socket)
        self.env = {"DOCKER_HOST": f"unix://{socket}"}

    async def ask(self, method, path, body=None):
        async with (
            aiohttp.ClientSession(connector=aiohttp.UnixConnector(self.socket)) as session,
            session.request(method, f"http://podman/v1.41{path}", json=body) as response,
        ):
            response.raise_for_status()
            return await response.json(content_type=None)

    async def sandboxes(self):
        await asyncio.sleep(0.05)
        return await self.ask("GET", "/containers/json?all=true")


@contextmanager
def podman():
    """It has a store of its own, so it knows no other containers."""
    program = need("podman", "apt-get install podman runc")
    with _busybox() as (folder, root):
        (folder / "containers.conf").write_text(_CONTAINERS_CONF)
        env = os.environ | {"CONTAINERS_CONF": str(folder / "containers.conf")}
        command = [program, "--storage-driver=vfs", f"--root={folder}/store"]
        command += [f"--runroot={folder}/run", f"--tmpdir={folder}/tmp"]

        def run(*arguments):
            subprocess.run([*command, *arguments], check=True, env=env, capture_output=True)

        for image, files in ((IMAGE, root), (EMPTY_IMAGE, root / "var")):
            archive = shutil.make_archive(folder / files.name, "tar", files)
            run("import", "--change", "ENV IMAGE_TOKEN=test-only", archive, image)
        socket = folder / "docker.sock"
        service = [*command, "system", "service", "--time=0", f"unix://{socket}"]
        with _serving(service, socket.exists, env=env, cwd=folder):
            try:
                yield Podman(socket)
            finally:
                run("rm", "--all", "--force", "--time=0")
