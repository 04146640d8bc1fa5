import pytest

from gateway.web.app import build_app
from tests.fakes.browser import Visitor


@pytest.fixture
def browse(harness):
    """`await browse("ana")` is Ana, signed in; with no name, a stranger. Starts the harness."""
    apps = []

    async def visitor(handle=None):
        if not apps:
            await harness.start()
            apps.append(build_app(harness.gateway))
        someone = Visitor(harness, apps[0])
        return await someone.sign_in(handle) if handle else someone

    return visitor
