"""How long tenacity waits before it calls a platform again."""

from collections.abc import Callable

from tenacity import RetryCallState

from core.contracts.chat import DeliveryError

Wait = Callable[[RetryCallState], float]


def wait_as_asked(otherwise: Wait) -> Wait:
    def wait(state: RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        return (isinstance(error, DeliveryError) and error.wait) or otherwise(state)

    return wait
