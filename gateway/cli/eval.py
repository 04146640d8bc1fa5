"""The commands over `core.evals`: eval, and missions replay, export and save-case."""

import json
import sys
from collections import Counter
from contextlib import nullcontext
from difflib import unified_diff
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.base.errors import BadSetting
from core.base.wording import counted, dollars, listing
from gateway.cli.common import AsJsonObject, app_transaction, private_file, run_with_gateway
from gateway.console import print_json, print_listing, tell

if TYPE_CHECKING:
    from core.evals.cases import Suite
    from core.evals.replay import Replay
    from core.people.identity import Actor
    from gateway.wiring import Gateway
    from storage.tables.record import EvalResult, EvalRun


def evaluate(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE]...",
            exists=True,
            help="Files or folders. Default: the shipped cases, and the home folder's evals/.",
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A file's or a case's name. * stands for anything."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="default, or one of models.named.")
    ] = None,
    least: Annotated[
        int, typer.Option("--pass-rate", min=0, max=100, metavar="PERCENT", help="For status 0.")
    ] = 100,
    at_once: Annotated[int, typer.Option(min=1, max=32, help="Cases that run together.")] = 4,
    as_json: AsJsonObject = False,
) -> None:
    """Run cases against the configured model: pass rate, corrections, cost and latency.

    Tools answer from the cases, and nothing is posted. The calls count towards the budgets.
    """
    from core.evals.runner import run_evals

    def progress(result: "EvalResult") -> None:
        if result.faults and not as_json:
            tell(f"Failed: {result.suite}/{result.name}. {' '.join(result.faults)}")

    async def work(gateway: "Gateway", actor: "Actor") -> tuple["EvalRun", list["EvalResult"]]:
        suites = _select_cases(_read_suites(gateway, paths or []), only or ["*"])
        total = sum(len(suite.cases) for suite in suites.values())
        tell(f"Running {counted(total, 'case')}.", aside=True)
        return await run_evals(
            gateway.ctx, actor, suites, model=model, at_once=at_once, on_result=progress
        )

    run, results = run_with_gateway(work)
    if as_json:
        rate = {"pass_rate": run.passed / run.cases, "ran_at": run.ran_at.isoformat()}
        print_json(vars(run) | rate | {"results": [vars(r) | {"run": run.id} for r in results]})
    else:
        _print_summary(run, results)
    if run.passed * 100 < least * run.cases:
        raise typer.Exit(1)


def _read_suites(gateway: "Gateway", paths: list[Path]) -> dict[str, "Suite"]:
    from core.evals.cases import read_suite
    from crews.loader import BUILT_IN

    usual = [path for path in (BUILT_IN.parent / "evals", gateway.home / "evals") if path.exists()]
    files = {file.resolve(): file for path in paths or usual for file in _yaml_files(path)}.values()
    if not files:
        raise BadSetting(f"There is no .yaml file in {listing(map(str, paths), 'or')}.")
    stems, crews = Counter(file.stem for file in files), set(gateway.ctx.services.crews.all())
    return {f.stem if stems[f.stem] == 1 else str(f): read_suite(f, crews) for f in files}


def _yaml_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = (file for file in path.iterdir() if file.name[0] not in ".#~")
    return sorted(file for file in files if file.suffix.lower() in (".yaml", ".yml"))


def _select_cases(suites: dict[str, "Suite"], patterns: list[str]) -> dict[str, "Suite"]:
    def fits(suite: str, case: str, pattern: str) -> bool:
        return any(fnmatchcase(name, pattern) for name in (suite, case, f"{suite}/{case}"))

    for pattern in patterns:
        if not any(fits(n, case.name, pattern) for n, s in suites.items() for case in s.cases):
            raise BadSetting(f"No case fits --only {pattern}. The files are {listing(suites)}.")
    kept = {
        name: tuple(c for c in suite.cases if any(fits(name, c.name, p) for p in patterns))
        for name, suite in suites.items()
    }
    return {n: suites[n].model_copy(update={"cases": cases}) for n, cases in kept.items() if cases}


def _print_summary(run: "EvalRun", results: list["EvalResult"]) -> None:
    from core.models.calls import OFFLINE

    rows = []
    for suite in dict.fromkeys(result.suite for result in results):
        own = [result for result in results if result.suite == suite]
        rows.append(
            {
                "cases": suite,
                "passed": f"{sum(not result.faults for result in own)} of {len(own)}",
                "corrections": sum(result.corrections for result in own),
                "labelled_by": own[0].labelled_by or None,
            }
        )
    print_listing(rows, list(rows[0]), False, "")
    tell(
        f"\n{run.model} passed {run.passed} of {run.cases} ({run.passed * 100 // run.cases}%) · "
        f"{counted(run.corrections, 'correction')} · {dollars(run.cost)} · "
        f"{run.median_ms / 1000:.1f} s a case (median), {run.slowest_ms / 1000:.1f} s at most"
    )
    if run.model == OFFLINE:
        tell("No model is configured, so this measures the offline responder's fixed rules.")


