"""Takes what no crew ran, and no model wrote, out of the trust ledger's rates."""

from alembic import op

revision = "0008"
down_revision = "0007"

_NO_CREW = "SELECT id FROM missions WHERE crew_file IS NULL OR crew = 'tool_call'"
_KEY = "subject, name, day, audience"
_MEASURES = (
    *("missions", "completed", "failed", "cancelled", "rejected", "reviewed", "first_time"),
    *("edited", "revised", "corrections", "decisions", "decision_seconds", "cost", "unpriced"),
    *("medium_risk", "high_risk", "calls", "failed_calls", "latency_ms"),
)


def upgrade() -> None:
    theirs = f"subject = 'crew' AND mission_id IN ({_NO_CREW})"
    op.execute(
        "UPDATE outcomes SET reviewed = 0, first_time = 0, edited = 0, revised = 0 "
        f"WHERE {theirs} AND calls = 0 AND name != 'skill'"
    )
    op.execute(
        "UPDATE outcomes SET name = '', completed = 0, failed = 0, cancelled = 0, rejected = 0 "
        f"WHERE {theirs}"
    )
    op.execute("DELETE FROM tallies WHERE subject = 'crew'")
    sums = ", ".join(f"SUM({measure})" for measure in _MEASURES)
    for requester, group in (("''", _KEY), ("requester", f"{_KEY}, requester")):
        op.execute(
            f"INSERT INTO tallies ({_KEY}, requester, {', '.join(_MEASURES)}) "
            f"SELECT {_KEY}, {requester}, {sums} FROM outcomes WHERE subject = 'crew' "
            f"GROUP BY {group}"
        )
