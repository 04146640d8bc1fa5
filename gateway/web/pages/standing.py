"""Standing approvals: what each covers, and revoking it."""

from core.approvals.cover import terms_in_words, whose
from core.approvals.standing import revoke_standing, standing_approvals
from core.contracts.context import AppContext
from gateway.web.handlers import Answer, Page, PageRequest, Redirect
from gateway.web.listing import paged, window_of
from storage.transaction import Transaction


def index(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    ended, window = bool(request.query("all")), window_of(request)
    rows = standing_approvals(ctx, tx, request.actor, ended=ended)
    page = paged(
        request,
        rows[window.offset : window.offset + window.limit],
        lambda one: (
            (one, whose(one.cover), terms_in_words(one.cover)) if one.cover else (one, "", [])
        ),
    )
    return Page("standing.html", {"page": page, "ended": ended})


def revoke(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    revoke_standing(ctx, tx, request.actor, request.posted("standing"))
    return Redirect("/standing", "Revoked. Calls that it covered ask again.")
