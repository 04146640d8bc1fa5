"""countersign eval"""

from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.base.errors import BadSetting
from core.base.wording import counted, dollars, listing
from gateway.cli.common import AsJsonObject, run_with_gateway
from gateway.console import print_json, print_listing, tell

if TYPE_CHECKING:
    from core.evals.cases import Suite
    from core.people.identity import Actor
    from gateway.wiring import Gateway
    from storage.tables.evals import EvalResult, EvalRun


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
    from core.models.offline import OFFLINE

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
