"""What can be wrong with a database, of either kind."""


class StorageUnavailable(Exception):
    """The database is locked, full or away. Nothing was stored; try again later."""


class UnusableDatabase(Exception):
    """The file is damaged or read-only, and waiting will not help."""


class BadDatabaseUrl(ValueError):
    """The message goes on from the name of the setting that holds the URL."""
