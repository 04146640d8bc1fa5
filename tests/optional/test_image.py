"""The container image and deploy/compose.yaml, used as docs/deploy.md says: `make real-image`.

The fakes listen on loopback, so single containers share the host's network, which needs Linux.
"""

import asyncio
import io
import json
import os
import re
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from PIL import Image
from pypdf import PdfReader

from tests.conftest import REPLY_DESK
from tests.fakes.browser import browser_page
from tests.fakes.documents import pdf
from tests.fakes.gateway import free_port
from tests.fakes.model import passes_the_checkup
from tests.fakes.server import until
from tests.fakes.site import FakeSite, needs_chromium, page_html
from tests.fakes.slack import FakeSlack

pytestmark = [
    pytest.mark.optional,
    pytest.mark.timeout(1800),
    pytest.mark.skipif(
        not (shutil.which("podman") or shutil.which("docker")),
        reason="Needs Docker or Podman: apt-get install podman",
    ),
]

ROOT = Path(__file__).parents[2]
COMPOSE_FILE = ROOT / "deploy" / "compose.yaml"
ENGINE = os.environ.get("CONTAINER_ENGINE") or ("podman" if shutil.which("podman") else "docker")
IMAGE = "countersign-test"
WITH_NAMESPACES = [
    f"--security-opt={profile}=unconfined" for profile in ("seccomp", "apparmor", "systempaths")
]
OWN_PORT_AND_IMAGES = """
services:
  gateway:
    image: {image}-gateway
    ports: !override ["127.0.0.1:{port}:8470"]
    environment:
      COUNTERSIGN_PUBLIC_URL: http://127.0.0.1:{port}
  worker:
    image: {image}-worker
"""
READING_DESK = REPLY_DESK.replace(
    "steps:", "steps:\n  - {name: invoice, tool: document_extract, with: {path: invoice.pdf}}"
)
INVOICE = pdf("Invoice 4471 was paid twice.")


async def run(*command, stdin=b"", status=0):
    """What it printed, as bytes."""
    ran = await asyncio.to_thread(subprocess.run, command, input=stdin, capture_output=True)
    assert ran.returncode == status, (ran.stdout + ran.stderr).decode(errors="replace")
    return ran.stdout


def hardened(*, cap_add=True):
    """The settings of compose.yaml, as options of `run`."""
    service = yaml.safe_load(COMPOSE_FILE.read_text())["services"]["gateway"]
    keys = ["tmpfs", "cap_drop", "security_opt", *["cap_add"] * cap_add]
    options = [f"--{key.replace('_', '-')}={value}" for key in keys for value in service[key]]
    return [f"--read-only={service['read_only']}".lower(), *options]


class Container:
    """A volume, and the gateway that runs on it."""

    def __init__(self):
        self.name = f"countersign-test-{secrets.token_hex(4)}"
        self.options = hardened()
        self._own = ["--network=host", f"--volume={self.name}:/data"]
        self._own += [f"--env=COUNTERSIGN_LISTEN=127.0.0.1:{free_port()}"]

    async def once(self, *arguments, program=None, **how):
        entry = [f"--entrypoint={program}"] if program else []
        options = [*self._own, *self.options, *entry]
        return await run(ENGINE, "run", "--rm", "-i", *options, IMAGE, *arguments, **how)

    async def write(self, path, text):
        await self.once("-D", "/dev/stdin", path, program="install", stdin=text.encode())

    async def call(self, tool, **arguments):
        out = await self.once("tools", "call", tool, json.dumps(arguments), "--out", "saved")
        return json.loads(out)

    async def saved(self, name):
        return await self.once(f"saved/{name}", program="cat")

    async def start(self):
        await run(ENGINE, "run", "-d", "--name", self.name, *self._own, *self.options, IMAGE)
        await self.until_healthy()

    async def until_healthy(self):
        """Runs the image's check itself, because Podman leaves that to systemd."""
        _, *check = (await self.inspect())["Config"]["Healthcheck"]["Test"]
        command = [ENGINE, "exec", self.name, *check]

        async def healthy():
            ran = await asyncio.to_thread(subprocess.run, command, capture_output=True)
            return ran.returncode == 0

        await until(healthy, self.log)

    async def inside(self, *command, **how):
        return await run(ENGINE, "exec", "-i", self.name, *command, **how)

    async def inspect(self):
        return json.loads(await run(ENGINE, "container", "inspect", self.name))[0]

    async def programs(self):
        """Zombies too."""
        listed = await self.inside("sh", "-c", "cat /proc/[0-9]*/comm; true")
        return sorted(listed.decode().split())

    def log(self):
        ran = subprocess.run([ENGINE, "logs", self.name], capture_output=True, text=True)
        return ran.stdout + ran.stderr

    def remove(self):
        subprocess.run([ENGINE, "rm", "--force", self.name], capture_output=True)
        subprocess.run([ENGINE, "volume", "rm", "--force", self.name], capture_output=True)


