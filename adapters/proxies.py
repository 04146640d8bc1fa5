"""The environment's proxy, for HTTP clients that do not look for one."""

from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from core.base.errors import BadSetting
from core.base.i18n import tr
from core.base.urls import is_on_this_machine, names_a_server


def proxy_for(url: str) -> str | None:
    target, proxies = urlsplit(url), getproxies()
    scheme = "https" if target.scheme in ("https", "wss") else "http"
    name = scheme if scheme in proxies else "all"
    if name not in proxies or is_on_this_machine(url) or proxy_bypass(target.netloc):
        return None
    proxy = proxies[name] if "://" in proxies[name] else f"http://{proxies[name]}"
    if not names_a_server(proxy, ("http", "https")):
        raise BadSetting(
            tr(
                "{variable} is not an HTTP proxy. Write it like http://proxy.example:3128, or "
                "add {host} to NO_PROXY.",
                variable=f"{name.upper()}_PROXY",
                host=target.hostname,
            )
        )
    return proxy
