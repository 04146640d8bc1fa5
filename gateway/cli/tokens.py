"""countersign tokens"""

from typing import Annotated

import typer

from core.base.wording import listing
from core.people.identity import Scope, name_of
from core.people.tokens import DEFAULT_SCOPES, create_token, revoke_token
from gateway.cli.common import AsJson, app_transaction, new_app, run_use_case
from gateway.console import print_listing

app = new_app("Create, list and revoke tokens for the HTTP API.")


@app.command()
def create(
    name: str,
    scope: Annotated[
        list[Scope] | None,
        typer.Option(help=f"{listing(Scope, 'or')}. Repeat for more. Default: read and ask."),
    ] = None,
    person: Annotated[
        str | None, typer.Option(help="A key under `people` to act as. Default: you.")
    ] = None,
) -> None:
    """Print a new token. It is shown only this once."""
    scopes = list(dict.fromkeys(scope or DEFAULT_SCOPES))
    secret = run_use_case(create_token, name, scopes, person)
    typer.echo(f"The token {name} may {listing(scopes)}. It is not shown again.", err=True)
    typer.echo(secret)


@app.command("list")
def list_tokens(as_json: AsJson = False) -> None:
    """Every token, without its secret."""
    with app_transaction() as (_, tx, _):
        rows = [
            {
                "id": token.id,
                "status": "REVOKED" if token.revoked_at else "ACTIVE",
                "name": token.name,
                "scopes": token.scopes if as_json else ", ".join(token.scopes),
                "person": name_of(tx, token.person),
                "created_at": token.created_at.isoformat(timespec="seconds"),
            }
            for token in tx.api_tokens.all("-created_at")
        ]
    columns = ["name", "status", "scopes", "person", "created_at"]
    print_listing(
        rows, columns, as_json, "There is no token. Try `countersign tokens create NAME`."
    )


@app.command()
def revoke(name: str) -> None:
    """Make a token stop working at once."""
    run_use_case(revoke_token, name)
    typer.echo(f"The token {name} is revoked.")
