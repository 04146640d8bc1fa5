"""One module for each section of the control room. `gateway.web.routes` says who may open which.

A plain handler takes `(ctx, tx, request)` and runs as one transaction, which is read-only for GET.
An async handler takes `(request)` and opens its own transactions.
"""
