"""A small bicycle shop with planted bugs, for Bug Hunter to find."""

from crews.demo_site.server import serve_demo_site, served_addresses

__all__ = ["serve_demo_site", "served_addresses"]
