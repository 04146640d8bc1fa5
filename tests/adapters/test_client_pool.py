from contextlib import AsyncExitStack
from itertools import count

import pytest

from adapters.client_pool import ClientPool


@pytest.fixture
def closed():
    return []


@pytest.fixture
def spares(closed):
    async def close(client):
        closed.append(client)

    return ClientPool(count().__next__, close)


async def together(spares, many):
    async with AsyncExitStack() as stack:
        return [await stack.enter_async_context(spares.borrowed()) for _ in range(many)]


async def test_each_request_has_a_client_to_itself_and_later_ones_reuse_them(spares):
    assert await together(spares, 3) == [0, 1, 2]
    assert await together(spares, 1) == [0]
    assert await together(spares, 4) == [0, 1, 2, 3]


async def test_what_a_crowd_left_behind_is_closed(spares, closed, monkeypatch):
    await together(spares, 3)
    monkeypatch.setattr("adapters.client_pool._IDLE_SECONDS", -1)

    assert await together(spares, 1) == [0]
    assert sorted(closed) == [1, 2]


async def test_closing_reaches_a_client_that_is_in_use(spares, closed):
    await together(spares, 2)
    async with spares.borrowed():
        await spares.close()

    assert sorted(closed) == [0, 1]
    assert await together(spares, 1) == [2]


async def test_no_request_begins_once_they_are_closed(monkeypatch):
    async def close(client):
        if client == 2:
            await spares.close()

    spares = ClientPool(count().__next__, close)
    await together(spares, 3)
    monkeypatch.setattr("adapters.client_pool._IDLE_SECONDS", -1)

    with pytest.raises(ConnectionAbortedError):
        await together(spares, 1)
