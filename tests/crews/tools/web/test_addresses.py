from ipaddress import ip_address

import httpx
import pytest
from pydantic import ValidationError

from crews.tools.web.addresses import may_reach, parse_allowance
from crews.tools.web.guard import Refused, web_url
from crews.tools.web.settings import NetworkSettings
from crews.tools.web.snapshot import is_under


def reaches(address, *allow, host="wiki.internal", port=80):
    return may_reach(host, ip_address(address), port, map(parse_allowance, allow))


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "127.9.9.9", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1"),
        *("169.254.169.254", "100.100.100.200", "168.63.129.16", "192.0.0.192"),
        *("224.0.0.1", "255.255.255.255", "198.18.0.1"),
        *("::", "::1", "fe80::1", "fec0::1", "fd00:ec2::254", "ff02::1", "::127.0.0.1"),
        *("::ffff:127.0.0.1", "::ffff:100.64.0.1", "64:ff9b::7f00:1", "64:ff9b:1::1"),
        *("2002:7f00:1::", "2001::1"),
    ],
)
def test_an_address_that_is_not_public_is_refused(address):
    assert not reaches(address)


@pytest.mark.parametrize(
    "address", ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]
)
def test_a_public_address_needs_no_entry(address):
    assert reaches(address)


@pytest.mark.parametrize(
    ("entry", "address", "port", "expected"),
    [
        ("127.0.0.1:8080", "127.0.0.1", 8080, True),
        ("127.0.0.1:8080", "127.0.0.1", 8081, False),
        ("127.0.0.1:8080", "127.0.0.2", 8080, False),
        ("10.0.0.0/8", "10.2.3.4", 443, True),
        ("10.0.0.0/8:80", "10.2.3.4", 443, False),
        ("10.0.0.0/8", "169.254.169.254", 80, False),
        ("[::1]:8080", "::1", 8080, True),
        ("fd00::/8", "fd00::5", 80, True),
        ("Wiki.Internal", "10.0.0.1", 80, True),
        ("internal", "10.0.0.1", 80, False),
    ],
)
def test_an_entry_admits_what_it_names_and_no_more(entry, address, port, expected):
    assert reaches(address, entry, port=port) is expected


@pytest.mark.parametrize(
    "settings",
    [
        *({"allow": [entry]} for entry in ("", "*", "http://wiki", "wiki:0", "wiki:99999", "8080")),
        {"allow": ["10.0.0.300"]},
        {"trusted": ["https://docs.shop.example"]},
        {"headers": {"api.example/v1": {"env": "KEY"}}},
        {"headers": {"https://api.example/?a=1": {"env": "KEY"}}},
        {"headers": {"https://api.example/": {"env": "Bearer abc"}}},
    ],
)
def test_a_mistaken_setting_is_refused(settings):
    with pytest.raises(ValidationError):
        NetworkSettings(**settings)


@pytest.mark.parametrize(
    "url",
    [
        *("file:///etc/hosts", "ftp://shop.example/", "javascript:1", "data:,x", "shop.example"),
        *("http://", "http://a:b@shop.example/", "http://shop.example:99999/", "http://[x/", ""),
        *("http://shop.example:0/", "http://xn--a/"),
    ],
)
def test_only_plain_http_and_https_urls_are_fetched(url):
    with pytest.raises(Refused):
        web_url(url)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://api.example/repos/acme", True),
        ("https://API.example:443/repos/acme/issues?state=open", True),
        ("https://api.example/repos/acme/files/a%2Fb", True),
        ("https://api.example/repos/acme-rival", False),
        ("https://api.example/repos/acme%2Frival", False),
        ("https://api.example/repos/acme/../rival", False),
        ("https://api.example/repos/acme/%2e%2e/rival", False),
        ("https://api.example/repos/acme/..%2Frival", False),
        ("https://api.example/repos/acme/%252e%252e/rival", False),
        ("https://api.example/repos/acme/..;/rival", False),
        ("https://api.example.rival.example/repos/acme", False),
        ("https://api.example:8443/repos/acme", False),
        ("http://api.example/repos/acme", False),
    ],
)
def test_a_prefix_matches_by_origin_and_whole_path_segments(url, expected):
    assert is_under(web_url(url), httpx.URL("https://api.example/repos/acme/")) is expected
