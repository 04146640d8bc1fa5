"""Setting up from options, with no questions."""

import asyncio
import io
from dataclasses import dataclass
from datetime import timedelta

from dotenv.parser import parse_stream

from adapters.models.settings import WORKSPACE_VARIABLE, read_endpoints
from core.base.errors import BadSetting
from core.base.wording import listing
from core.contracts.checks import Verdict
from core.contracts.mailbox import Mailbox
from gateway.doctor.runner import any_failed
from gateway.platforms import PLATFORMS
from gateway.setup import admin, mail
from gateway.setup.presets import PRESETS
from gateway.setup.state import (
    MODEL,
    MODEL_KEY,
    MODEL_URL,
    SetupState,
    print_next_steps,
    say,
    team_settings,
)


@dataclass(frozen=True, kw_only=True)
class SetupOptions:
    platforms: list[str]
    provider: str
    model: str
    model_url: str
    mail: dict[str, str]
    """The mailbox's address, imap and smtp, as far as they were given."""
    piped: str
    team: dict[str, str]
    admin: str
    code_life: timedelta | None
    check: bool


def set_up(options: SetupOptions) -> bool:
    """False if a part failed. The others are saved all the same."""
    state = SetupState()
    name, mailbox = _mailbox(options, state)
    given = _read_piped(options.piped, mailbox.variables if mailbox else [])
    platforms = _platforms(options, state, given)
    model = _model(options, state, given)
    team = team_settings(options.team)
    if options.admin:
        admin.check_account(options.admin)
    if options.code_life is not None and not (platforms or state.platforms):
        raise BadSetting("--admin-code needs a chat to send the code in. Add --platform.")
    if not (
        platforms or model or mailbox or team or options.admin or options.code_life is not None
    ):
        raise BadSetting("Nothing was named to set up. See `countersign setup --help`.")
    working = [name for name in platforms if _connect(state, name, given, options.check)]
    done = working == platforms
    if mailbox:
        say("Mail")
        values = {one: state.env_with(given).get(one, "") for one in mailbox.variables}
        done = mail.save_if_working(state, name, mailbox, values, check=options.check) and done
    if model:
        say("Model")
        done = state.save_model(model, check=options.check) and done
    state.save_team(team)
    if options.admin:
        asyncio.run(admin.admit_by_account(options.admin))
    if options.code_life is not None and (heard := working if platforms else state.platforms):
        done = admin.admit_by_code(state, heard, options.code_life) and done
    if done:
        print_next_steps(state)
    return done


def _mailbox(options: SetupOptions, state: SetupState) -> tuple[str, Mailbox | None]:
    if not options.mail:
        return "", None
    if "address" not in options.mail:
        raise BadSetting("--imap and --smtp belong to a mailbox. Add --mail ADDRESS.")
    name, settings = mail.present_settings(state, options.mail["address"])
    return name, mail.checked(settings | options.mail)


def _read_piped(text: str, of_mailbox: list[str]) -> dict[str, str]:
    given: dict[str, str] = {}
    bindings = [line for line in parse_stream(io.StringIO(text)) if line.key or line.error]
    known = [MODEL_URL, MODEL, MODEL_KEY, WORKSPACE_VARIABLE, *of_mailbox] if bindings else []
    for platform in PLATFORMS.values() if bindings else ():
        known += [*platform.TOKENS, *platform.guide().servers]
    for binding in bindings:
        # The line is not repeated, because it may be a bare token.
        if binding.key not in known or not (binding.value or "").strip():
            raise BadSetting(
                f"Standard input, entry {len(given) + 1}: write NAME=value, where NAME is "
                f"{listing(known, 'or')}."
            )
        given[str(binding.key)] = str(binding.value).strip()
    return given


def _platforms(options: SetupOptions, state: SetupState, given: dict[str, str]) -> list[str]:
    piped = [name for name, one in PLATFORMS.items() if given.keys() & set(one.TOKENS)]
    names = list(dict.fromkeys([*options.platforms, *piped]))
    env = state.env_with(given)
    for name in names:
        if name not in PLATFORMS:
            raise BadSetting(f"{name!r} is not a platform. Use {listing(PLATFORMS, 'or')}.")
        for credential in PLATFORMS[name].guide().credentials:
            if credential.variable not in env:
                steps = "\n".join(credential.steps)
                raise BadSetting(
                    f"{credential.variable} is not set. Give it in the environment, or with "
                    f"--stdin. To get it:\n{steps}"
                )
        # Building connects to nothing, and refuses a malformed token or address.
        PLATFORMS[name].build(env)
    return names


def _model(options: SetupOptions, state: SetupState, given: dict[str, str]) -> dict[str, str]:
    piped = given.keys() & {MODEL_URL, MODEL, MODEL_KEY, WORKSPACE_VARIABLE}
    if not (options.provider or options.model or options.model_url or piped):
        return {}
    preset = PRESETS.get(options.provider)
    if options.provider and not preset:
        raise BadSetting(
            f"{options.provider!r} is not a preset. Use {listing(PRESETS, 'or')}, or --model-url."
        )
    url = options.model_url or (preset.url if preset else given.get(MODEL_URL, state.model_url))
    present = state.env.get(MODEL, "") if state.model_url in ("", url) else ""
    name = options.model or given.get(MODEL) or present or (preset.model if preset else "")
    key = given.get(MODEL_KEY) or state.key_for(url)
    if not url:
        raise BadSetting("The model's server is not known. Add --provider or --model-url.")
    if not name:
        raise BadSetting("The model's name is not known. Add --model.")
    if preset and preset.key_page and url == preset.url and not key:
        raise BadSetting(
            f"{preset.title} needs a key, from {preset.key_page}. Give it as {MODEL_KEY}, in the "
            "environment or with --stdin."
        )
    values = {MODEL_URL: url, MODEL: name, MODEL_KEY: key}
    if workspace := state.env_with(given).get(WORKSPACE_VARIABLE):
        values[WORKSPACE_VARIABLE] = workspace
    read_endpoints(state.env_with(values), state.config.models)
    return values


def _connect(state: SetupState, name: str, given: dict[str, str], check: bool) -> bool:
    platform = PLATFORMS[name]
    say(platform.CAPABILITIES.title)
    credentials = platform.guide().credentials if check else ()
    results = [state.try_credential(name, credential, given) for credential in credentials]
    if any(findings[0].status == Verdict.FAILED for findings in results):
        say(f"Nothing was saved for {platform.CAPABILITIES.title}.")
        return False
    state.save_platform(name, given)
    return not any(map(any_failed, results))
