from tests.fakes.live_harness import live

__all__ = ["live"]
