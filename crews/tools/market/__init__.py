"""Prices, simulated trades and their journal."""

from collections.abc import Mapping
from pathlib import Path

from core.contracts.tools import Tool
from crews.tools.market.journal import trade_journal
from crews.tools.market.lookup import price_series_lookup
from crews.tools.market.settings import MarketSettings
from crews.tools.market.ticket import trade_ticket


def market_tools(settings: MarketSettings, home: Path, env: Mapping[str, str]) -> list[Tool]:
    return [price_series_lookup(settings, home, env), trade_ticket(), trade_journal()]
