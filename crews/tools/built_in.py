"""The tools that ship with the gateway."""

from collections.abc import Mapping
from pathlib import Path

from core.contracts.tools import Tool
from crews.demo_site import served_addresses
from crews.tools.ask_requester import ask_requester
from crews.tools.audit.tool import browser_qa_audit
from crews.tools.browser.tool import Browsers
from crews.tools.charts.tool import chart_create
from crews.tools.core_tools import delegate, mission_search, skill_read, team_state
from crews.tools.deadlines import deadline_create
from crews.tools.documents.tool import document_extract
from crews.tools.knowledge import knowledge_search
from crews.tools.market.journal import trade_journal
from crews.tools.market.lookup import price_series_lookup
from crews.tools.market.settings import MarketSettings
from crews.tools.market.ticket import trade_ticket
from crews.tools.providers.generation import image_generate, text_to_speech
from crews.tools.providers.vision import vision_analyze
from crews.tools.python_rpc import python_rpc
from crews.tools.report_export import report_export_draft
from crews.tools.settings import ToolsSettings
from crews.tools.tables.tool import spreadsheet_create, table_query
from crews.tools.terminal.tool import terminal_exec
from crews.tools.web.chromium import Chromium
from crews.tools.web.guard import Guard
from crews.tools.web.search import web_search
from crews.tools.web.settings import NetworkSettings
from crews.tools.web.snapshot import PrivateSources, web_snapshot


class BuiltIn:
    def __init__(
        self,
        home: Path,
        env: Mapping[str, str],
        tools: ToolsSettings,
        network: NetworkSettings,
        market: MarketSettings,
    ) -> None:
        self._browsers = Browsers(tools.browser, Guard(network.allow, served_addresses), env)
        built_in = [
            *web_tools(network, env),
            *self._browsers.tools(),
            vision_analyze(env),
            image_generate(env),
            text_to_speech(env),
            terminal_exec(tools.terminal, home, env),
            python_rpc(),
            document_extract(),
            table_query(),
            spreadsheet_create(),
            chart_create(),
            price_series_lookup(market, home, env),
            trade_ticket(),
            trade_journal(),
            knowledge_search(home / "knowledge"),
            deadline_create(),
            team_state(),
            mission_search(),
            skill_read(),
            delegate(),
            ask_requester(),
        ]
        self.tools = {tool.name: tool for tool in built_in}

    async def close(self) -> None:
        await self._browsers.close()


def web_tools(network: NetworkSettings, env: Mapping[str, str]) -> list[Tool]:
    guard = Guard(network.allow, served_addresses)
    chromium = Chromium(env)
    return [
        web_snapshot(guard, PrivateSources(network.headers, env), chromium),
        web_search(env),
        browser_qa_audit(guard, chromium),
        report_export_draft(chromium),
    ]
