"""Choosing the database from the environment."""

import asyncio
import re
import sys
from contextlib import closing

import pytest

from core.base.errors import BadSetting
from gateway.databases import passwords_in
from gateway.upgrade import open_database
from storage.errors import StorageUnavailable
from tests.fakes.server import until

URL = "COUNTERSIGN_DATABASE_URL"


def test_a_missing_extra_is_reported_with_its_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)

    with pytest.raises(BadSetting, match=r"pip install 'countersign-gateway\[postgres\]'"):
        open_database(tmp_path, {URL: "postgresql:///countersign"}, None, wait=False)


@pytest.mark.parametrize("url", ["postgresql://u:se%2Fcret@h/d", "postgres://h/d?password=se/cret"])
def test_the_password_in_the_url_is_a_secret(url):
    assert passwords_in({URL: url}) == {"se/cret"}


@pytest.mark.on_postgresql
async def test_a_service_waits_for_the_server_and_a_command_does_not(
    postgres, database_url, db, tmp_path, caplog
):
    def opening(wait):
        env = {URL: database_url}
        return asyncio.to_thread(open_database, tmp_path, env, db.clock, wait=wait)

    postgres.kill()
    with pytest.raises(StorageUnavailable, match="is not available"):
        await opening(wait=False)
    waiting = asyncio.create_task(opening(wait=True))
    await until(lambda: "Waiting for it" in caplog.text)
    postgres.start()

    opened = await waiting
    assert opened.shared
    opened.close()


@pytest.mark.on_postgresql
def test_the_password_may_stand_beside_the_url_in_the_env_file(database_url, db, tmp_path):
    [password] = passwords_in({URL: database_url})
    env = {URL: re.sub(r":[^:/@]+@", "@", database_url), "PGPASSWORD": password}

    with closing(open_database(tmp_path, env, db.clock, wait=False)) as opened:
        assert opened.place == db.place
