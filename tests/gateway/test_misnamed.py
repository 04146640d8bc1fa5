"""What was meant as a setting is read, or refused with its name."""

import pytest

from tests.fakes.command import run

STRICT = "approvals: {default: {quorum: 2}}\n"
MISNAMED = """
    config.yml Config.yaml config.yaml.txt config.txt confg.yaml settings.yaml countersign.yml
    .env.txt env .ENV crews/x.yaml.txt crews/support_reply.txt crews/x.yam Crews/x.yaml crew/x.yaml
"""
HARMLESS = """
    config.yaml.bak config.yaml~ config2.yaml config.example.yaml .env.example notes.txt env/bin
    crews/notes.txt crews/x.yaml.bak crews/.x.yaml.txt crews/old/x.yaml
"""


def save(home, name):
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_text(STRICT)


@pytest.mark.parametrize("name", MISNAMED.split())
async def test_a_misnamed_file_stops_the_start_and_fails_the_doctor(offline_gateway, name):
    offline_gateway.config = None
    save(offline_gateway.home, name)
    said = f"{name if name.startswith('crews/') else name.partition('/')[0]} is not read"

    started, checked = await run(offline_gateway, "run"), await run(offline_gateway, "doctor")

    assert started.status == 2 and said in started.err
    assert checked.status == 1 and said in checked.out


async def test_spare_copies_and_other_programs_variables_are_no_mistake(offline_gateway):
    for name in HARMLESS.split():
        save(offline_gateway.home, name)
    header = {"env": "COUNTERSIGN_SHOP_KEY", "header": "X-Key"}
    offline_gateway.config["network"] = {"headers": {"https://shop.example/": header}}
    (offline_gateway.home / ".env").write_text(
        "COUNTERSIGN_SHOP_KEY=1\nCOUNTERSIGN_CRM=1\nSHIPPING_DAYS=3\n"
    )
    (offline_gateway.home / "plugins").mkdir(exist_ok=True)
    plugin = "def register(api):\n    api.env['COUNTERSIGN_CRM']\n"
    (offline_gateway.home / "plugins" / "crm.py").write_text(plugin)
    for name in ("TOKEN", "URL", "PORT", "SERVICE_HOST", "DB_PORT_5432_TCP_ADDR"):
        offline_gateway.env[f"COUNTERSIGN_{name}"] = "1"

    ran = await run(offline_gateway, "crews", "list")

    assert ran.status == 0, ran.err


@pytest.mark.parametrize(
    ("name", "in_file", "advice"),
    [
        ("COUNTERSIGN_DATABSE_URL", False, "COUNTERSIGN_DATABASE_URL?"),
        ("COUNTERSING_MODEL", False, "COUNTERSIGN_MODEL?"),
        ("countersign_listen", True, "COUNTERSIGN_LISTEN?"),
        ("COUNTERSIGN_QUORUM", True, "Remove it"),
        ("TELEGRAM_ALLOWED_USER", True, "TELEGRAM_ALLOWED_USERS?"),
    ],
)
async def test_a_misspelt_variable_stops_the_start(offline_gateway, name, in_file, advice):
    if in_file:
        (offline_gateway.home / ".env").write_text(f"{name}=hunter2\n")
    else:
        offline_gateway.env[name] = "hunter2"

    started, checked = await run(offline_gateway, "run"), await run(offline_gateway, "doctor")

    assert started.status == 2 and name in started.err and advice in started.err
    assert checked.status == 1 and name in checked.out
    assert "hunter2" not in started.err + checked.out


async def test_a_crew_misnamed_while_the_gateway_runs_disables_the_built_in_one(harness):
    await harness.start()
    save(harness.setup.home, "crews/support_reply.yaml.txt")

    crews = harness.ctx.services.crews
    assert "support_reply" not in crews.all()
    assert "support_reply.yaml.txt" in crews.problems()["support_reply"]
