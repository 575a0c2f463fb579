"""Posts lines to a collector. http.client follows no redirect and no proxy variable, so the token goes to one place."""

import gzip
import http.client
import json
import ssl
from dataclasses import dataclass, field
from typing import Any

from ._settings import Settings

ATTEMPT_SECONDS = 30
COMPRESS_ABOVE = 4 << 10
MAX_RECEIPT_BYTES = 8 << 20
MAX_RETRY_AFTER = 300


class UndeliveredError(Exception):
    """The lines may not have arrived. The message holds neither content nor the token."""

    def __init__(self, message: str, retry_after: int = 0, *, passing: bool = True) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        # Whether the trouble can go away without a change of settings.
        self.passing = passing


@dataclass
class Receipt:
    # Why lines were refused for good, by their index.
    refused: dict[int, str] = field(default_factory=dict)
    verdicts: list[dict[str, Any]] = field(default_factory=list)


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    return ssl.create_default_context(cafile=settings.ca_file) if settings.url.scheme == "https" else None


class Connection:
    """One thread's connection, which is kept open between requests."""

    def __init__(self, settings: Settings, tls: ssl.SSLContext | None) -> None:
        self._token = settings.token
        #: Names the server's policy, as of the answer to the last post, which may have been a refusal.
        self.policy_tag = ""
        self._path = settings.url.path.rstrip("/").removesuffix("/v1/events")
        self._http = (
            http.client.HTTPSConnection(settings.url.netloc, timeout=ATTEMPT_SECONDS, context=tls)
            if tls
            else http.client.HTTPConnection(settings.url.netloc, timeout=ATTEMPT_SECONDS)
        )

    def close(self) -> None:
        self._http.close()

    def post(self, lines: list[bytes], wait: float) -> Receipt:
        """Unless wait is 0, asks for the verdicts that come within that many seconds."""
        query = f"?wait={max(1, int(wait * 1000))}" if wait else ""
        self.policy_tag = ""
        response, body = self._exchange("POST", "/v1/events" + query, b"".join(lines))
        self.policy_tag = response.getheader("Chainwatch-Policy", "")
        if response.status == 413:
            return self._post_halves(lines, wait)
        try:
            answer = json.loads(body)
            refused = {int(entry["line"]) - 1: str(entry["error"])[:200] for entry in answer.get("refused", [])}
            # A captive portal answers 200 too, so every line must be accounted for.
            if response.status in (200, 400) and answer["accepted"] + len(refused) == len(lines):
                return Receipt(refused, [dict(verdict) for verdict in answer.get("verdicts", [])])
        except (ValueError, TypeError, LookupError, AttributeError):
            pass
        after = response.getheader("Retry-After", "")
        pause = min(int(after), MAX_RETRY_AFTER) if after.isdecimal() else 0
        if response.status >= 500 or response.status in (408, 429):
            raise UndeliveredError(f"the collector answered {response.status}", pause)
        raise UndeliveredError(_explain(response.status, body), pause, passing=False)

    def get_policy(self) -> object:
        """Returns None for an answer that is no policy."""
        response, body = self._exchange("GET", "/v1/policy", b"")
        try:
            return json.loads(body) if response.status == 200 else None
        except ValueError:
            return None

    def _post_halves(self, lines: list[bytes], wait: float) -> Receipt:
        """Gets a batch past a gateway with a small limit on bodies."""
        if len(lines) == 1:
            return Receipt({0: "too large for the server (413)"})
        middle = len(lines) // 2
        first, second = self.post(lines[:middle], wait), self.post(lines[middle:], wait)
        return Receipt(first.refused | {middle + i: why for i, why in second.refused.items()}, first.verdicts + second.verdicts)

    def _exchange(self, method: str, path: str, body: bytes) -> tuple[http.client.HTTPResponse, bytes]:
        headers = {"Content-Type": "application/x-ndjson"}
        if self._token:
            headers["Authorization"] = "Bearer " + self._token
        if len(body) > COMPRESS_ABOVE:
            headers["Content-Encoding"], body = "gzip", gzip.compress(body, 1)
        while True:
            reused = self._http.sock is not None
            try:
                self._http.request(method, self._path + path, body, headers)
                response = self._http.getresponse()
                return response, response.read(MAX_RECEIPT_BYTES)
            except (OSError, http.client.HTTPException) as error:
                self.close()
                # The server may have closed a connection that lay idle.
                if not reused or isinstance(error, TimeoutError):
                    cause = getattr(error, "strerror", None) or type(error).__name__
                    raise UndeliveredError(f"the collector cannot be reached ({cause})") from None


def _explain(status: int, body: bytes) -> str:
    """Quotes nothing from the body, where a server that is no collector might echo the request."""
    if status == 401:
        state = next((word for word in ("revoked", "expired") if word.encode() in body), "missing or not known")
        return f"the collector refused the token, which is {state}"
    if status == 403:
        return "the collector refused the token, which needs the role emit"
    return f"the answer ({status}) is not a collector's receipt; check the URL"
