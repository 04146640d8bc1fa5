"""What an approval sets off: named beforehand, sent once, and on the receipt."""

from datetime import UTC, datetime

import pytest

from core.errors import BadSetting
from core.missions.linking import retry_mission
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
async def receiver(office):
    async with Receiver() as fake:
        hook = {"kinds": "EMAIL_DRAFT", "webhook": f"{fake.url}/in"}
        office.setup.config |= {"network": fake.allowance, "after_approval": {"helpdesk": hook}}
        yield fake


def outcomes(office):
    return [(row["status"], row["attempts"]) for row in predicate(office)["after_approval"]]


async def test_the_signed_text_goes_once_to_the_webhook_that_the_card_named(office, receiver):
    office.now = datetime.now(UTC)
    await office.start()
    await edit(office, "ana", await draft(office), body="Keep the bike, Zoë.")
    card = office.last(button="Approve")
    assert f"sent to the webhook helpdesk, at {receiver.url}/in" in card.text
    assert receiver.deliveries == []

    await office.tap("ana", card, "Approve")
    await office.start()
    await office.tap("cho", card, "Approve")
    [delivery] = receiver.deliveries
    key = office.desk.signer.public_pem().encode()
    data = example("approvals", "verified")(delivery.headers, delivery.body, key)["data"]
    assert (data["body"], data["approved_by"]) == ("Keep the bike, Zoë.", ["Ana"])
    assert data["digest"] == predicate(office)["approvals"][0]["digest"]
    assert delivery.headers["idempotency-key"] == predicate(office)["after_approval"][0]["key"]
    assert outcomes(office) == [("SENT", 1)]
    result = office.last("Receipt").text
    assert "It was sent to the webhook helpdesk." in result and "Nothing has been" not in result


async def test_nothing_leaves_for_a_rejection_or_for_another_crew(office, receiver):
    await office.start()
    await office.tap("ana", await draft(office), "Reject")
    office.setup.config["after_approval"]["helpdesk"]["crews"] = ["life_admin"]
    await office.start()
    await office.tap("ana", await draft(office), "Approve")
    assert "Nothing has been sent" in office.last("Receipt").text
    assert receiver.deliveries == []


async def test_settings_that_change_after_the_card_send_it_nowhere_new(office, receiver):
    await office.start()
    card = await draft(office)
    office.setup.config["after_approval"]["helpdesk"]["webhook"] += "/other"
    await office.start()
    await office.tap("ana", card, "Approve")
    assert (receiver.deliveries, outcomes(office)) == ([], [("SKIPPED", 0)])
    assert "was not sent to the webhook helpdesk. The settings" in office.last("Receipt").text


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
    office, receiver, answer, status, words
):
    receiver.answers = [answer]
    await office.start()
    await office.tap("ana", await draft(office), "Approve")
    await office.wait("1d")
    question = office.last(words, button="Send again")
    assert (len(receiver.deliveries), outcomes(office)) == (1, [(status, 1)])
    assert "Only an admin or" in (await office.tap("ben", question, "Send again")).text

    await office.tap("cho", question, "Send again")
    assert "decided already" in (await office.tap("ana", question, "Send again")).text
    first, second = receiver.deliveries
    assert (first.headers["webhook-id"], first.body) == (second.headers["webhook-id"], second.body)
    assert (statuses(office), outcomes(office)) == (["COMPLETED"], [("SENT", 2)])


async def test_a_restart_while_sending_asks_and_a_later_refusal_keeps_the_doubt(office, receiver):
    receiver.answers = ["hang", 409]
    await office.start()
    await office.tap("ana", await draft(office), "Approve", settle=False)
    await until(lambda: receiver.deliveries)
    await office.start()
    await office.settle()
    first = office.last("The gateway stopped while sending it", button="Send again")
    assert len(receiver.deliveries) == 1

    await office.tap("ana", first, "Send again")
    assert "decided already" in (await office.tap("cho", first, "Send again")).text
    await office.tap("ana", office.last(button="Leave it"), "Leave it")
    assert "may have been sent" in office.last("Receipt").text
    assert (statuses(office), outcomes(office)) == (["COMPLETED"], [("UNKNOWN", 2)])


async def test_stopping_while_it_is_sent_does_not_claim_that_nothing_left(office, receiver):
    receiver.answers = ["hang"]
    await office.start()
    card = await draft(office)
    await office.tap("ana", card, "Approve", settle=False)
    await until(lambda: receiver.deliveries)
    await office.say("ana", "stop", under=card.root)
    stopped = office.last("Stopped by Ana").text
    assert "may have been sent" in stopped and "Nothing" not in stopped
    assert outcomes(office) == [("UNKNOWN", 1)]

    await at_terminal(office, "ana", retry_mission, predicate(office)["mission"])
    assert "had this approved before. It may have been sent" in newest(office, card).text


async def test_a_private_address_that_is_not_allowed_is_not_contacted(office, receiver):
    office.setup.config["network"] = {}
    await office.start()
    await office.tap("ana", await draft(office), "Approve")
    assert "network.allow" in office.last("was not sent", button="Send again").text
    assert receiver.deliveries == []


async def test_a_receiver_that_is_down_is_known_not_to_have_it(office, receiver):
    await receiver.stop()
    await office.start()
    await office.tap("ana", await draft(office), "Approve")
    question = office.last("was not sent to the webhook helpdesk. No connection")
    await receiver.start()
    await office.tap("ana", question, "Send again")
    assert (len(receiver.deliveries), statuses(office)) == (1, ["COMPLETED"])


@pytest.mark.parametrize(
    ("entry", "why"),
    [
        ({"kinds": "EXTERNAL"}, "either webhook or post_to"),
        ({"post_to": "slack:C2"}, "name the crews or the kinds"),
        ({"kinds": "TOOL_CALL", "post_to": "slack:C2"}, "cannot set anything off"),
        ({"crews": "x", "post_to": "slak:C2"}, "Did you mean slack"),
        ({"crews": "x", "webhook": "hooks.example"}, "not a web address"),
        ({"crews": "x", "webhook": "https://a:b@hooks.example"}, "user name and password"),
    ],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, entry, why):
    (tmp_path / "config.yaml").write_text(f"after_approval: {{out: {entry}}}")
    with pytest.raises(BadSetting, match=f"after_approval.out.*{why}"):
        read_config(tmp_path)


@pytest.mark.parametrize("page", ["approvals", "access", "budgets"])
def test_the_documented_settings_load(tmp_path, page):
    found = examples(page, "yaml")
    assert found
    for text in found:
        (tmp_path / "config.yaml").write_text(text)
        assert read_config(tmp_path).model_fields_set
