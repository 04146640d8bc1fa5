"""Runs every check that can be run. A failure skips only the checks that depend on it."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from core.base.errors import BadSetting
from core.base.masking import Masker
from core.contracts.checks import Finding, Verdict, explained
from gateway.config import Config, read_config
from gateway.doctor import config_checks, storage_checks
from gateway.doctor.service_checks import check_browser, check_models, check_platform, check_sandbox
from gateway.environment import home_folder, read_environment
from gateway.platforms import PLATFORMS
from gateway.wiring import assemble, closing, masker_for
from storage.errors import StorageUnavailable, UnusableDatabase


async def run_checks() -> list[Finding]:
    try:
        home = home_folder()
    except BadSetting as error:
        return [explained("home", error)]
    findings = list(storage_checks.check_home(home))
    if findings[0].status == Verdict.FAILED:
        return findings
    config: Config | None = None
    try:
        config = read_config(home)
        findings.append(_file_is_ok("config", home / "config.yaml"))
    except BadSetting as error:
        findings.append(_config_errors("config", error))
    try:
        env, secrets = read_environment(home)
    except BadSetting as error:
        # Going on without it would send a token to a server that .env may have replaced.
        skipped = Finding("rest", Verdict.SKIPPED, "The other checks need .env.")
        return masked([*findings, explained("env", error), skipped], Masker([]))
    findings.append(_file_is_ok("env", home / ".env"))
    findings += await _check_parts(home, env, config)
    return masked(findings, masker_for(env, secrets, config or Config()))


def masked(findings: list[Finding], masker: Masker) -> list[Finding]:
    return [
        replace(finding, detail=masker.mask(finding.detail), remedy=masker.mask(finding.remedy))
        for finding in findings
    ]


def _file_is_ok(id: str, path: Path) -> Finding:
    state = "is in order" if path.exists() else "is not there, so the defaults apply"
    return Finding(id, Verdict.OK, f"{path.name} {state}.")


def _config_errors(id: str, error: BadSetting) -> Finding:
    if "\n" not in str(error):
        return explained(id, error)
    return Finding(id, Verdict.FAILED, str(error), "Correct these, and check again.")


async def _check_parts(home: Path, env: Mapping[str, str], config: Config | None) -> list[Finding]:
    database, may_open = await asyncio.to_thread(storage_checks.check_database, home, env)
    checks = [
        *(check_platform(name, env) for name in PLATFORMS),
        check_models(env, (config or Config()).models),
        check_browser(env),
    ]
    if config:
        checks.append(check_sandbox(config.tools.terminal, home, env))
        checks.append(config_checks.check_extensions(home, env, config))
    findings = [database, storage_checks.check_key(home)]
    findings += [finding for found in await asyncio.gather(*checks) for finding in found]
    if not config:
        rest = "The sandbox, crews, tools, skills and policies need config.yaml."
        return [*findings, Finding("rest", Verdict.SKIPPED, rest)]
    if not may_open:
        return [*findings, Finding("policies", Verdict.SKIPPED, "They need the database.")]
    later = await _check_with_database(findings)
    return list({finding.id: finding for finding in [*findings, *later]}.values())


async def _check_with_database(earlier: list[Finding]) -> list[Finding]:
    try:
        gateway = assemble()
    except (BadSetting, StorageUnavailable, UnusableDatabase) as error:
        finding = explained("settings", error)
        skipped = Finding("policies", Verdict.SKIPPED, "They need settings that are in order.")
        is_news = all(finding.detail != other.detail for other in earlier)
        return [finding, skipped] if is_news else [skipped]
    ctx = gateway.ctx
    async with closing(gateway):
        with ctx.db.snapshot() as tx:
            return [
                *filter(None, [config_checks.check_listed_key(ctx, tx)]),
                *config_checks.check_rules(ctx, tx),
                config_checks.check_process(ctx, tx, gateway),
            ]
