import pytest

from gateway.web.app import build_app
from tests.fakes.browser import Visitor


@pytest.fixture
def browse(office):
    """`await browse("ana")` is Ana, signed in; with no name, a stranger. Starts the office."""
    apps = []

    async def visitor(handle=None):
        if not apps:
            await office.start()
            apps.append(build_app(office.gateway))
        someone = Visitor(office, apps[0])
        return await someone.sign_in(handle) if handle else someone

    return visitor