@pytest.fixture(scope="module")
def image():
    """It is kept, so that the next run finds its layers."""
    build = [ENGINE, "build", "--network=host", "-f", "deploy/Dockerfile", "-t", IMAGE, "."]
    subprocess.run(build, cwd=ROOT, env=os.environ | {"BUILDAH_FORMAT": "docker"}, check=True)


@pytest.fixture
def containers(image):
    both = Container(), Container()
    yield both
    logs = "".join(one.log() for one in both)
    print(logs)
    for one in both:
        one.remove()
    assert "Traceback" not in logs


@pytest.fixture
def container(containers):
    return containers[0]


async def test_a_card_outlasts_a_restart_a_kill_and_a_move_to_a_new_volume(containers, model):
    first, second = containers
    model.always("checkup", passes_the_checkup)
    model.always("writer", {"subject": "Double charge", "body": "Please refund one charge."})
    async with FakeSlack() as chat:
        tokens = "".join(f"{name}={value}\n" for name, value in (chat.env | model.env).items())
        await first.write(
            "config.yaml", f"people: {{ben: {{slack: {chat.users['ben']}, roles: [member]}}}}"
        )
        admin = f"slack:{chat.users['ana']}"
        await first.once("setup", "--stdin", "--admin", admin, stdin=tokens.encode())
        await first.write("crews/reply_desk.yaml", READING_DESK)
        await first.start()

        files = {"invoice.pdf": INVOICE}
        request = await chat.say("ben", "run reply_desk get our money back", files=files)
        card = await chat.reply(request, "Please refund one charge.", button="Approve")
        assert "Invoice 4471 was paid twice." in model.calls_to("writer")[0].text
        findings = (await first.inside("countersign", "doctor")).decode()
        assert re.search(r"^ok +browser", findings, re.MULTILINE), findings

        async def nothing_is_left_over():
            return await first.programs() == ["countersign", "sh", "tini"]

        await until(nothing_is_left_over)

        for verb, status in (("stop", 0), ("kill", 137)):
            await run(ENGINE, verb, first.name)
            assert int(await run(ENGINE, "wait", first.name)) == status
            await run(ENGINE, "start", first.name)
            await first.until_healthy()
        await chat.tap("ana", card, "Approve")
        result = await chat.reply(request, "Receipt")
        await chat.say("ben", "receipt", under=request)
        [bundle] = (await chat.reply(request, file=".zip", after=result)).files.values()

        await first.inside("countersign", "backup", "latest.tar.gz")
        backup = await first.inside("cat", "latest.tar.gz")
        await run(ENGINE, "stop", first.name)
        await second.once("restore", "/dev/stdin", stdin=backup)
        await second.start()

        await second.inside("tee", "/tmp/receipt.zip", stdin=bundle)
        await second.inside("countersign", "receipts", "verify", "/tmp/receipt.zip")
        await second.inside("countersign", "receipts", "audit")
        again = await chat.say("ben", "run reply_desk ask again", files=files)
        await chat.reply(again, button="Approve")
        assert chat.refused == []


async def test_chromium_draws_pages_and_reports(container):
    async with FakeSite() as site:
        script = "<script>document.querySelector('p').textContent = 'Drawn ' + 6 * 7</script>"
        url = site.serve("/", page_html(f'<p></p><img src="data:,">{script}'), "text/html")
        await container.write("config.yaml", f"network: {{allow: ['{site.address}']}}")

        assert "Drawn 42" in (await container.call("web_snapshot", url=url, render=True))["text"]
        assert "image-alt" in str(await container.call("browser_qa_audit", url=url))

    words = "Grüße Привет Ελλάδα"
    made = await container.call("report_export_draft", title="Sales", markdown=words, format="pdf")
    [page] = PdfReader(io.BytesIO(await container.saved(made["file"]))).pages
    assert words in " ".join(page.extract_text().split())


