from contextlib import AsyncExitStack
from itertools import count

import pytest

from adapters.client_pool import ClientPool


@pytest.fixture
def closed():
    return []


@pytest.fixture
def pool(closed):
    async def close(client):
        closed.append(client)

    return ClientPool(count().__next__, close)


async def together(pool, many):
    async with AsyncExitStack() as stack:
        return [await stack.enter_async_context(pool.borrowed()) for _ in range(many)]


async def test_each_request_has_a_client_to_itself_and_later_ones_reuse_them(pool):
    assert await together(pool, 3) == [0, 1, 2]
    assert await together(pool, 1) == [0]
    assert await together(pool, 4) == [0, 1, 2, 3]


async def test_what_a_crowd_left_behind_is_closed(pool, closed, monkeypatch):
    await together(pool, 3)
    monkeypatch.setattr("adapters.client_pool._IDLE_SECONDS", -1)

    assert await together(pool, 1) == [0]
    assert sorted(closed) == [1, 2]


async def test_closing_reaches_a_client_that_is_in_use(pool, closed):
    await together(pool, 2)
    async with pool.borrowed():
        await pool.close()

    assert sorted(closed) == [0, 1]
    assert await together(pool, 1) == [2]


async def test_no_request_begins_once_they_are_closed(monkeypatch):
    async def close(client):
        if client == 2:
            await pool.close()

    pool = ClientPool(count().__next__, close)
    await together(pool, 3)
    monkeypatch.setattr("adapters.client_pool._IDLE_SECONDS", -1)

    with pytest.raises(ConnectionAbortedError):
        await together(pool, 1)
