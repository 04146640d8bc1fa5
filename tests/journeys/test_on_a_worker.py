"""A mission does on a worker what it does on the gateway, though they share only the database."""

import asyncio
import json

import pytest

from tests.fakes.documents import pdf
from tests.fakes.gateway import METRICS_TOKEN
from tests.fakes.model import Calls, Held, Http
from tests.fakes.receiver import Receiver
from tests.fakes.server import until
from tests.fakes.site import FakeSite
from tests.journeys.test_metrics import scrape
from tests.journeys.test_workers import draft, on_slack, rows

pytestmark = [pytest.mark.on_postgresql, on_slack]

BUSY = """
name: busy
description: Keeps the gateway's only place.
steps: [{name: busy, prompt: Wait.}]
deliverable: {kind: REPORT, body: "{{ busy.text }}"}
"""
COUNCIL = """
name: council
description: Asks two models.
steps: [{name: verdict, prompt: Decide., panel: [a, b], model: judge}]
deliverable: {kind: REPORT, body: "{{ verdict.text }}"}
"""


@pytest.fixture
def start(chat, model, gateway):
    """Starts the gateway and returns a worker, which alone has room for a mission."""

    async def both():
        model.script("busy", Held(None))
        gateway.add_crew(BUSY)
        gateway.config["limits"] = {"concurrency": 1}
        await gateway.start()
        await chat.say("cho", "run busy for ever", where="other")
        await until(lambda: model.calls_to("busy"))
        worker = gateway.beside("worker")
        worker.config = gateway.config | {"limits": {"concurrency": 4}}
        await worker.start_worker()
        return worker

    return both


def story(process, mission):
    lines = map(json.loads, process.log.splitlines())
    return [line["message"] for line in lines if line["mission"] == mission]


async def test_a_draft_is_revised_with_its_contacts_hidden_and_reaches_the_webhook(
    chat, model, gateway, start
):
    model.script("writer", draft("Write to [email 1]."), draft("Do write to [email 1]."))
    model.script("writer", draft("Schreib an [email 1]."))
    model.script("triage", {"intent": "follow_up"})
    async with Receiver() as receiver:
        hook = {"kinds": "EMAIL_DRAFT", "webhook": f"{receiver.url}/in"}
        gateway.config |= {"network": receiver.allowance, "after_approval": {"helpdesk": hook}}
        gateway.config["privacy"] = {"mask_contacts": True}
        await start()

        request = await chat.say("ben", "run reply_desk Tell Eli to ask dana@example.com")
        card = await chat.reply(request, "Write to dana@example.com.", button="Approve")
        await chat.fill_in("ana", card, "Request changes", "Be warmer.")
        await chat.reply(request, "Do write to dana@example.com.", button="Approve")
        assert "Be warmer." in model.calls[-1].text
        await chat.say("ben", "and in German", under=request, mention=True)
        card = await chat.reply(request, "Schreib an dana@example.com.", button="Approve")
        await chat.tap("ana", card, "Approve")
        await chat.reply(request, "It was sent to the webhook helpdesk.")

    [delivery] = receiver.deliveries
    data = delivery.verified((await gateway.cli("receipts", "key")).out)["data"]
    assert (data["body"], data["revision"]) == ("Schreib an dana@example.com.", 3)
    assert not any("dana@" in call.text for call in model.calls)


async def test_an_agent_reads_an_attachment_and_delegates_and_its_child_waits_for_a_tap(
    chat, model, gateway, start
):
    tasks = [{"objective": "Read the returns policy"}]
    read = Calls(("document_extract", {"path": "bill.pdf"}))
    model.script("assistant", read, Calls(("delegate", {"tasks": tasks})), {"text": "It is due."})
    async with FakeSite() as site:
        made_up = site.page("/returns", "<p>Returns are free for 30 days.</p>")
        model.script("delegated", Calls(("web_snapshot", {"url": made_up})), {"text": "30 days."})
        gateway.config["network"] = {"allow": [site.address]}
        worker = await start()

        files = {"bill.pdf": pdf("Order 4471")}
        request = await chat.say("ben", "run assistant Is a refund due?", files=files)
        card = await chat.reply(request, made_up, button="Approve")
        assert "Order 4471" in model.calls_to("assistant")[1].text

        # Nothing that the first worker had in memory is left for the one that goes on.
        other = gateway.beside("other")
        other.config = worker.config
        await worker.kill()
        await other.start_worker()
        await chat.tap("ana", card, "Approve")
        assert "It is due." in (await chat.reply(request, "Receipt")).text

    assert "Returns are free for 30 days." in model.calls_to("delegated")[1].text
    assert "30 days." in model.calls_to("assistant")[2].text


