"""The words that each mission can be found by. The second migration adds the full-text index."""

from storage.schema import table


@table("search_entries", unique=["mission_id"])
class SearchEntry:
    id: int = 0
    mission_id: str
    terms: str
    """Each once, with spaces between. They are prepared alike for both kinds of database."""
