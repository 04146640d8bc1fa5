"""The home folder and the environment, which overrides .env."""

import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from dotenv.parser import parse_stream

from core.base.decoding import decode
from core.base.errors import BadSetting
from core.base.scratch import sweep
from core.base.urls import names_a_server

DATABASE_FILE = "countersign.db"
DATABASE_URL = "COUNTERSIGN_DATABASE_URL"

BACKUPS = "backups"
GATEWAY_LOCK = "gateway.lock"

DEFAULT_LISTEN = "127.0.0.1:8470"
_SECRET_NAME = re.compile(
    r"(?:TOKEN|SECRET|PASSWOR[DT]|PASSWD|PASSPHRASE|CREDENTIAL|_PWD|(?:API|ACCESS|SECRET|PRIVATE)KEY"
    r"|(?<![A-Z])(?:KEY|PASS|PW|PIN|PAT|AUTH|AUTHORIZATION|BEARER|COOKIE|SALT|DSN|WEBHOOK))"
    r"S?(?![A-Z])"
)
_PLAIN_NAME = re.compile(
    r"(?<![A-Z])(?:URL|BASE|USERS?|MODEL|LISTEN|VOICE|HOME|CHROMIUM|WHISPER|OFFSET|FORMAT|LEVEL"
    r"|AFTER|NAME|ID|ACCOUNT|EMAIL|HOST|REGION|FILE|PATH|DIR|SOCK|TYPE|MODE|TZ|TIMEZONE|LANG)$"
)


def home_path() -> Path:
    try:
        return Path(os.environ.get("COUNTERSIGN_HOME") or "~/.countersign").expanduser().absolute()
    except RuntimeError as error:
        raise BadSetting("~ names no folder here. Set COUNTERSIGN_HOME to a full path.") from error


def home_folder() -> Path:
    """Every command begins here, so this is where a killed one's scratch folders go."""
    home = home_path()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BadSetting(
            f"The home folder {home} cannot be made: {error.strerror}. "
            "Set COUNTERSIGN_HOME to a folder that you may write to."
        ) from error
    sweep(home)
    sweep(home / BACKUPS)
    return home


def read_dotenv(path: Path) -> dict[str, str]:
    try:
        text = decode(path.read_bytes(), strict=True).text
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise BadSetting(f".env cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise BadSetting(".env is not UTF-8 text. Save it again as UTF-8.") from error
    values = {}
    for binding in parse_stream(io.StringIO(text)):
        source = binding.original.string
        line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
        if binding.error or (binding.key and binding.value is None):
            raise BadSetting(f".env:{line}: write NAME=value, and close any quotation mark.")
        if binding.key and binding.value is not None:
            if binding.value.startswith(("“", "„", "‘")):
                raise BadSetting(f".env:{line}: {binding.key} has curly quotes. Use straight ones.")
            values[binding.key] = binding.value
    return values


def may_be_secret(name: str) -> bool:
    return not _PLAIN_NAME.search(name.upper())


def _looks_random(value: str) -> bool:
    """A key does, whatever its variable is called. An IBAN has no small letters, and a name such
    as CityCruiser2027X has only one number.
    """
    runs = re.findall(r"[A-Za-z0-9]{16,}", value)
    return any(re.search("[a-z]", run) and len(re.findall(r"\d+", run)) > 1 for run in runs)


def read_environment(home: Path) -> tuple[dict[str, str], set[str]]:
    """The variables that are not empty, and the values among them that are secret."""
    # It loads every platform's names, which a command that needs only the home folder can skip.
    from gateway.misnamed import refuse_misspelt_variables

    stored = read_dotenv(home / ".env")
    refuse_misspelt_variables(home, stored)
    env = {name: value.strip() for name, value in {**stored, **os.environ}.items()}
    secrets = {
        value
        for name, value in (*stored.items(), *env.items())
        if may_be_secret(name)
        and (_SECRET_NAME.search(name.upper()) or (name in stored and _looks_random(value)))
    }
    return {name: value for name, value in env.items() if value}, secrets


@dataclass(frozen=True)
class WebAddress:
    host: str
    port: int
    public_url: str
    """Empty when links can be opened only on this machine or its network."""

    @property
    def base_url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return self.public_url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def path_prefix(self) -> str:
        """The path under which a proxy serves the gateway, if the public URL has one."""
        return urlsplit(self.public_url).path


def web_address(env: Mapping[str, str]) -> WebAddress:
    listen = env.get("COUNTERSIGN_LISTEN", DEFAULT_LISTEN)
    found = re.fullmatch(r"(?:\[([0-9a-fA-F:]+)\]|([\w.-]*)):(\d{1,5})", listen)
    if not found or not 0 < int(found[3]) < 65536:
        raise BadSetting(
            f"COUNTERSIGN_LISTEN is {listen!r}. Write HOST:PORT, as in {DEFAULT_LISTEN}."
        )
    public = env.get("COUNTERSIGN_PUBLIC_URL", "").rstrip("/")
    if public and not (re.fullmatch(r"https?://[^\s?#@]+", public) and names_a_server(public)):
        raise BadSetting(
            "COUNTERSIGN_PUBLIC_URL is not a web address. Write it as https://countersign.example."
        )
    return WebAddress(found[1] or found[2] or "127.0.0.1", int(found[3]), public)
