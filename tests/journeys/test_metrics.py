"""An operator watches the gateway through /metrics and its log."""

import json
import logging

import pytest
from prometheus_client.parser import text_string_to_metric_families

from core.base.errors import BadSetting
from core.base.masking import Masker
from gateway.logs import start_logging
from tests.fakes.gateway import METRICS_TOKEN, SCRAPER
from tests.fakes.model import Held
from tests.fakes.server import until

on_slack = pytest.mark.parametrize("chat", ["slack"], indirect=True)


async def scrape(gateway):
    """Each sample under its name, followed by its labels' values in the order of their names."""
    families = text_string_to_metric_families(await gateway.metrics())
    return {
        " ".join([name.removeprefix("countersign_"), *dict(sorted(labels.items())).values()]): value
        for family in families
        for name, labels, value, *_ in family.samples
    }


@on_slack
@pytest.mark.both_databases
async def test_metrics_and_the_log_follow_a_request(chat, model, gateway):
    held = Held({"subject": "Your return", "body": "Bring the bike in."})
    model.script("writer", held)
    gateway.config |= {"limits": {"concurrency": 1}}
    gateway.config["prices"] = {"fake-model": {"input": 1000, "output": 1000}}
    gateway.env["COUNTERSIGN_METRICS_TOKEN"] = METRICS_TOKEN
    gateway.env["COUNTERSIGN_LOG_FORMAT"] = "json"
    await gateway.start()
    assert (await gateway.get("/metrics"))[0] == 401
    assert (await scrape(gateway))["model_calls_total fake-model failed"] == 0

    first = await chat.say("ben", "run reply_desk Dana wants to return her bike")
    await until(lambda: model.calls)
    second = await chat.say("cho", "run reply_desk Eli wants a refund")

    async def waiting():
        now = await scrape(gateway)
        return (now["jobs_due"], now["jobs_running"]) == (1, 1) and now

    busy = await until(waiting)
    assert busy["jobs_due_age_seconds"] > 0
    assert busy["adapter_up slack"] == busy["database_up"] == busy["leading"] == 1

    held.release()
    card = await chat.reply(first, button="Approve")
    await chat.reply(second, button="Approve")
    await scrape(gateway)
    done = await scrape(gateway)
    assert done["approvals_open"] == done["missions waiting_approval"] == 2
    assert done["model_calls_total fake-model finished"] == 2
    assert done["model_latency_seconds_bucket +Inf fake-model"] == 2
    tokens = sum(done[f"model_tokens_total {kind} fake-model"] for kind in ("input", "output"))
    assert done["model_cost_dollars_total fake-model"] == pytest.approx(tokens / 1000)
    assert done["spent_dollars month"] == pytest.approx(tokens / 1000) != 0

    await chat.tap("ana", card, "Approve")
    await chat.reply(first, "Receipt")
    lines = [json.loads(line) for line in gateway.log.splitlines()]
    mission = next(line["mission"] for line in lines if line["mission"])
    started, *later = (line["message"] for line in lines if line["mission"] == mission)
    assert started.startswith("Started reply_desk for request ")
    assert [line for line in later if "here" not in line] == [
        "Waiting for a decision.",
        "Finished.",
    ]


@on_slack
async def test_metrics_show_posts_piling_up_for_a_platform_that_is_down(chat, model, gateway):
    held = Held({"subject": "Your return", "body": "Bring the bike in."})
    model.script("writer", held)
    gateway.env["COUNTERSIGN_METRICS_TOKEN"] = METRICS_TOKEN
    await gateway.start()
    await chat.say("ben", "run reply_desk Dana wants to return her bike")
    await until(lambda: model.calls)
    await chat.stop()
    held.release()

    async def piled_up():
        now = await scrape(gateway)
        return now["approvals_open"] and not now["adapter_up slack"] and now

    down = await until(piled_up)
    assert down["outbox_pending slack"] >= 1 and down["outbox_age_seconds slack"] > 0
    for_anyone, for_a_monitor = [
        json.loads((await gateway.get("/readyz", headers=headers))[1])["problems"]
        for headers in (None, SCRAPER)
    ]
    assert for_anyone == ["Slack is down."] and for_a_monitor[0].startswith("Slack is down. ")
    await chat.start()


@on_slack
async def test_metrics_count_the_calls_from_before_the_first_web_request(chat, gateway):
    gateway.env["COUNTERSIGN_METRICS_TOKEN"] = METRICS_TOKEN
    await gateway.launch("run")
    await until(lambda: "Slack is connected" in gateway.log)

    await chat.reply(await chat.say("ben", "run reply_desk the return"), button="Approve")

    assert (await scrape(gateway))["model_calls_total fake-model finished"] == 1


async def test_a_gateway_that_nobody_has_visited_stops_when_told_to(offline_gateway):
    await offline_gateway.launch("run")
    await until(lambda: "Countersign is running" in offline_gateway.log)

    assert await offline_gateway.terminate() == 0


async def test_by_default_a_stranger_learns_only_that_the_gateway_is_up(offline_gateway):
    await offline_gateway.start()

    for headers in (None, SCRAPER, {"Authorization": "Bearer "}):
        status, page = await offline_gateway.get("/metrics", headers=headers)
        assert status == 401 and b"COUNTERSIGN_METRICS_TOKEN" in page
    assert json.loads((await offline_gateway.get("/healthz"))[1]) == {"status": "ok"}
    described = json.loads((await offline_gateway.get("/api/v1/openapi.json"))[1])
    assert (described["info"]["version"], described["servers"]) == ("1", [{"url": "/"}])
    assert "reply_desk" not in str(described)


@pytest.fixture
def log():
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    yield logging.getLogger("core.example")
    root.handlers[:], root.level = handlers, level
    logging.captureWarnings(False)


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_log_line_hides_secrets_and_cannot_be_forged(log, capsys, form):
    secret, env = 'secret"0123456789', {"COUNTERSIGN_LOG_FORMAT": form}
    start_logging(Masker([secret]), env=env)

    log.error(
        "%s", "\x1b[2J\n12:00:00 Finished.", exc_info=KeyError(secret), extra={"subject": "7k3f"}
    )

    written = capsys.readouterr().err
    [line] = [line for line in written.splitlines() if not line.startswith(" ")]
    assert "7k3f" in line and "KeyError" in written
    assert "0123456789" not in written and "\x1b" not in written


def test_an_unknown_log_format_is_refused(log):
    with pytest.raises(BadSetting, match="Use text or json"):
        start_logging(Masker([]), env={"COUNTERSIGN_LOG_FORMAT": "xml"})
