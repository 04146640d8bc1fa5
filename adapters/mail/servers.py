"""Where a mail server is, how the line to it is protected, and why it could not be reached."""

import ssl
from dataclasses import dataclass
from urllib.parse import urlsplit

from core.base.errors import BadSetting
from core.base.paths import expanded
from core.base.urls import is_on_this_machine
from core.base.wording import excerpt, sentence

CONNECT_SECONDS = 15
_PORTS = {"imap": 143, "imaps": 993, "smtp": 587, "smtps": 465}


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    has_tls: bool
    """From the first byte."""
    needs_starttls: bool

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def server_at(url: str) -> Server:
    parts = urlsplit(url)
    has_tls = parts.scheme in ("imaps", "smtps")
    needs_starttls = not (has_tls or is_on_this_machine(url))
    return Server(parts.hostname or "", parts.port or _PORTS[parts.scheme], has_tls, needs_starttls)


def tls_context(ca_file: str | None) -> ssl.SSLContext:
    """Blocks while it loads the certificates."""
    try:
        return ssl.create_default_context(cafile=expanded(ca_file) if ca_file else None)
    except OSError as error:
        raise BadSetting(
            f"The ca_file {ca_file} cannot be read as a certificate. Give the whole path of a PEM "
            "file."
        ) from error


def unreachable(server: Server, error: BaseException) -> str:
    cause = error.__cause__ or error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return (
            f"The certificate of {server} is not trusted: {sentence(cause.verify_message)} Use the "
            "name that it is made out to, or set the mailbox's ca_file."
        )
    if isinstance(cause, ssl.SSLError):
        return (
            f"{server} does not speak TLS there. imaps:// goes with port 993 and smtps:// with "
            "465; imap:// goes with 143 and smtp:// with 587."
        )
    why = "it took too long" if isinstance(cause, TimeoutError) else excerpt(str(cause), 200)
    return f"No connection to {server}: {sentence(why)} Check its name and port, and the network."
