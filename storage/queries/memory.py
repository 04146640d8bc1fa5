"""Which scopes hold memories."""

import sqlalchemy as sa

from storage.schema import TABLES
from storage.tables.memory import Memory
from storage.transaction import Transaction

_scope = TABLES[Memory].c.scope


def scopes_starting(tx: Transaction, prefix: str) -> list[str]:
    query = sa.select(_scope).where(_scope.startswith(prefix)).distinct().order_by(_scope)
    return list(tx.connection.execute(query).scalars())
