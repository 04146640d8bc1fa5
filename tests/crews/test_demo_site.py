from urllib.parse import urlsplit

import pytest

from crews.demo_site import serve_demo_site


async def test_only_processes_that_share_a_database_share_its_port():
    async with serve_demo_site(shared=True) as first:
        port = urlsplit(first).port
        with pytest.raises(OSError, match="in use"):
            async with serve_demo_site(port):
                pass

        async with serve_demo_site(port, shared=True) as second:
            assert second == first
