"""A stranger gets in only through an admin."""

import pytest

from core.base.errors import Refusal
from core.commands.pairing import CODES_AN_HOUR, decide_pairing, grant_access, withdraw_access
from tests.fakes.team import at_terminal, draft, events


async def test_a_stranger_gets_a_private_code_and_an_admin_makes_them_a_member(harness, model):
    await harness.start()
    await harness.say("eve", "run reply_desk my secret plan")
    [pairing] = harness.rows("pairings")
    told, request = harness.last("You do not have access"), harness.last(button="Accept")
    assert (told.private_to, request.address) == ("EVE", "slack:@ANA")
    assert [post.id for post in harness.shown(pairing.id)] == [request.id, told.id]
    assert (model.calls, harness.rows("inbox")) == ([], [])

    for user in ("eve", "cho"):
        assert "Only an admin" in (await harness.tap(user, request, "Accept")).text
    await harness.tap("ana", request, "Accept")
    assert "Accepted by Ana" in harness.again(request).text
    assert "accepted already" in (await harness.tap("ana", request, "Decline")).text
    card = await draft(harness, "eve")
    assert "approver role" in (await harness.tap("eve", card, "Approve")).text

    await at_terminal(harness, "ana", withdraw_access, "slack:EVE")
    await harness.say("eve", "run reply_desk more")
    assert len(harness.rows("missions")) == 1
    assert events(harness)[:3] == ["access.requested", "access.granted", "access.withdrawn"]


async def test_with_no_admin_in_chat_the_stranger_is_given_the_terminal_command(harness):
    del harness.setup.config["people"]["ana"]["slack"]
    await harness.start()
    await harness.say("eve", "hello", to="direct")
    code = harness.rows("pairings")[0].id
    assert f"countersign access accept {code}" in harness.last(address="slack:DEVE").text
    assert "is a member now" in await at_terminal(
        harness, "ana", decide_pairing, code.lower(), True
    )


async def test_a_code_expires_and_one_stranger_gets_only_a_few_a_day(harness):
    await harness.start()
    for _ in range(5):
        await harness.say("eve", "hello")
        await harness.say("eve", "hello again")
        await harness.wait("61m")
    assert len(harness.shown(private_to="EVE")) == 3
    assert "has expired" in (await harness.tap("ana", harness.last(button="Accept"), "Accept")).text
    assert harness.rows("grants") == []

    await at_terminal(harness, "ana", grant_access, "slack:EVE")
    assert not any(post.buttons for post in harness.shown())


async def test_a_declined_stranger_and_a_crowd_of_them_stop_reaching_the_admins(harness):
    await harness.start()
    await harness.say("eve", "hello")
    await harness.tap("ana", harness.last(button="Decline"), "Decline")
    await harness.wait("2h")
    await harness.say("eve", "hello")
    assert (len(harness.rows("pairings")), harness.rows("grants")) == (1, [])
    assert "access.declined" in events(harness)

    for number in range(CODES_AN_HOUR + 3):
        await harness.say(f"u{number}", "hello", settle=False)
    assert len(harness.rows("pairings")) == 1 + CODES_AN_HOUR


async def test_mistakes_in_changing_access_name_the_remedy(harness):
    await harness.start()
    for person, act, arguments, why in [
        ("ana", decide_pairing, ("NOPE", True), "no such pairing code"),
        ("ana", grant_access, ("EVE",), "Write PLATFORM:USER"),
        ("ana", grant_access, ("slack:@eve ",), "Write PLATFORM:USER"),
        ("ana", withdraw_access, ("slack:BEN",), "rights from config.yaml"),
        ("ana", withdraw_access, ("slack:EVE",), "no access to withdraw"),
        ("cho", grant_access, ("slack:EVE",), "Only an admin"),
    ]:
        with pytest.raises(Refusal, match=why):
            await at_terminal(harness, person, act, *arguments)


async def test_whoami_is_open_and_a_sign_in_link_is_private(harness):
    await harness.start()
    shown = harness.last(root=await harness.say("cho", "whoami"))
    assert "Roles: approver, member\nAccount: slack:CHO\nThis chat: slack:C1" in shown.text
    await harness.say("cho", "login")
    assert [post.private_to for post in harness.shown("/login/")] == ["CHO"]