async def test_charts_have_their_letters(container):
    labels, series = ["Süd", "Север", "Νότος"], [{"name": "Amount", "values": [1, 2, 3]}]

    made = await container.call(
        "chart_create", title="Sales", kind="bar", labels=labels, series=series
    )

    assert "font" not in str(made)
    assert Image.open(io.BytesIO(await container.saved(made["file"]))).width == 1080


async def test_the_time_zone_is_the_one_that_the_container_is_given(container):
    container.options.append("--env=TZ=Asia/Kathmandu")
    code = "from datetime import datetime\ndatetime.now().astimezone().isoformat()"

    assert (await container.call("python_rpc", code=code))["result"].endswith("+05:45")


async def test_commands_run_only_once_namespaces_are_allowed(container):
    command = "echo Grüße | wc -m; test -e /data || echo hidden"
    await container.once(
        "tools", "call", "terminal_exec", json.dumps({"command": command}), status=1
    )

    container.options = [*hardened(cap_add=False), *WITH_NAMESPACES]

    assert (await container.call("terminal_exec", command=command))["output"] == "6\nhidden\n"


@pytest.fixture
async def compose(tmp_path):
    """`docker compose`, in a project of its own and on a free port."""
    if subprocess.run("docker compose ls", shell=True, capture_output=True).returncode:
        pytest.skip("Needs `docker compose` and an engine. For Podman's socket, set DOCKER_HOST.")
    port = free_port()
    (tmp_path / "env").write_text(f"POSTGRES_PASSWORD={secrets.token_hex(24)}\n")
    (tmp_path / "own.yaml").write_text(OWN_PORT_AND_IMAGES.format(port=port, image=IMAGE))
    command = ["docker", "compose", "-p", f"{IMAGE}-{port}", "--env-file", tmp_path / "env"]
    command += ["-f", COMPOSE_FILE, "-f", tmp_path / "own.yaml"]

    async def compose(words, *more, **how):
        return await run(*command, *words.split(), *more, **how)

    yield compose
    logs = (await compose("logs")).decode()
    print(logs)
    await compose("down --volumes")
    assert "Traceback" not in logs


@needs_chromium
async def test_under_compose_a_worker_finishes_what_a_killed_gateway_began(compose):
    async def missions():
        return json.loads(await compose("exec -T worker countersign missions list --json"))

    async def completed():
        return [mission["status"] for mission in await missions()] == ["COMPLETED"]

    await compose("build")
    await compose("run --rm -T gateway setup --team-name Spoke")
    await compose("up -d")
    link = await compose("exec -T gateway countersign login")
    async with browser_page() as page:
        await page.goto(link.decode().strip())
        await page.get_by_role("button", name="Sign in").click()
        await page.goto(link.decode().partition("/login/")[0] + "/chat")
        file = {"name": "invoice.pdf", "mimeType": "application/pdf", "buffer": INVOICE}
        await page.get_by_label("Attach files").set_input_files(file)
        await page.get_by_label("Message", exact=True).fill("run support_reply Dana paid twice")
        await page.keyboard.press("Enter")
        await page.get_by_role("button", name="Approve", exact=True).wait_for()

        await compose("kill gateway")
        [mission] = await missions()
        await compose("exec -T worker countersign approvals approve --anyway", mission["id"])
        await until(completed)

        await compose("up -d")
        await page.reload()
        await page.get_by_role("link", name=re.compile(r"Receipt \w{12}")).click()
        await page.get_by_text("Operator approved").first.wait_for()
        assert "invoice.pdf" in await page.locator("main").inner_text()

    findings = (await compose("exec -T gateway countersign doctor")).decode()
    assert re.search(r"^ok +browser", findings, re.MULTILINE), findings

    await compose("exec -T gateway countersign backup latest.tar.gz")
    backup = await compose("exec -T gateway cat latest.tar.gz")
    await compose("stop")
    stopped = (await compose("ps --all --format {{.ExitCode}}")).split()
    assert stopped == [b"0"] * 3
    await compose("down --volumes")

    await compose("run --rm -T gateway restore /dev/stdin", stdin=backup)
    url = "postgresql://countersign@database/countersign"
    await compose("run --rm -T gateway db copy --to", url)
    await compose("up -d")
    assert await completed()
    await compose("exec -T worker countersign receipts audit")
