import pytest

from tests.fakes.slack import FakeSlack


@pytest.fixture
async def slack():
    async with FakeSlack() as fake:
        yield fake


@pytest.fixture
async def line(slack, connect):
    connection = await connect(slack)
    yield connection
    await connection.close()
