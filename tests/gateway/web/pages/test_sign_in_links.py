"""An admin lets in a colleague who has no chat account, and gains no second vote by it."""

import re
from datetime import UTC, datetime

import pytest

from tests.fakes.browser import words
from tests.fakes.command import run
from tests.fakes.history import actor
from tests.fakes.team import draft, statuses


@pytest.fixture(autouse=True)
def colleagues(harness):
    for key in ("fay", "gus"):
        harness.setup.config["people"][key] = {"roles": ["member", "approver"]}


async def use(browse, text):
    visitor = await browse()
    page = await visitor.post(re.findall(r"http\S+/login/[\w-]+", text)[-1])
    visitor.csrf = re.search(r'name="csrf" value="(\w+)"', page.text)[1]
    return visitor


async def from_the_page(browse, key):
    page = await (await browse("ana")).submit("/settings/link", person=key)
    return await use(browse, words(page))


async def approve(harness, visitor):
    [revision] = harness.rows("revisions")
    path = f"/approvals/{revision.approval_id}"
    return words(await visitor.submit(path, choice="APPROVE", revision=revision.id))


def logged(harness, kind):
    with harness.ctx.db.snapshot() as tx:
        return [tx.load_json(event.blob) for event in tx.events.all(log="gateway", kind=kind)]


async def test_a_link_from_the_page_lets_a_colleague_in_and_is_logged(harness, browse):
    assert "Sign-in link" in await (await browse("ana")).read("/settings")
    fay = await from_the_page(browse, "fay")
    await draft(harness)
    await approve(harness, fay)

    assert harness.shown("Approved by Fay")
    ana, her = (actor(harness, key).person.id for key in ("ana", "fay"))
    assert logged(harness, "person.link_made") == [
        {"person": her, "name": "Fay", "by": ana, "door": "browser"}
    ]
    assert {"person": her, "link_by": ana} in logged(harness, "person.signed_in")
    assert "Sign-in link made for Fay" in await (await browse("ana")).read("/")


async def test_a_link_from_the_command_gives_a_vote_of_its_own(harness, browse):
    harness.setup.config["approvals"] = {"default": {"quorum": 2}}
    await browse()
    harness.now = datetime.now(UTC)
    ran = await run(harness.setup, "login", "--person", "Fay")
    assert "signs in as Fay" in ran.err

    await harness.tap("ana", await draft(harness), "Approve")
    await approve(harness, await use(browse, ran.out))

    assert statuses(harness) == ["COMPLETED"]
    assert [line["door"] for line in logged(harness, "person.link_made")] == ["terminal"]


async def test_links_from_the_page_meet_no_quorum_for_their_maker(harness, browse):
    harness.setup.config["approvals"] = {"default": {"quorum": 2}}
    fay, gus = [await from_the_page(browse, key) for key in ("fay", "gus")]
    card = await draft(harness)
    await approve(harness, fay)

    assert "sign-in link with you" in await approve(harness, gus)
    assert "sign-in link with you" in (await harness.tap("ana", card, "Approve")).text
    await harness.tap("cho", card, "Approve")
    assert harness.shown("Approved by Fay and Cho")


async def test_renewing_such_a_session_does_not_make_it_the_persons_own(harness, browse):
    harness.setup.config["approvals"] = {"default": {"self_approval": False}}
    fay = await from_the_page(browse, "fay")
    await harness.wait("13d")
    fay = await use(browse, await fay.chat("login"))
    await harness.wait("2d")
    await draft(harness, "ana")

    assert "sign-in link with you" in await approve(harness, fay)


async def test_someone_with_a_chat_is_told_and_ends_it_by_signing_in(harness, browse):
    harness.setup.config["approvals"] = {"default": {"self_approval": False}}
    as_cho = await from_the_page(browse, "cho")
    assert harness.last("Ana made a link that signs in").address == "slack:@CHO"

    await harness.say("cho", "login", to="direct")
    cho = await use(browse, harness.last("Sign in:").text)
    await harness.wait("1m")
    await draft(harness, "ana")

    assert (await as_cho.get("/chat")).status_code == 401
    await approve(harness, cho)
    assert statuses(harness) == ["COMPLETED"]


async def test_only_an_admin_makes_a_link_and_only_for_someone_with_a_role(harness, browse):
    assert (await (await browse("cho")).submit("/settings/link", person="fay")).status_code == 403
    for typed in ("nobody", "", "slack:STRANGER"):
        page = await (await browse("ana")).submit("/settings/link", person=typed)
        assert page.status_code == 422 and "Nobody with a role" in words(page)
    harness.setup.config["people"]["ana"]["roles"] = ["member"]
    assert "Only an admin" in (await run(harness.setup, "login", "--person", "fay")).err
    assert logged(harness, "person.link_made") == []
