import pytest

from tests.fakes.gateway import GatewayProcess


@pytest.fixture
def elsewhere(tmp_path):
    """An empty home folder, as on a new machine."""
    setup = GatewayProcess(tmp_path / "elsewhere")
    setup.config = None
    return setup
