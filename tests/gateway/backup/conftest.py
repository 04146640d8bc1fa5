from contextlib import closing

import pytest
from alembic import command

from gateway.databases import open_unmigrated
from storage.migrations import alembic_config, known_versions
from tests.fakes.gateway import GatewayProcess


@pytest.fixture
def elsewhere(tmp_path):
    """An empty home folder, as on a new machine."""
    setup = GatewayProcess(tmp_path / "elsewhere")
    setup.config = None
    return setup


@pytest.fixture
def outdated(request, elsewhere, database_kind):
    if database_kind == "postgresql":
        url = request.getfixturevalue("postgres").new_database(migrated=False)
        elsewhere.env["COUNTERSIGN_DATABASE_URL"] = url
    with closing(open_unmigrated(elsewhere.home, elsewhere.env)) as db, db.transaction() as tx:
        command.upgrade(alembic_config(tx.connection), known_versions()[0])
        tx.connection.exec_driver_sql("INSERT INTO facts VALUES ('motto', 'lose nothing')")
    return elsewhere
