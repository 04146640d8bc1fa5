import pytest

from tests.fakes.discord import FakeDiscord


@pytest.fixture
async def chat():
    async with FakeDiscord() as fake:
        yield fake


@pytest.fixture
async def line(chat, connect):
    connection = await connect(chat)
    yield connection
    await connection.close()
    assert chat.refused == []


@pytest.fixture
def stop(chat, line):
    """Take the adapter down, and wait until Discord has noticed."""

    async def stop():
        await line.close()
        await chat.until(lambda: not chat.listening)

    return stop