async def test_a_stop_in_chat_ends_the_call_that_a_worker_waits_for(
    chat, model, start, database_url
):
    hung_up = asyncio.Event()

    async def never(call):
        try:
            await asyncio.Event().wait()
        finally:
            hung_up.set()

    model.script("assistant", Calls(("delegate", {"tasks": [{"objective": "Wait"}]})))
    model.script("delegated", never)
    await start()
    request = await chat.say("ben", "run assistant Take your time")
    await until(lambda: model.calls_to("delegated"))

    await chat.say("ben", "stop", under=request)

    await chat.reply(request, "Receipt")
    await until(hung_up.is_set)
    family = rows(database_url, "missions", crew="assistant")
    assert [mission.status for mission in family] == ["CANCELLED"] * 2


async def test_what_a_worker_spends_counts_in_the_gateways_budget_and_metrics(
    chat, model, gateway, start, database_url
):
    answers = {"model-a": Http(401, "no"), "model-b": {"text": "Nay."}, "model-c": {"text": "Aye."}}
    model.always("verdict", lambda call: answers.get(call.model, {"text": "It is split."}))
    named = {name: {"model": f"model-{name}"} for name in ("a", "b", "c", "judge")}
    named["a"]["fallbacks"] = ["c"]
    gateway.config |= {"models": {"named": named}, "budgets": {"mission": 100, "day": 1}}
    gateway.config["prices"] = {"model-judge": {"input": 0, "output": 1_000_000}}
    gateway.env |= {"COUNTERSIGN_LOG_FORMAT": "json", "COUNTERSIGN_METRICS_TOKEN": METRICS_TOKEN}
    gateway.add_crew(COUNCIL)
    worker = await start()

    result = await chat.reply(await chat.say("ben", "run council Should we?"), "Receipt")

    assert "It is split." in result.text and "model-c took over" in result.text
    judged = model.calls_to("verdict")[-1].text
    assert "Aye." in judged and "Nay." in judged
    [mission], figures = rows(database_url, "missions", crew="council"), await scrape(gateway)
    assert figures["model_calls_total model-a failed"] == 1
    assert figures["model_latency_seconds_count model-judge"] == 1
    assert figures["model_tokens_total output model-judge"] == mission.cost > 1
    assert figures["model_cost_dollars_total model-judge"] == figures["spent_dollars month"]
    assert story(gateway, mission.id) == [f"Started council for request {mission.inbox_id}."]
    await until(lambda: "Finished." in story(worker, mission.id))
    assert story(worker, mission.id)[0] == "Working on it here."
    assert story(worker, mission.id)[1].startswith("model-c takes over from model-a: ")

    request = await chat.say("ben", "run council And now?")
    paused = await chat.reply(request, "today's budget", button="Grant more")
    await chat.tap("ana", paused, "Grant more")
    await chat.reply(request, "It is split.")


async def test_a_worker_with_old_settings_and_no_tokens_follows_the_gateway(
    chat, gateway, start, database_url
):
    gateway.config["approvals"] = {"EMAIL_DRAFT": {"quorum": 2, "expires": "90m"}}
    gateway.env["COUNTERSIGN_PUBLIC_URL"] = "https://countersign.example"
    worker = await start()
    await worker.kill()
    worker.config = {}
    worker.env = {k: v for k, v in worker.env.items() if "SLACK" not in k and "PUBLIC" not in k}
    await worker.start_worker()

    request = await chat.say("ben", "run reply_desk Dana wants to return her bike")
    card = await chat.reply(request, button="Approve")
    await chat.tap("ana", card, "Approve")
    await chat.tap("cho", card, "Approve")
    result = await chat.reply(request, "Receipt")

    [approval] = rows(database_url, "approvals")
    assert (len(approval.signers), approval.policy["expires"]) == (2, 5400)
    assert result.links[-1].startswith("https://countersign.example/r/")
    assert all(post.room.startswith("slack:") for post in rows(database_url, "outbox"))
    worker.env = {k: v for k, v in worker.env.items() if "MODEL" not in k}
    refused = await worker.cli("worker")
    assert refused.status == 2 and "the worker has none" in refused.err


async def test_the_reservation_of_a_dead_workers_call_holds_up_nobody(
    chat, model, gateway, database_url
):
    gateway.config |= {"limits": {"concurrency": 1}, "budgets": {"day": 1, "mission": 100}}
    gateway.config["prices"] = {"fake-model": {"input": 0, "output": 200}}
    gateway.config["models"] = {"named": {"unpriced": {"model": "unpriced"}}}
    gateway.add_crew(BUSY + "model: unpriced\n")
    model.script("busy", busy := Held({"text": "Done."}))
    model.script("writer", Held(None))
    await gateway.start()
    await chat.say("cho", "run busy for a while")
    await until(lambda: model.calls)
    await (worker := gateway.beside("worker")).start_worker()
    first = await chat.say("ben", "run reply_desk Dana wants to return her bike")
    await until(lambda: model.calls_to("writer"))
    busy.release()
    second = await chat.say("cho", "run reply_desk Eli wants a refund")
    await until(lambda: gateway.log.count("Working on it here.") == 2)

    await worker.kill()

    for request in (first, second):
        await chat.reply(request, button="Approve")
