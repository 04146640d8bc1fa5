"""What an approval triggers: named beforehand, sent once, and on the receipt."""

from datetime import UTC, datetime

import pytest

from core.base.errors import BadSetting
from core.contracts.effects import SENT, UNKNOWN, Outcome
from core.effects.handler import EffectHandler
from core.effects.registry import HANDLERS
from core.missions.retry import retry_mission
from gateway.config import read_config
from tests.fakes.receiver import Receiver
from tests.fakes.server import until
from tests.fakes.team import (
    at_terminal,
    draft,
    edit,
    example,
    examples,
    newest,
    predicate,
    statuses,
)


@pytest.fixture
async def receiver(harness):
    async with Receiver() as fake:
        hook = {"kinds": "EMAIL_DRAFT", "webhook": f"{fake.url}/in"}
        harness.setup.config |= {"network": fake.allowance, "after_approval": {"helpdesk": hook}}
        yield fake


def outcomes(harness):
    return [(row["status"], row["attempts"]) for row in predicate(harness)["after_approval"]]


async def test_the_signed_text_goes_once_to_the_webhook_that_the_card_named(harness, receiver):
    harness.now = datetime.now(UTC)
    await harness.start()
    await edit(harness, "ana", await draft(harness), body="Keep the bike, Zoë.")
    card = harness.last(button="Approve")
    assert f"sent to the webhook helpdesk, at {receiver.url}/in" in card.text
    assert receiver.deliveries == []

    await harness.tap("ana", card, "Approve")
    await harness.start()
    await harness.tap("cho", card, "Approve")
    [delivery] = receiver.deliveries
    key = harness.ctx.services.signer.public_pem().encode()
    data = example("approvals", "verified")(delivery.headers, delivery.body, key)["data"]
    assert (data["body"], data["approved_by"]) == ("Keep the bike, Zoë.", ["Ana"])
    assert data["digest"] == predicate(harness)["approvals"][0]["digest"]
    assert delivery.headers["idempotency-key"] == predicate(harness)["after_approval"][0]["key"]
    assert outcomes(harness) == [("SENT", 1)]
    result = harness.last("Receipt").text
    assert "It was sent to the webhook helpdesk." in result and "Nothing has been" not in result


async def test_nothing_leaves_for_a_rejection_or_for_another_crew(harness, receiver):
    await harness.start()
    await harness.tap("ana", await draft(harness), "Reject")
    harness.setup.config["after_approval"]["helpdesk"]["crews"] = ["life_admin"]
    await harness.start()
    await harness.tap("ana", await draft(harness), "Approve")
    assert "Nothing has been sent" in harness.last("Receipt").text
    assert receiver.deliveries == []


async def test_settings_that_change_after_the_card_send_it_nowhere_new(harness, receiver):
    await harness.start()
    card = await draft(harness)
    harness.setup.config["after_approval"]["helpdesk"]["webhook"] += "/other"
    await harness.start()
    await harness.tap("ana", card, "Approve")
    assert (receiver.deliveries, outcomes(harness)) == ([], [("SKIPPED", 0)])
    assert "was not sent to the webhook helpdesk. The settings" in harness.last("Receipt").text


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        ("cut", "UNKNOWN", "may have been sent"),
        (503, "UNKNOWN", "may have been sent"),
        (403, "FAILED", "was not sent"),
        (307, "FAILED", "redirect is not followed"),
    ],
)
async def test_only_a_person_sends_it_again_and_with_the_same_key(
    harness, receiver, answer, status, words
):
    receiver.answers = [answer]
    await harness.start()
    await harness.tap("ana", await draft(harness), "Approve")
    await harness.wait("1d")
    question = harness.last(words, button="Send again")
    assert (len(receiver.deliveries), outcomes(harness)) == (1, [(status, 1)])
    assert "Only an admin or" in (await harness.tap("ben", question, "Send again")).text

    await harness.tap("cho", question, "Send again")
    assert "decided already" in (await harness.tap("ana", question, "Send again")).text
    first, second = receiver.deliveries
    assert (first.headers["webhook-id"], first.body) == (second.headers["webhook-id"], second.body)
    assert (statuses(harness), outcomes(harness)) == (["COMPLETED"], [("SENT", 2)])


