"""A person is their accounts. What they have stays theirs whatever the settings call them."""

import pytest

from core.approvals.cards import redraw_revision
from core.approvals.deciding import cast_vote
from core.base.errors import Refusal
from core.knowledge.memory.items import list_items
from core.people.directory import store_directory
from core.people.identity import person_by_handle
from core.people.sign_in import session_holder, sign_in, sign_in_link
from core.people.tokens import create_token, token_holder
from core.receipts.trust_ledger import last_days, overview
from core.services.lookup import token_chat
from gateway.web.app import build_app
from storage.statuses import Choice
from tests.fakes.browser import Visitor
from tests.fakes.command import printed, run
from tests.fakes.history import actor, approved
from tests.fakes.team import at_terminal, draft, events, statuses

BOTH = ["member", "approver"]


@pytest.fixture
def people(harness):
    return harness.setup.config["people"]


def allow(harness, users):
    harness.setup.env["SLACK_ALLOWED_USERS"] = users


async def live(harness, user):
    """Leave one of everything behind. Returns the secrets of a token and a session."""
    await approved(harness, by=user, to="direct")
    await harness.say(user, f"remember for me that I sign as {user} Quokka", to="direct")
    await harness.tap(user, harness.last(button="Approve"), "Approve")
    await harness.say(user, "schedule every monday at 9: run reply_desk the week", to="direct")
    await harness.tap(user, harness.last(button="Confirm"), "Confirm")
    account = f"slack:{user.upper()}"
    token = await at_terminal(harness, "ana", create_token, user, ["read", "ask"], account)

    def session(ctx, tx):
        link = sign_in_link(ctx, tx, person_by_handle(ctx, tx, account))
        return sign_in(ctx, tx, link.rpartition("/")[2])

    return token, await harness.ctx.write(session)


def belongings(harness, handle):
    ctx, who = harness.ctx, actor(harness, handle)
    with ctx.db.snapshot() as tx:
        return {
            "missions": {row.id for row in tx.missions.all(requester=who.person.id)},
            "messages": {row.id for row in tx.inbox.all(person=who.person.id)},
            "calls": {row.id for row in tx.model_calls.all(person=who.person.id)},
            "memories": {item.text for item in list_items(tx, who)},
            "schedules": {row.id for row in tx.schedules.all(owner=who.person.id)},
        }


def trusted(harness, handle):
    with harness.ctx.db.snapshot() as tx:
        scope = last_days(harness.ctx, tx)
        return overview(harness.ctx, tx, actor(harness, handle), scope).total.missions


def rename(harness, people):
    people["dee"] = people.pop("dev")


def list_them(harness, people):
    people["dee"] = {"slack": "DEV"}


def unlist(harness, people):
    del people["dev"]
    allow(harness, "DEV")


def add_account(harness, people):
    people["dee"] = people.pop("dev") | {"slack": ["NEW", "DEV"], "telegram": "7"}


def make_local(harness, people):
    people["ana"]["local"], people["dev"]["local"] = False, True
    people["dev"]["roles"] = ["member", "admin"]


def swap_keys(harness, people):
    people["dev"], people["cho"] = people["cho"], people["dev"]


@pytest.mark.parametrize(
    ("start", "change"),
    [
        *(("listed", one) for one in (rename, unlist, add_account, make_local, swap_keys)),
        ("allowed", list_them),
        ("paired", list_them),
    ],
)
async def test_a_change_of_the_settings_takes_nothing_from_a_person(harness, people, start, change):
    if start == "listed":
        people["dev"] = {"slack": "DEV"}
    elif start == "allowed":
        allow(harness, "DEV")
    await harness.start()
    if start == "paired":
        await run(harness.setup, "access", "grant", "slack:DEV")
    token, session = await live(harness, "dev")
    before, figure = belongings(harness, "slack:DEV"), trusted(harness, "slack:DEV")
    person = actor(harness, "slack:DEV").person.id
    assert all(before.values())

    change(harness, people)
    await harness.start()

    assert (belongings(harness, "slack:DEV"), trusted(harness, "slack:DEV")) == (before, figure)
    assert (await harness.ctx.read(token_holder, token)).person.id == person
    assert (await harness.ctx.read(session_holder, session)).id == person
    await harness.tap("dev", harness.last(button="Pause"), "Pause")
    assert statuses(harness, "schedules") == ["PAUSED"]
    name = actor(harness, "slack:DEV").person.handle
    assert (await run(harness.setup, "erase", "--person", name, "--yes")).status == 0
    assert all(row.erased_at for row in harness.rows("missions", id=tuple(before["missions"])))


async def test_a_renamed_requester_still_needs_someone_else(harness, people):
    harness.setup.config["approvals"] = {"default": {"self_approval": False}}
    await harness.start()
    card = await draft(harness, "cho")
    people["chloe"] = people.pop("cho")
    await harness.start()

    assert "other than you" in (await harness.tap("cho", card, "Approve")).text


