"""A client's settings: arguments first, then variables, then defaults."""

import logging
import os
import re
from dataclasses import dataclass, field
from urllib.parse import SplitResult, urlsplit

DEFAULT_URL = "http://127.0.0.1:8470"
MAX_DEADLINE = 20

log = logging.getLogger("chainwatch")


@dataclass(frozen=True)
class Settings:
    url: SplitResult
    token: str = field(repr=False)
    ca_file: str | None
    enforce: bool
    deadline: float
    fail_closed: bool


def load(
    url: str | None,
    token: str | None,
    ca_file: str | None,
    enforce: bool | str | None,
    deadline: float | str | None,
    fail_closed: bool | str | None,
) -> Settings:
    """Raises ValueError for a setting that cannot work, so that a typo does not quietly turn protection off."""
    if url is None and token is None:
        url = _variable("URL")
    elif url is None and _variable("URL"):
        # Whoever can set a variable, say in a repository's .env, must not get the program's token.
        log.warning("chainwatch: CHAINWATCH_URL is ignored because the token is an argument; pass url too")
    token = (_variable("TOKEN") if token is None else token).strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise ValueError("chainwatch: the token holds spaces or other characters that no token has")
    return Settings(
        url=_address(url or DEFAULT_URL),
        token=token,
        ca_file=ca_file or _variable("CA_FILE") or None,
        enforce=_switch("enforce", enforce),
        deadline=_seconds((_variable("DEADLINE") or 1) if deadline is None else deadline),
        fail_closed=_switch("fail_closed", fail_closed),
    )


def _variable(name: str) -> str:
    return os.environ.get("CHAINWATCH_" + name, "")


def _address(url: str) -> SplitResult:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or "@" in parts.netloc:
        raise ValueError("chainwatch: url must be a collector's, as http://HOST:PORT or https://HOST")
    return parts


def _switch(name: str, given: bool | str | None) -> bool:
    text = str(_variable(name.upper()) if given is None else given).lower()
    if text not in ("true", "1", "false", "0", ""):
        raise ValueError(f"chainwatch: {name} must be true or false")
    return text in ("true", "1")


def _seconds(given: float | str) -> float:
    found = re.fullmatch(r"(\d*\.?\d+)(ms|s)?", str(given))
    seconds = float(found[1]) / (1000 if found[2] == "ms" else 1) if found else 0
    if not 0 < seconds <= MAX_DEADLINE:
        raise ValueError(f"chainwatch: deadline must be a time such as 500ms or 2s, up to {MAX_DEADLINE}s")
    return seconds
