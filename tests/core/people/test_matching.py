"""Whatever is done to the settings, in any order, an account has one person, and work an owner."""

import random

import pytest

from core.contracts.settings import PersonSettings
from core.people.directory import directory_of, is_stored, store_directory
from core.people.identity import person_by_handle, remember_person
from core.people.matching import match_people
from storage.tables.people import Grant

KEYS = ("ana", "ben", "cho", "operator")
USERS = ("A", "B", "C", "D", "E")


def settings_at_random(rng):
    keys = [key for key in KEYS if rng.random() < 0.7]
    places = {user: rng.choice([*keys, None, None]) for user in USERS}
    local = rng.choice([*keys, None])
    people = {
        key: PersonSettings(slack=[u for u in USERS if places[u] == key], local=key == local)
        for key in keys
    }
    return people, frozenset(f"slack:{user}" for user in USERS if rng.random() < 0.3)


def as_stored(directory):
    return {id: vars(row) for id, row in directory.rows.items()}, directory.links


@pytest.mark.parametrize("seed", range(10))
def test_matching_settles_at_once_and_keeps_entries_apart(seed):
    rng = random.Random(seed)
    for _ in range(20):
        rows, links = [], set()
        for _ in range(10):
            people, allowed = settings_at_random(rng)
            found = match_people(people, allowed, "salt", rows, links)
            assert {row.id for row in rows} <= found.rows.keys()
            rows, links = found.rows.values(), found.links

            assert as_stored(match_people(people, allowed, "salt", rows, links)) == as_stored(found)
            assert len({found.ids[key] for key in people}) == len(people)
            assert len(dict(links)) == len(links)
            for key, entry in people.items():
                assert found.accounts[found.ids[key]] == entry.accounts


async def test_stored_work_always_belongs_to_someone_who_is_there(harness):
    await harness.start()
    rng = random.Random(1)
    with harness.ctx.db.transaction() as tx:
        for step in range(60):
            people, allowed = settings_at_random(rng)
            ctx = harness.ctx.with_settings(people=people, allowed=allowed)
            planned = as_stored(directory_of(ctx.settings, tx))
            store_directory(ctx.settings, tx)

            assert (
                is_stored(ctx.settings, tx) and as_stored(directory_of(ctx.settings, tx)) == planned
            )
            assert not any(tx.people.need(row.granted_by).joined_to for row in tx.grants.all())
            for handle in (*people, f"slack:{rng.choice(USERS)}"):
                by = remember_person(tx, person_by_handle(ctx, tx, handle)).id
                tx.grants.add(
                    Grant(account=f"x:{step}", role=handle, granted_by=by, granted_at=tx.now)
                )