async def test_a_renamed_voter_counts_once_and_still_counts(harness, people):
    harness.setup.config["approvals"] = {"default": {"quorum": 2}}
    await harness.start()
    card = await draft(harness)
    await harness.tap("cho", card, "Approve")
    people["chloe"] = people.pop("cho")
    await harness.start()

    assert "already" in (await harness.tap("cho", card, "Approve")).text
    await harness.tap("ana", card, "Approve")
    assert "Approved by Chloe and Ana" in harness.again(card).text


@pytest.mark.both_databases
async def test_two_who_are_joined_have_both_pasts_until_they_are_listed_apart(harness, people):
    people |= {"dev": {"slack": "DEV"}, "eve": {"slack": "EVE"}}
    await harness.start()
    await live(harness, "dev")
    token, session = await live(harness, "eve")
    dev, eve, figure = (
        belongings(harness, "dev"),
        belongings(harness, "eve"),
        trusted(harness, "eve"),
    )
    old = await harness.ctx.read(token_holder, token)

    people["dev"]["slack"] = ["DEV", people.pop("eve")["slack"]]
    await harness.start()

    assert belongings(harness, "dev") == {kind: dev[kind] | eve[kind] for kind in dev}
    assert trusted(harness, "dev") == 2 * figure
    holder = await harness.ctx.read(token_holder, token)
    assert (
        holder.person
        == await harness.ctx.read(session_holder, session)
        == actor(harness, "dev").person
    )
    assert token_chat(harness.ctx, holder) == token_chat(harness.ctx, old)
    assert (await printed(harness.setup, "receipts", "audit"))["problems"] == []

    people |= {"dev": {"slack": "DEV"}, "eve": {"slack": "EVE"}}
    await harness.start()

    assert (belongings(harness, "dev"), belongings(harness, "eve")) == (dev, eve)
    assert trusted(harness, "dev") == trusted(harness, "eve") == figure
    assert (await harness.ctx.read(token_holder, token)).person == old.person
    assert (await printed(harness.setup, "receipts", "audit"))["problems"] == []
    assert {"person.joined", "person.separated"} <= set(events(harness))


async def test_an_id_in_a_receipt_still_names_a_person_who_was_joined(harness, people):
    allow(harness, "DEV")
    await harness.start()
    missions = [await approved(harness, by=user) for user in ("dev", "ben")]
    signed = actor(harness, "slack:DEV").person.id
    people["ben"]["slack"] = ["BEN", "DEV"]
    await harness.start()

    [ben] = [row for row in await printed(harness.setup, "access", "list") if row["id"] == "ben"]
    assert ben["earlier_ids"] == [signed]
    await run(harness.setup, "erase", "--person", signed, "--yes")
    assert all(row.erased_at for row in harness.rows("missions", id=tuple(missions)))


async def test_a_private_note_stays_off_the_card_after_a_join(harness, people):
    allow(harness, "DEV")
    await harness.start()
    card = await draft(harness, "dev", to="direct")
    await harness.tap("dev", card, "Request changes", {"note": "Between us, quokka."})
    people["ben"]["slack"] = ["BEN", "DEV"]
    await harness.start()

    first = harness.rows("revisions", number=1)[0]
    await harness.ctx.write(redraw_revision, first)
    assert harness.shown("quokka") == []


@pytest.mark.parametrize("entry", [{"slack": "NEW"}, {"telegram": "7"}])
async def test_a_key_that_is_reused_for_another_account_inherits_nothing(harness, people, entry):
    people["dev"] = {"slack": "DEV"}
    await harness.start()
    token, session = await live(harness, "dev")
    before = belongings(harness, "dev")
    people["dev"] = entry
    await harness.start()

    assert not any(belongings(harness, "dev").values())
    assert await harness.ctx.read(token_holder, token) is None
    assert await harness.ctx.read(session_holder, session) is None
    assert belongings(harness, "slack:DEV") == before


@pytest.mark.parametrize("left", [{"dev": {"slack": "DEV", "roles": BOTH}}, {}])
async def test_an_account_that_is_handed_on_brings_no_past_and_no_second_say(harness, people, left):
    harness.setup.config["approvals"] = {"default": {"self_approval": False}}
    people["dev"] = {"slack": ["DEV", "DESK"], "roles": BOTH}
    await harness.start()
    _, session = await live(harness, "desk")
    card, before = await draft(harness, "desk"), belongings(harness, "dev")
    del people["dev"]
    people |= left | {"cho": {"slack": ["CHO", "DESK"], "roles": BOTH}}
    await harness.start()

    assert belongings(harness, "slack:DEV") == before
    assert not any(belongings(harness, "cho").values())
    assert await harness.ctx.read(session_holder, session) is None
    assert "shared an account" in (await harness.tap("desk", card, "Approve")).text
    await harness.wait("1m")
    assert await harness.tap("desk", await draft(harness), "Approve") is None


