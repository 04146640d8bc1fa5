"""countersign skills"""

from typing import Annotated

import typer

from core.base.audit import record_for_gateway
from core.base.errors import Refusal
from core.base.wording import counted, excerpt, listing
from core.contracts.skills import slug
from core.knowledge.file_sync import catch_up, publish_file
from core.knowledge.skills.selection import find_skill
from core.people.permissions import require_admin
from crews.skills import install
from crews.skills.store import SkillStore
from gateway.cli.common import AsJson, app_transaction, new_app
from gateway.console import print_listing, tell
from gateway.environment import home_folder

app = new_app("Add, list and remove skills.")


def _store() -> SkillStore:
    return SkillStore(home_folder() / "skills")


@app.command("list")
def list_skills(as_json: AsJson = False) -> None:
    """Every skill, and what is wrong with those that are switched off."""
    store = _store()
    rows = [
        {"id": name, "status": "ACTIVE", "version": skill.version, "about": skill.description}
        for name, skill in store.all().items()
    ]
    if not as_json:
        rows = [row | {"about": excerpt(row["about"], 70)} for row in rows]
    for name, problem in store.problems().items():
        rows.append({"id": name, "status": "BROKEN", "version": "", "about": problem})
    empty = "There are no skills. Add one with `countersign skills add FOLDER_OR_GIT_URL`."
    print_listing(rows, ["id", "status", "version", "about"], as_json, empty)


@app.command()
def show(name: str) -> None:
    """A skill's SKILL.md, its other files, and what a scan finds in them."""
    with app_transaction() as (ctx, _, _):
        skill = find_skill(ctx, name)
    store = _store()
    tell(skill.text.rstrip())
    if files := store.files(skill.name):
        tell(f"\nOther files: {', '.join(files)}")
    for finding in install.findings_in(store.folder_of(skill.name)):
        tell(finding, aside=True)


@app.command()
def add(
    source: Annotated[str, typer.Argument(help="A folder, or a git URL with an optional #BRANCH.")],
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Of several skills, just this one.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace one of that name.")] = False,
    despite_findings: Annotated[
        bool, typer.Option("--despite-findings", help="Add it though the scan found something.")
    ] = False,
) -> None:
    """Scan and add every skill in a folder or a repository."""
    with app_transaction() as (_, _, actor):
        require_admin(actor, "add a skill")
    with install.offered_by(source, home_folder()) as offer:
        names = [candidate.skill.name for candidate in offer.candidates]
        wanted = [slug(name) for name in only or names]
        if missing := [name for name in wanted if name not in names]:
            known = f"It has {listing(names)}." if names else " ".join(offer.broken)
            raise Refusal(f"That has no skill named {missing[0]}. {known}")
        faults = [] if only else list(offer.broken)
        for at, candidate in enumerate(offer.candidates):
            name = candidate.skill.name
            if name in wanted and name not in names[:at]:
                faults += _add_one(candidate, replace, despite_findings)
        for path in dict.fromkeys(offer.left_out):
            tell(f"Left out, as a link, a submodule or too large a file: {path}", aside=True)
    if faults:
        raise Refusal("\n".join(faults))


def _add_one(candidate: install.Candidate, replace: bool, despite_findings: bool) -> list[str]:
    """Returns why it was not added."""
    store, skill = _store(), candidate.skill
    if candidate.findings and not despite_findings:
        return [
            f"{skill.name} was not added, because of what the scan found:",
            *(f"  {finding}" for finding in candidate.findings),
            "Read those files. If they are sound, add it again with --despite-findings.",
        ]
    with app_transaction(writing=True) as (ctx, tx, actor):
        catch_up(ctx, tx, store.folder, skill.name)
        if not replace and store.folder_of(skill.name).exists():
            return [f"There is a skill {skill.name} already. To replace it, add --replace."]
        details = {"skill": skill.name, "version": skill.version, "person": actor.person.id}
        record_for_gateway(tx, "skill.added", details | {"findings": candidate.findings})
        install.install(store, candidate)
        publish_file(ctx, tx, store.folder_of(skill.name))
    scanned = counted(len(candidate.findings), "finding")
    tell(f"Added {skill.name}, version {skill.version}. The scan had {scanned}.")
    return []


@app.command()
def remove(name: str) -> None:
    """Delete a skill's folder. Receipts keep what their missions were given."""
    store = _store()
    with app_transaction(writing=True) as (ctx, tx, actor):
        require_admin(actor, "remove a skill")
        broken = name in store.problems()
        folder = store.folder / name if broken else store.folder_of(find_skill(ctx, name).name)
        record_for_gateway(tx, "skill.removed", {"skill": name, "person": actor.person.id})
        try:
            install.remove(folder)
        except OSError as error:
            raise Refusal(f"{folder} cannot be removed: {error.strerror}.") from error
        publish_file(ctx, tx, folder)
    tell(f"Removed {name}.")