def replay(
    mission_id: Annotated[str, typer.Argument(metavar="ID")],
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Ask this model: default, or one of models.named."),
    ] = None,
    crew_file: Annotated[
        Path | None,
        typer.Option(
            "--crew",
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="Run this crew file. A model answers from the first step that differs.",
        ),
    ] = None,
    as_json: AsJsonObject = False,
) -> None:
    """Run a mission again from its record, and say whether the result is the same.

    No tool reaches outside and nothing is posted. Without --model or --crew, no model is called.
    The exit status is 1 if the result differs.
    """
    from core.evals.replay import replay_mission
    from crews.loader import check_crew

    async def work(gateway: "Gateway", actor: "Actor") -> "Replay":
        exists, models = gateway.toolbox.may_exist, gateway.config.models.named
        crew = check_crew(crew_file, exists, models=models) if crew_file else None
        return await replay_mission(gateway.ctx, actor, mission_id, model=model, crew=crew)

    result = run_with_gateway(work)
    if as_json:
        parts = [vars(part) | {"same": part.same} for part in result.parts]
        print_json({"same": result.same} | vars(result) | {"parts": parts})
    else:
        _print_replay(result)
    if not result.same:
        raise typer.Exit(1)


def _print_replay(result: "Replay") -> None:
    tell(f"Mission {result.mission}: the result {'is the same' if result.same else 'differs'}.")
    for part in result.parts:
        tell(f"  {part.label}: {'same' if part.same else 'different'}")
        lines = (part.recorded.splitlines(), part.replayed.splitlines())
        for line in unified_diff(*lines, "recorded", "replayed", lineterm="", n=2):
            tell(f"    {line}")
    for remark in result.remarks:
        tell(remark)
    asked = "no model was called"
    if result.model_calls:
        asked = f"{counted(result.model_calls, 'model call')} ({dollars(result.cost)})"
    tell(f"Used {counted(result.answers_reused, 'recorded answer')}; {asked}. Nothing was posted.")


def export(
    missions: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Default: all that have ended.")
    ] = None,
    edits: Annotated[
        bool, typer.Option("--edits", help="Before-and-after pairs instead of trajectories.")
    ] = False,
    crew: Annotated[str, typer.Option(help="Only this crew's.")] = "",
    out: Annotated[
        Path | None, typer.Option(metavar="F.jsonl", dir_okay=False, help="Default: print them.")
    ] = None,
) -> None:
    """Write missions as JSON Lines: every prompt, answer, tool call, revision and vote."""
    from core.evals.export import edit_pairs, exportable, trajectory

    count = 0
    with app_transaction() as (ctx, tx, actor):
        chosen = exportable(ctx, tx, actor, missions or (), crew)
        with private_file(out, "w") if out else nullcontext(sys.stdout) as file:
            for mission in chosen:
                for line in edit_pairs(tx, mission) if edits else [trajectory(tx, mission)]:
                    file.write(json.dumps(line) + "\n")
                    count += 1
    tell(f"Exported {counted(count, 'pair' if edits else 'mission')}.", aside=True)


def save_case(
    mission_id: Annotated[str, typer.Argument(metavar="ID")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="F.yaml", dir_okay=False, help="Default: evals/ID.yaml in the home folder."
        ),
    ] = None,
) -> None:
    """Save a mission as an eval case, with its tools' results and checks to start from."""
    from core.base.yaml_parser import LARGEST_FILE, yaml_text
    from core.evals.export import cases_from
    from gateway.environment import home_folder

    with app_transaction() as (ctx, tx, actor):
        suite = cases_from(ctx, tx, actor, mission_id)
    text = yaml_text(suite)
    if out is None:
        out = home_folder() / "evals" / f"{mission_id.strip().lower()}.yaml"
        out.parent.mkdir(exist_ok=True)
    with private_file(out, "x") as file:
        file.write(text)
    tell(f"Wrote {out}. Read its checks, add your own, and run it with `countersign eval`.")
    if home_folder() not in out.absolute().parents:
        tell("It holds the mission's content, and `countersign erase` does not reach it there.")
    if len(text.encode()) > LARGEST_FILE:
        tell(f"It is over {LARGEST_FILE:,} bytes. Shorten the tools' results before you run it.")
