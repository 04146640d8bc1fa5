"""A stranger gets in only through an admin."""

import pytest

from core.errors import Refusal
from core.people.pairing import CODES_AN_HOUR, decide_pairing, grant_access, withdraw_access
from tests.fakes.team import at_terminal, draft, events


async def test_a_stranger_gets_a_private_code_and_an_admin_makes_them_a_member(office, model):
    await office.start()
    await office.say("eve", "run reply_desk my secret plan")
    [pairing] = office.rows("pairings")
    told, request = office.last("You do not have access"), office.last(button="Accept")
    assert (told.private_to, request.address) == ("EVE", "slack:@ANA")
    assert [post.id for post in office.shown(pairing.id)] == [request.id, told.id]
    assert (model.calls, office.rows("inbox")) == ([], [])

    for user in ("eve", "cho"):
        assert "Only an admin" in (await office.tap(user, request, "Accept")).text
    await office.tap("ana", request, "Accept")
    assert "Accepted by Ana" in office.again(request).text
    assert "accepted already" in (await office.tap("ana", request, "Decline")).text
    card = await draft(office, "eve")
    assert "approver role" in (await office.tap("eve", card, "Approve")).text

    await at_terminal(office, "ana", withdraw_access, "slack:EVE")
    await office.say("eve", "run reply_desk more")
    assert len(office.rows("missions")) == 1
    assert events(office)[:3] == ["access.requested", "access.granted", "access.withdrawn"]


async def test_with_no_admin_in_chat_the_stranger_is_given_the_terminal_command(office):
    del office.setup.config["people"]["ana"]["slack"]
    await office.start()
    await office.say("eve", "hello", to="direct")
    code = office.rows("pairings")[0].id
    assert f"countersign access accept {code}" in office.last(address="slack:DEVE").text
    assert "is a member now" in await at_terminal(office, "ana", decide_pairing, code.lower(), True)


async def test_a_code_expires_and_one_stranger_gets_only_a_few_a_day(office):
    await office.start()
    for _ in range(5):
        await office.say("eve", "hello")
        await office.say("eve", "hello again")
        await office.wait("61m")
    assert len(office.shown(private_to="EVE")) == 3
    assert "has expired" in (await office.tap("ana", office.last(button="Accept"), "Accept")).text
    assert office.rows("grants") == []

    await at_terminal(office, "ana", grant_access, "slack:EVE")
    assert not any(post.buttons for post in office.shown())


async def test_a_declined_stranger_and_a_crowd_of_them_stop_reaching_the_admins(office):
    await office.start()
    await office.say("eve", "hello")
    await office.tap("ana", office.last(button="Decline"), "Decline")
    await office.wait("2h")
    await office.say("eve", "hello")
    assert (len(office.rows("pairings")), office.rows("grants")) == (1, [])
    assert "access.declined" in events(office)

    for number in range(CODES_AN_HOUR + 3):
        await office.say(f"u{number}", "hello", settle=False)
    assert len(office.rows("pairings")) == 1 + CODES_AN_HOUR


async def test_mistakes_in_changing_access_name_the_remedy(office):
    await office.start()
    for person, act, arguments, why in [
        ("ana", decide_pairing, ("NOPE", True), "no such pairing code"),
        ("ana", grant_access, ("EVE",), "Write PLATFORM:USER"),
        ("ana", grant_access, ("slack:@eve ",), "Write PLATFORM:USER"),
        ("ana", withdraw_access, ("slack:BEN",), "rights from config.yaml"),
        ("ana", withdraw_access, ("slack:EVE",), "no access to withdraw"),
        ("cho", grant_access, ("slack:EVE",), "Only an admin"),
    ]:
        with pytest.raises(Refusal, match=why):
            await at_terminal(office, person, act, *arguments)


async def test_whoami_is_open_and_a_sign_in_link_is_private(office):
    await office.start()
    shown = office.last(root=await office.say("cho", "whoami"))
    assert "Roles: approver, member\nAccount: slack:CHO\nThis chat: slack:C1" in shown.text
    await office.say("cho", "login")
    assert [post.private_to for post in office.shown("/login/")] == ["CHO"]
