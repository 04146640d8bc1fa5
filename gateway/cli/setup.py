"""countersign setup, doctor, slack-manifest and demo: getting a home folder to work."""

import asyncio
import logging
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.base.errors import BadSetting
from gateway.cli.common import AsJson, duration_option, run_with_gateway
from gateway.cli.errors import FAILED
from gateway.console import print_json, read_input, tell
from gateway.setup.presets import PRESETS

if TYPE_CHECKING:
    from core.people.identity import Actor
    from gateway.wiring import Gateway


def setup(
    platform: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Check and save this platform's tokens. Can be repeated."
        ),
    ] = None,
    provider: Annotated[
        str, typer.Option(metavar="NAME", help=f"The model's preset: {', '.join(PRESETS)}.")
    ] = "",
    model: Annotated[
        str, typer.Option(metavar="NAME", help="The model, as its provider spells it.")
    ] = "",
    model_url: Annotated[
        str, typer.Option(metavar="URL", help="Any other OpenAI-compatible server.")
    ] = "",
    mail: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Check and save this mailbox, with its password.")
    ] = "",
    imap: Annotated[str, typer.Option(metavar="URL", help="The mailbox's IMAP server.")] = "",
    smtp: Annotated[str, typer.Option(metavar="URL", help="The mailbox's SMTP server.")] = "",
    stdin: Annotated[
        bool,
        typer.Option("--stdin", help="Read tokens and the key from standard input, as NAME=value."),
    ] = False,
    admin: Annotated[
        str, typer.Option(metavar="PLATFORM:USER", help="Make this account of yours an admin.")
    ] = "",
    admin_code: Annotated[
        bool,
        typer.Option("--admin-code", help="Print a code, and wait for you to send it to the bot."),
    ] = False,
    wait: Annotated[
        str, typer.Option(metavar="DURATION", help="How long the code is valid.")
    ] = "15m",
    team_name: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The company or team that the bot writes for."),
    ] = None,
    team_about: Annotated[
        str | None, typer.Option(metavar="TEXT", help="A sentence or two on what it does.")
    ] = None,
    team_signature: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Ends its letters. {name} is who asked, \\n a new line."),
    ] = None,
    team_language: Annotated[
        str | None, typer.Option(metavar="CODE", help="The team's language, such as en or de.")
    ] = None,
    no_check: Annotated[
        bool, typer.Option("--no-check", help="Save tokens and the model without trying them.")
    ] = False,
) -> None:
    """Connect chats, mail and a model, describe the team, and become its admin. It can be repeated.

    With no options it guides you. With options it asks nothing, and takes tokens and the key from
    standard input, the environment or .env. Other settings and comments are kept.
    """
    from gateway.setup import guided, unattended

    life = duration_option(wait, "--wait")
    # Only findings are masked, so the libraries' own lines must not be printed.
    logging.root.addHandler(logging.NullHandler())
    told = {
        "name": team_name,
        "about": team_about,
        "signature": team_signature,
        "language": team_language,
    }
    team = {key: value for key, value in told.items() if value is not None}
    mailbox = {key: one for key, one in (("address", mail), ("imap", imap), ("smtp", smtp)) if one}
    if mailbox or any(
        (platform, provider, model, model_url, stdin, admin, admin_code, no_check, team)
    ):
        options = unattended.SetupOptions(
            platforms=[name.strip().lower() for one in platform or () for name in one.split(",")],
            provider=provider.lower(),
            model=model,
            model_url=model_url,
            mail=mailbox,
            piped=read_input(Path("-")) if stdin else "",
            team=team,
            admin=admin,
            code_life=life if admin_code else None,
            check=not no_check,
        )
        done = unattended.set_up(options)
    elif sys.stdin and sys.stdin.isatty():
        try:
            done = guided.set_up(life)
        except typer.Abort:
            typer.echo("\nStopped. What was saved stays; run it again to go on.", err=True)
            raise KeyboardInterrupt from None
    else:
        raise BadSetting(
            "There is no terminal to ask questions in. Say what to set up with options, such as "
            "--platform and --provider; `countersign setup --help` lists them."
        )
    if not done:
        raise typer.Exit(FAILED)


def doctor(as_json: AsJson = False) -> None:
    """Check the settings, the data, each token, the models and the tools, and name each remedy.

    It is safe beside a running gateway, and prints no secret. Each model gets one small request.
    The exit status is 1 if a check failed, and 0 if only optional parts are missing.
    """
    from gateway.doctor.runner import any_failed, print_findings, run_checks, summary

    # Only findings are masked, so the libraries' own lines must not be printed.
    logging.root.addHandler(logging.NullHandler())
    findings = asyncio.run(run_checks())
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        print_findings(findings)
        tell(f"\n{summary(findings)}")
    if any_failed(findings):
        raise typer.Exit(FAILED)


def slack_manifest() -> None:
    """Print the manifest to paste under "From a manifest" at api.slack.com/apps."""
    from adapters.slack.manifest import manifest
    from gateway.config import read_config
    from gateway.environment import home_path

    print_json(manifest(read_config(home_path()).team.language))


def demo(
    remove: Annotated[bool, typer.Option("--remove", help="Take the demo out again.")] = False,
) -> None:
    """Load a sample workspace: three missions, a schedule, memories and their receipts.

    It needs no network and no model, and posts nothing to any chat.
    """
    from gateway.demo import demo_is_loaded, load_demo, remove_demo

    if remove:
        tell(str(run_with_gateway(lambda gateway, actor: remove_demo(gateway.ctx, actor))))
        return

    async def load(gateway: "Gateway", actor: "Actor") -> None:
        if await gateway.ctx.read(demo_is_loaded):
            tell("The demo is loaded already. `countersign demo --remove` takes it out.")
            return
        made = await load_demo(gateway.ctx, actor)
        refund, reply, briefing = made.missions
        start = "" if gateway.is_running else "`countersign run` starts the gateway, and "
        tell(
            "The demo is loaded. Its people and data are made up, and no model wrote any of it.\n"
            f"  Mission {refund}  a refund letter, approved as written\n"
            f"  Mission {reply}  a reply to a customer, edited and then approved\n"
            f"  Mission {briefing}  a briefing, from the paused schedule {made.schedule}\n"
            f"  {made.memories} memories, each approved in a mission of its own\n"
            f"{start}`countersign login` prints a link to the control room.\n"
            "`countersign demo --remove` takes it out again."
        )

    run_with_gateway(load)
