"""countersign doctor"""

import asyncio
import logging
from dataclasses import asdict

import typer

from gateway.cli.exits import FAILED
from gateway.cli.shell import AsJson, new_app
from gateway.console import print_json, tell

app = new_app()


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Check the settings, the data, each token, the models and the tools, and name each remedy.

    It is safe beside a running gateway, and prints no secret. Each model gets one small request.
    The exit status is 1 if a check failed, and 0 if only optional parts are missing.
    """
    from gateway.doctor.report import any_failed, print_findings, summary
    from gateway.doctor.runner import run_checks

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
