import shutil
from datetime import UTC, datetime

import pytest

from storage.database import Database
from tests.fakes.postgres import open_postgres

NOW = datetime(2027, 3, 2, 13, 5, tzinfo=UTC)


@pytest.fixture
def connect(tmp_path, empty_database, database_url):
    """Opens the same database again each time, as another process would."""
    opened = []
    path = tmp_path / "countersign.db"
    shutil.copy(empty_database, path)

    def connect(url=database_url, silence=15):
        opened.append(
            open_postgres(url, lambda: NOW, silence) if url else Database(path, lambda: NOW)
        )
        return opened[-1]

    yield connect
    for db in opened:
        db.close()


@pytest.fixture
def db(connect):
    return connect()
