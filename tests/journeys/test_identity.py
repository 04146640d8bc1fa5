"""People stay who they are when config.yaml changes under the real process."""

import pytest

from tests.fakes.server import until
from tests.journeys.test_workers import on_slack, rows


@on_slack
async def test_someone_who_is_listed_and_then_renamed_stays_the_same_person(chat, gateway):
    gateway.config["approvals"] = {"default": {"self_approval": False}}
    gateway.env["SLACK_ALLOWED_USERS"] = chat.users["dev"]
    await gateway.start()
    request = await chat.say("dev", "run reply_desk Dana wants to return her bike")
    card = await chat.reply(request, button="Approve")

    for key in ("dev", "dee"):
        await gateway.kill()
        gateway.config["people"].pop("dev", None)
        gateway.config["people"][key] = {"slack": chat.users["dev"], "roles": ["approver"]}
        await gateway.start()
        tapped = await chat.tap("dev", card, "Approve")
        assert "other than you" in await chat.until(lambda tapped=tapped: tapped.toast)

    await chat.tap("ana", card, "Approve")
    await chat.reply(request, "Receipt")
    assert "1 mission" in (await gateway.cli("erase", "--person", "dee", "--yes")).out


@on_slack
@pytest.mark.on_postgresql
async def test_only_the_leaders_settings_join_people(chat, gateway, database_url):
    def joined():
        return [row.handle for row in rows(database_url, "people") if row.joined_to]

    await gateway.start()
    second, people = gateway.beside("second"), dict(gateway.config["people"])
    people["cho"] = people["cho"] | {"slack": [chat.users["cho"], people.pop("ben")["slack"]]}
    second.config = gateway.config | {"people": people}
    await second.start(ready=False)
    await until(lambda: "Another gateway has the chats" in second.log)
    assert (await second.cli("access", "list")).status == 0
    assert joined() == []

    await gateway.kill()
    await until(lambda: joined() == ["ben"])
