"""The mode in force: what the server last said, with the client's own settings for what that leaves open."""

import time
from typing import Any

from ._settings import Settings

# How long a policy is obeyed without a word from the server. It leaves time to follow a change within a minute.
POLICY_SECONDS = 45


class Policy:
    """Lives in memory, so a new process goes by its own settings until its first delivery."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._token_id = settings.token.removeprefix("cw_").partition("_")[0]
        self._last: dict[str, Any] = {}
        self._heard = 0.0

    @property
    def enforcing(self) -> bool:
        mode = self._last.get("mode")
        return bool(mode != "watch") if mode else self._settings.enforce

    @property
    def fail_closed(self) -> bool:
        fallback = self._last.get("no_verdict")
        return bool(fallback == "block") if fallback else self._settings.fail_closed

    @property
    def contact(self) -> str:
        """How a block's reason ends."""
        return f" | Contact: {self._last['contact']}" if self._last.get("contact") else ""

    @property
    def stale(self) -> bool:
        """Whether the next check must hear from the server, even if it only watches."""
        return bool(self._last) and time.monotonic() - self._heard > POLICY_SECONDS

    def renew(self) -> None:
        self._heard = time.monotonic()

    def differs(self, tag: str) -> bool:
        return bool(tag) and tag != self._last.get("tag")

    def take(self, policy: object) -> str:
        """Puts a policy in force, or returns why it cannot be."""
        if not isinstance(policy, dict) or policy.get("v") != 1:
            return "it is no policy of version 1"
        if policy.get("token_id") != self._token_id or policy.get("tenant") != self._last.get("tenant", policy.get("tenant")):
            return "it is for another token or tenant"
        if policy.get("mode") not in (None, "watch", "ask", "block") or policy.get("no_verdict") not in (None, "pass", "block"):
            return "its mode or its no_verdict is not known"
        self._last = policy
        return ""
