"""What a call cost."""

import re
from contextlib import suppress
from decimal import Decimal

from adapters.models.settings import Price
from core.contracts.models import Usage

# Families whose weights are not published: whatever proxy serves one, its maker bills for it.
_HOSTED_ONLY = {
    "openai": r"gpt-\d|o\d|chatgpt-",
    "anthropic": r"claude-",
    "google": r"gemini-",
    "x-ai": r"grok-[3-9]",
}
_RELEASE = re.compile(r"-(?:latest|\d{8}|\d{4}-\d\d-\d\d)\Z")


def configured_cost(price: Price, usage: Usage) -> Decimal:
    fresh = usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
    read_rate = price.input if price.cache_read is None else price.cache_read
    write_rate = price.input if price.cache_write is None else price.cache_write
    return (
        fresh * price.input
        + usage.cache_read_tokens * read_rate
        + usage.cache_write_tokens * write_rate
        + usage.output_tokens * price.output
    ) / 1_000_000


def published_cost(url: str, model: str, usage: Usage) -> Decimal | None:
    maker = next((name for name, family in _HOSTED_ONLY.items() if re.match(family, model)), None)
    if maker is None and not url.startswith("https://"):
        return None
    import genai_prices

    provider = _provider(url, maker, model)
    if provider is None:
        return None
    counted = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    try:
        return genai_prices.calc_price(counted, model, provider_id=provider).total_price
    except (LookupError, ValueError):
        return None


def _provider(url: str, maker: str | None, model: str) -> str | None:
    from genai_prices.data_snapshot import get_snapshot

    with suppress(LookupError):
        return get_snapshot().find_provider(None, None, url).id
    listed = get_snapshot().find_provider(None, maker, None).models if maker else []
    # By its exact id: the library would also match a local "claude-3-opus-distill:8b".
    return maker if _RELEASE.sub("", model) in {_RELEASE.sub("", m.id) for m in listed} else None
