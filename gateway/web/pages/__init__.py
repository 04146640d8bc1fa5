"""One module for each page. `gateway.web.routes` says who may open which."""