async def test_an_account_that_is_taken_out_has_no_access(harness, people):
    people["dev"] = {"slack": ["DEV", "LOST"]}
    people["eve"] = {"slack": ["EVE", "STOLEN"]}
    await harness.start()
    people["dev"]["slack"] = "DEV"
    del people["eve"]
    allow(harness, "EVE")
    await harness.start()

    for user in ("lost", "stolen"):
        root = await harness.say(user, "run reply_desk Dana asks", to="direct")
        assert "do not have access" in harness.last(root=root).text
    assert harness.rows("missions") == []


async def test_someone_who_moves_to_another_account_keeps_what_the_first_brought(harness, people):
    allow(harness, "DEV")
    await harness.start()
    await live(harness, "dev")
    before = belongings(harness, "slack:DEV")
    allow(harness, "")
    for accounts in (["BEN", "DEV"], ["BEN"]):
        people["ben"]["slack"] = accounts
        await harness.start()
        assert belongings(harness, "ben") == before


async def test_the_operators_work_goes_to_whoever_is_first_marked_local(harness, people):
    harness.setup.config["approvals"] = {"default": {"self_approval": False}}
    people["ana"]["local"] = False
    await harness.start()
    visitor = await Visitor(harness, build_app(harness.gateway)).sign_in("operator")
    await visitor.chat("run reply_desk Dana asks about the quokka")
    before, session = belongings(harness, "operator"), visitor.cookies
    assert before["missions"]

    people["ana"]["local"] = True
    await harness.start()
    visitor = Visitor(harness, build_app(harness.gateway))
    visitor.cookies = session
    assert "about the quokka" in await visitor.read("/chat")
    card = harness.last(button="Approve", address="slack:@ANA")
    assert "other than you" in (await harness.tap("ana", card, "Approve")).text

    for local in ("cho", None):
        for key, entry in people.items():
            entry["local"] = key == local
        await harness.start()
        assert belongings(harness, "ana") == before
        assert not any(belongings(harness, local or "operator").values())


@pytest.mark.parametrize(
    ("after", "same"),
    [
        ({"fay": {"slack": "FAY"}}, True),
        ({"f_lee": {"name": "Fay"}}, True),
        ({"gus": {}}, False),
    ],
)
async def test_someone_with_no_account_is_known_by_key_or_name(harness, people, after, same):
    harness.setup.config["approvals"] = {"default": {"self_approval": False}}
    people["fay"] = {"roles": BOTH}
    await harness.start()
    visitor = await Visitor(harness, build_app(harness.gateway)).sign_in("fay")
    await visitor.chat("run reply_desk Dana asks")
    [(key, entry)], [revision] = after.items(), harness.rows("revisions")
    people[key] = people.pop("fay") | entry
    await harness.start()

    assert bool(belongings(harness, key)["missions"]) == same
    with pytest.raises(Refusal, match="asked for this"):
        await at_terminal(harness, key, cast_vote, revision.id, Choice.APPROVE)


@pytest.mark.both_databases
async def test_a_command_beside_a_running_gateway_stores_no_settings(harness, people):
    allow(harness, "DEV")
    await harness.start()
    missions = {await approved(harness, by=user) for user in ("dev", "ben")}
    people["ben"]["slack"] = ["BEN", "DEV"]

    async with harness.ctx.db.holding("gateway.lock"):
        ran = await run(harness.setup, "erase", "--person", "ben", "--yes")

    assert ran.status == 1 and "Restart it" in ran.err
    assert harness.rows("reassigned_rows") == []
    await run(harness.setup, "erase", "--person", "ben", "--yes")
    assert {row.id for row in harness.rows("missions") if row.erased_at} == missions


@pytest.mark.on_postgresql
async def test_a_machine_with_older_settings_loses_nobodys_work(harness, people):
    allow(harness, "DEV")
    await harness.start()
    first = await approved(harness, by="dev")
    ben = harness.ctx.settings.people["ben"].model_validate({"slack": ["BEN", "DEV"]})
    leader = harness.ctx.with_settings(people=harness.ctx.settings.people | {"ben": ben})
    await leader.db.write(lambda tx: store_directory(leader.settings, tx))

    second = await approved(harness, by="dev")
    people["ben"]["slack"] = ["BEN", "DEV"]
    await harness.start()

    assert belongings(harness, "ben")["missions"] == {first, second}


async def test_a_crowd_of_approvers_is_called_in_turns(harness, people):
    people |= {f"p{n}": {"slack": f"U{n}", "roles": ["approver"]} for n in range(1000)}
    await harness.start()

    await draft(harness)
    assert len(harness.shown("and 982 more who may approve")) == 1
    await draft(harness, to="direct")
    first = {post.address for post in harness.shown() if post.address.startswith("slack:@")}
    assert len(first) == 20
    await harness.wait("1d")
    assert {post.address for post in harness.shown() if post.address.startswith("slack:@")} > first
