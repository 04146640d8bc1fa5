"""What SQLite was asked, and how it goes about it."""

from contextlib import contextmanager

from storage.statements import driver_of


@contextmanager
def traced(tx):
    statements = []
    driver_of(tx.connection).set_trace_callback(statements.append)
    try:
        yield statements
    finally:
        driver_of(tx.connection).set_trace_callback(None)


def plans(tx, statements):
    execute = driver_of(tx.connection).execute
    return [step[-1] for sql in statements for step in execute(f"EXPLAIN QUERY PLAN {sql}")]
