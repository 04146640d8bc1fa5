from tests.fakes.live_office import live

__all__ = ["live"]
