"""countersign access, and countersign login"""

from typing import Annotated, Any

import typer

from gateway.cli.common import AsJson, app_transaction, new_app, run_use_case
from gateway.console import print_listing, tell

app = new_app("See who has access, let people in, and withdraw access.")

Code = Annotated[str, typer.Argument(help="The pairing code that the bot gave them.")]
Account = Annotated[str, typer.Argument(help="PLATFORM:USER, as in telegram:1001.")]


@app.command("list")
def list_access(as_json: AsJson = False) -> None:
    """Open pairing codes, then everyone who has a role."""
    from core.people.identity import earlier_ids, everyone, person_by_handle
    from storage.rows import AtLeast

    with app_transaction() as (ctx, tx, _):
        codes = tx.pairings.all("-created_at", outcome=None, expires_at=AtLeast(tx.now))
        entries = [(c.id, "PENDING", person_by_handle(ctx, tx, c.account)) for c in codes]
        entries += [(person.handle, "ACTIVE", person) for person in everyone(ctx, tx)]
        earlier = earlier_ids(ctx, tx)
    rows: list[dict[str, Any]] = []
    for name, status, person in entries:
        lists = {"roles": sorted(person.roles), "accounts": list(person.accounts)}
        joined = {key: ",".join(values) or None for key, values in lists.items()}
        row = {"id": name, "status": status, "name": person.name, "person": person.id}
        rows.append({**row, **(lists | {"earlier_ids": earlier[person.id]} if as_json else joined)})
    columns = ["id", "status", "name", "roles", "accounts", "person"]
    print_listing(rows, columns, as_json, "Nobody has access.")


@app.command()
def accept(code: Code) -> None:
    """Make a member of someone who asked for access."""
    from core.commands.pairing import decide_pairing

    tell(run_use_case(decide_pairing, code, accept=True))


@app.command()
def decline(code: Code) -> None:
    """Turn down a request for access."""
    from core.commands.pairing import decide_pairing

    tell(run_use_case(decide_pairing, code, accept=False))


@app.command()
def grant(account: Account) -> None:
    """Make a member of an account, without a code. Other roles are given in config.yaml."""
    from core.commands.pairing import grant_access

    tell(run_use_case(grant_access, account))


@app.command()
def withdraw(account: Account) -> None:
    """Take back what `accept` or `grant` gave."""
    from core.commands.pairing import withdraw_access

    tell(run_use_case(withdraw_access, account))


def login(
    person: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="A key under `people`, an account or a name. Default: you."
        ),
    ] = None,
) -> None:
    """Print a link that signs in to the browser. It works once."""
    from core.commands.pairing import invite
    from core.people.sign_in import LINK_LIFE, sign_in_link
    from gateway.environment import GATEWAY_LOCK

    with app_transaction(writing=True) as (ctx, tx, actor):
        if person is None:
            holder, link = actor.person, sign_in_link(ctx, tx, actor.person)
        else:
            holder, link = invite(ctx, tx, actor, person)
    tell(link)
    minutes = LINK_LIFE.seconds // 60
    tell(f"It signs in as {holder.name}, once, within {minutes} minutes.", aside=True)
    if not ctx.db.is_held(GATEWAY_LOCK):
        tell("No gateway is running, so start one with `countersign run` first.", aside=True)
