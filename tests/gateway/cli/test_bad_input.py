"""Bad input gets a message and an exit status, and never a traceback."""

import re
import shlex
import subprocess
import sys

import pytest

from gateway.cli.main import COMMANDS
from tests.fakes.command import run
from tests.fakes.gateway import COMMAND

CASES = [
    ("mission list", 2, "Did you mean missions?"),
    ("ask", 2, "say what you need"),
    ("ask hello --file gone.pdf", 2, "gone.pdf"),
    ("ask hello --crew nobody", 1, "no crew named nobody"),
    ("ask --resume 1a2b3c", 1, "No request 1a2b3c"),
    ("missions show 1a2b3c", 1, "no mission 1a2b3c"),
    ("missions show \x1b[2J", 1, "⟦U+001B⟧"),
    ("missions show \udcff", 2, "not UTF-8"),
    ("missions stop 1a2b3c", 1, "no mission 1a2b3c"),
    ("missions list --status done", 2, "COMPLETED"),
    ("missions list --limit 0", 2, "--limit"),
    ("approvals approve 1a2b3c", 1, "no approval 1a2b3c"),
    ("receipts export 1a2b3c --out r.zip", 1, "no mission 1a2b3c"),
    ("receipts verify gone.zip", 2, "gone.zip"),
    ("receipts verify home/config.yaml", 2, "--key"),
    ("receipts verify home/config.yaml --key home/config.yaml", 2, "not an Ed25519 public key"),
    ("tools call web_snapshot {url}", 2, "line 1, column 2"),
    ("tools call web_snapshot []", 2, "write an object"),
    ("tools call web_snapshoot {}", 1, "Did you mean web_snapshot?"),
    ("tools call web_snapshot {}", 1, "url"),
    ("""tools call document_extract '{"path": "gone.pdf"}'""", 1, "gone.pdf cannot be read"),
    ("""tools call document_extract '{"path": "a\\u0000b"}'""", 1, "cannot be read"),
    ("""tools call document_extract '{"path": "home"}'""", 1, "Is a directory"),
    ("crews check gone.yaml", 2, "gone.yaml"),
    ("crews check home/countersign.db", 1, "countersign.db"),
    ("jobs show 99999999999999999999", 1, "no job 9999"),
    ("jobs retry seven", 2, "valid integer"),
    ("access accept NOPE", 1, "no such pairing code"),
    ("access grant ana", 1, "PLATFORM:USER"),
]


@pytest.mark.parametrize(("line", "status", "says"), CASES, ids=[ascii(c[0]) for c in CASES])
@pytest.mark.on_sqlite
async def test_bad_input_is_named(offline_gateway, line, status, says):
    ran = await run(offline_gateway, *shlex.split(line))

    assert (ran.status, ran.out) == (status, "")
    assert says in ran.err


@pytest.mark.parametrize("kept", [0, 8192], ids=["not a database", "overwritten pages"])
@pytest.mark.on_sqlite
async def test_a_damaged_database_is_named_and_left_as_it_is(offline_gateway, kept):
    path = offline_gateway.home / "countersign.db"
    whole = path.read_bytes()
    path.write_bytes(damaged := whole[:kept] + b"x" * (len(whole) - kept))

    ran = await run(offline_gateway, "missions", "list")

    assert ran.status == 1
    assert "countersign.db is damaged" in ran.err
    assert path.read_bytes() == damaged


async def test_a_damaged_signing_key_stops_a_request_before_any_work(gateway, model):
    (gateway.home / "signing.key").write_text("oops")

    ran = await run(gateway, "ask", "hello")

    assert (ran.status, model.calls) == (2, [])
    assert "signing.key is not an Ed25519 private key" in ran.err


async def test_a_file_over_the_limit_is_refused_by_name(offline_gateway, tmp_path):
    offline_gateway.config["limits"] = {"file_megabytes": 1}
    (tmp_path / "big.txt").write_bytes(bytes((1 << 20) + 1))

    ran = await run(offline_gateway, "ask", "read it", "--file", "big.txt")

    assert ran.status == 1
    assert "big.txt is over 1 MB" in ran.err


async def test_every_command_explains_itself(offline_gateway):
    overview = await run(offline_gateway, "--help")
    for name in COMMANDS:
        ran = await run(offline_gateway, "help", name)
        assert ran.status == 0
        assert ran.out.startswith(f"Usage: countersign {name}")
        assert f"\n  {name} " in overview.out
    assert re.fullmatch(r"countersign \d+\.\d+.*\n", (await run(offline_gateway, "--version")).out)


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", {"typer", "pydantic", "sqlalchemy"}),
        ("receipts verify --help", {"sqlalchemy", "httpx", "rich"}),
        ("missions list", {"slack_sdk", "telegram", "discord", "playwright", "fastapi", "alembic"}),
        ("missions list", {"core.contracts.events", "core.contracts.models", "storage.runner"}),
        ("approvals list", {"crews.tools.built_in", "core.runtime.jobs", "httpx"}),
    ],
)
async def test_a_command_imports_only_what_it_uses(offline_gateway, line, unwanted):
    code = (
        "import atexit, sys; from gateway.cli.main import main; "
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main()"
    )
    command = [sys.executable, "-c", code, *line.split()]

    ran = subprocess.run(command, env=offline_gateway.env, capture_output=True, check=True)

    assert not {*unwanted, "apscheduler"} & {*ran.stderr.decode().split()}


def test_uvicorns_command_is_loaded_only_for_whoever_calls_it():
    code = (
        "import sys; from gateway.cli.unused_imports import skip_unused_imports as skip; skip(); "
        "import uvicorn; print(uvicorn.Server.__module__, 'click' in sys.modules); "
        "uvicorn.main(['--version'])"
    )

    out = subprocess.check_output([sys.executable, "-c", code], text=True)

    assert out.startswith("uvicorn.server False\nRunning uvicorn")


async def test_the_command_works_beside_other_packages_with_our_names(offline_gateway, tmp_path):
    other = tmp_path / "other"
    for name in ("adapters", "core", "crews", "gateway", "storage"):
        (other / name).mkdir(parents=True)
        (other / name / "__init__.py").write_text("raise ImportError('not ours')")
    (tmp_path / "note.txt").write_text("The frame is cracked.")
    line = ["tools", "call", "document_extract", '{"path": "note.txt"}', "--file", "note.txt"]
    env = offline_gateway.env | {"PYTHONPATH": str(other)}

    ran = subprocess.run([COMMAND, *line], env=env, cwd=tmp_path, capture_output=True, check=True)

    assert "The frame is cracked." in ran.stdout.decode()
