import pytest

from core.base.urls import offered_by, on_trusted_host, stands_in

TEXT = (
    "See https://shop.example/returns, [this](https://a.example/x_(y)) and news.example/feed. "
    "Mail dana@mail.example (or https://b.example/?q=1), or localhost:3000/shop."
)


@pytest.mark.parametrize(
    "url",
    [
        "https://shop.example/returns",
        "https://shop.example/returns/",
        "https://a.example/x_(y)",
        "https://news.example/feed",
        "https://b.example/?q=1",
        "http://localhost:3000/shop",
    ],
)
def test_a_url_that_was_written_out_is_vouched_for(url):
    assert stands_in(url, [TEXT])


@pytest.mark.parametrize(
    "url",
    [
        "https://shop.example/returns?data=secret",
        "https://shop.example/ret",
        "https://shop.example",
        "http://shop.example/returns",
        "https://shop.example/returns#secret",
        "https://mail.example",
        "https://ews.example/feed",
    ],
)
def test_a_part_or_an_extension_of_a_url_is_not(url):
    assert not stands_in(url, [TEXT])


@pytest.mark.parametrize(
    ("url", "trusted"),
    [
        ("https://docs.shop.example/any?thing", True),
        ("https://DOCS.shop.example:8443/", True),
        ("https://docs.shop.example.evil.example/", False),
        ("https://secret.docs.shop.example/", False),
        ("https://docs.shop.example@evil.example/", False),
        ("https://evil.example\\@docs.shop.example/", False),
        ("https://[broken/", False),
    ],
)
def test_a_trusted_host_is_matched_exactly(url, trusted):
    assert on_trusted_host(url, ["docs.shop.example"]) is trusted


def test_a_page_offers_its_own_address_and_those_above_it():
    page = "https://shop.example/help/returns"
    result = f'{{"url": "{page}", "links": [{{"url": "https://shop.example/help"}}]}}'

    assert offered_by(page, {"url": page}, result)
    assert offered_by("https://shop.example/help", {"url": page}, result)
    assert not offered_by(page, {"query": f"see {page.upper()}"}, result)