async def test_a_restart_while_sending_asks_and_a_later_refusal_keeps_the_doubt(harness, receiver):
    receiver.answers = ["hang", 409]
    await harness.start()
    await harness.tap("ana", await draft(harness), "Approve", settle=False)
    await until(lambda: receiver.deliveries)
    await harness.start()
    await harness.settle()
    first = harness.last("The bot was restarted while sending it", button="Send again")
    assert len(receiver.deliveries) == 1

    await harness.tap("ana", first, "Send again")
    assert "decided already" in (await harness.tap("cho", first, "Send again")).text
    await harness.tap("ana", harness.last(button="Leave it"), "Leave it")
    assert "may have been sent" in harness.last("Receipt").text
    assert (statuses(harness), outcomes(harness)) == (["COMPLETED"], [("UNKNOWN", 2)])


async def test_stopping_while_it_is_sent_does_not_claim_that_nothing_left(harness, receiver):
    receiver.answers = ["hang"]
    await harness.start()
    card = await draft(harness)
    await harness.tap("ana", card, "Approve", settle=False)
    await until(lambda: receiver.deliveries)
    await harness.say("ana", "stop", under=card.root)
    stopped = harness.last("Stopped by Ana").text
    assert "may have been sent" in stopped and "Nothing" not in stopped
    assert outcomes(harness) == [("UNKNOWN", 1)]

    await at_terminal(harness, "ana", retry_mission, predicate(harness)["mission"])
    assert ". It may have been sent" in newest(harness, card).text.partition("approved before")[2]


async def test_a_private_address_that_is_not_allowed_is_not_contacted(harness, receiver):
    harness.setup.config["network"] = {}
    await harness.start()
    await harness.tap("ana", await draft(harness), "Approve")
    assert "network.allow" in harness.last("was not sent", button="Send again").text
    assert receiver.deliveries == []


async def test_a_receiver_that_is_down_is_known_not_to_have_it(harness, receiver):
    await receiver.stop()
    await harness.start()
    await harness.tap("ana", await draft(harness), "Approve")
    question = harness.last("was not sent to the webhook helpdesk. No connection")
    await receiver.start()
    await harness.tap("ana", question, "Send again")
    assert (len(receiver.deliveries), statuses(harness)) == (1, ["COMPLETED"])


@pytest.mark.parametrize(
    ("entry", "why"),
    [
        ({"kinds": "EXTERNAL"}, "either webhook or post_to"),
        ({"post_to": "slack:C2"}, "name the crews or the kinds"),
        ({"kinds": "TOOL_CALL", "post_to": "slack:C2"}, "cannot trigger an effect"),
        ({"crews": "x", "post_to": "slak:C2"}, "Did you mean slack"),
        ({"crews": "x", "webhook": "hooks.example"}, "not a web address"),
        ({"crews": "x", "webhook": "https://a:b@hooks.example"}, "user name and password"),
    ],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, entry, why):
    (tmp_path / "config.yaml").write_text(f"after_approval: {{out: {entry}}}")
    with pytest.raises(BadSetting, match=f"after_approval.out.*{why}"):
        read_config(tmp_path)


@pytest.mark.parametrize("page", ["approvals", "access", "limits"])
def test_the_documented_settings_load(tmp_path, page):
    found = examples(page, "yaml")
    assert found
    for text in found:
        (tmp_path / "config.yaml").write_text(text)
        assert read_config(tmp_path).model_fields_set


class Fax(EffectHandler):
    def __init__(self, *outcomes):
        self.outcomes, self.keys = list(outcomes), []

    def targets(self, ctx, tx, approval, content):
        return {"office": "+49 221 1234"}

    def words(self, effect, *, in_full):
        return f"faxed to {effect.target}"

    async def send(self, ctx, row):
        self.keys.append(row.id)
        return self.outcomes.pop(0)


async def test_a_new_kind_of_effect_is_one_class_and_one_line(harness, monkeypatch):
    fax = Fax(Outcome(UNKNOWN, "The line dropped."), Outcome(SENT))
    monkeypatch.setitem(HANDLERS, "fax", fax)
    await harness.start()
    card = await draft(harness)
    assert "This text is faxed to +49 221 1234" in card.text

    await harness.tap("ana", card, "Approve")
    question = harness.last(button="Send again")
    assert "It may have been faxed to +49 221 1234. The line dropped." in question.text
    assert len(fax.keys) == 1
    await harness.tap("ana", question, "Send again")

    assert harness.shown("It was faxed to +49 221 1234.")
    assert outcomes(harness) == [("SENT", 2)] and len(set(fax.keys)) == 1
