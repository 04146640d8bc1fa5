"""SQLite's own look at its file."""

from storage.database import Database


def first_damage(db: Database) -> str | None:
    """Reads the whole file, and holds up no writer."""
    with db.snapshot() as tx:
        report = str(tx.connection.exec_driver_sql("PRAGMA quick_check(1)").scalar())
    return None if report == "ok" else " ".join(report.split())
