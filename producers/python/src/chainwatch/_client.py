"""The client, and a session's steps in its terms."""

import hashlib
import hmac
import os
import socket
import time
import uuid
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from datetime import datetime, timezone

from . import _settings
from ._check import Check, Verdict
from ._encode import dump, encode, plain
from ._outbox import EXIT_SECONDS, Answer, Item, Outbox
from ._policy import Policy
from ._transport import tls_context

_BLOCKED = "chainwatch blocked this "
_LABELS = ("session", "tenant", "agent", "host", "user", "source", "subagent", "call_id", "server", "tool")


class Client:
    """Sends events to a collector. Make one and share it between threads, tasks and forks.

    An argument that is left out comes from its variable, such as CHAINWATCH_URL. A bad setting raises here;
    after that, trouble goes to the logger "chainwatch" and is never raised.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        ca_file: str | None = None,
        enforce: bool | None = None,
        deadline: float | None = None,
        fail_closed: bool | None = None,
        queue_bytes: int = 64 << 20,
    ) -> None:
        self._settings = _settings.load(url, token, ca_file, enforce, deadline, fail_closed)
        self._tls = tls_context(self._settings)
        self._policy = Policy(self._settings)
        self._queue_bytes = queue_bytes
        self._host = socket.gethostname()
        self._outboxes: dict[int, Outbox] = {}
        # All of a tenant's tokens share the part after the dot, so ids outlast a change of token.
        secret = self._settings.token.rpartition(".")[2].encode() or os.urandom(32)
        self._key = hmac.digest(secret, b"chainwatch python ids", hashlib.sha256)

    def __deepcopy__(self, memo: object) -> "Client":
        """Frameworks copy what they are given, and the copies must share one queue."""
        return self

    @property
    def enforcing(self) -> bool:
        """Whether a check can block. That changes with the server's policy."""
        return self._policy.enforcing

    @property
    def dropped(self) -> int:
        """How many of this process's events found the queue full or were refused."""
        return self._outbox.dropped

    def session(self, name: str | None = None, **fields: object) -> "Session":
        """Starts or continues a conversation. Fields such as agent and user go into each of its events."""
        return Session(self, name or str(uuid.uuid4()), fields)

    def emit(self, event: Mapping[str, object]) -> bool:
        """Queues an event, which needs a session and a kind, and reports whether there was room."""
        return self._put(self._complete(event))

    def check(self, event: Mapping[str, object]) -> Verdict:
        """Queues an event and, when enforcing, waits for its verdict up to the deadline."""
        return self._begin(event).wait()

    async def acheck(self, event: Mapping[str, object]) -> Verdict:
        """Is check for asyncio."""
        return await self._begin(event).async_wait()

    def flush(self, timeout: float = EXIT_SECONDS) -> bool:
        """Waits until the collector has every queued event, and reports whether it does."""
        return self._outbox.flush(timeout)

    @property
    def _outbox(self) -> Outbox:
        # A forked child starts afresh: the parent sends its own events, and its threads may have held the lock.
        pid = os.getpid()
        if pid not in self._outboxes:
            self._outboxes.setdefault(pid, Outbox(self._settings, self._tls, self._queue_bytes, self._policy))
        return self._outboxes[pid]

    def _digest(self, *parts: object) -> str:
        """Names content. Ids are stored as they are, so with no key they would let a reader test guesses at a secret."""
        return hmac.digest(self._key, dump(plain(parts)), hashlib.sha256)[:16].hex()

    def _complete(self, event: Mapping[str, object]) -> dict[str, object]:
        now = datetime.now(timezone.utc).isoformat()
        return {"v": 1, "time": now, "host": self._host, "source": "python", **event, "id": event.get("id") or uuid.uuid4().hex}

    def _put(self, event: dict[str, object], answer: Future[Answer] | None = None, due: float = 0) -> bool:
        item = Item(str(event.get("session")), str(event["id"]), b"", answer, due)
        try:
            item.line = encode(event)
        except Exception as error:
            self._outbox.drop(item, f"an event cannot be encoded ({type(error).__name__})")
            return False
        return self._outbox.put(item)

    def _begin(self, event: Mapping[str, object]) -> Check:
        whole = self._complete(event)
        answer: Future[Answer] = Future()
        if not self.enforcing and not self._policy.stale:
            answer.set_result({})
        due = time.monotonic() + self._settings.deadline
        self._put(whole, answer, due)
        return Check(answer, due, lambda given: self._conclude(whole, given))

    def _conclude(self, event: Mapping[str, object], answer: Answer) -> Verdict:
        if self._policy.stale:
            self._policy.renew()  # The server is away, and the next checks need not wait to find that out.
        if not self.enforcing:
            return Verdict()
        if isinstance(answer, str):
            verdict = self._unchecked(event, answer)
        elif answer.get("block"):
            verdict = Verdict(True, self._refusal(event, answer.get("reason")))
        else:
            verdict = Verdict()
        if verdict.block and event.get("kind") == "call":
            # The call will not run, so nothing else would close it.
            self.emit(_labels(event) | {"kind": "result", "is_error": True, "outcome": "blocked"})
        return verdict

    def _unchecked(self, event: Mapping[str, object], why: str, *, can_block: bool = True) -> Verdict:
        """Records a step that got no verdict, and decides it."""
        block = can_block and self.enforcing and self._policy.fail_closed
        action = "blocked" if block else "passed"
        self._outbox.warn(f"a step was {action} unchecked: {why}")
        self.emit(_labels(event) | {"kind": "unchecked", "attrs": {"event_id": event.get("id", ""), "action": action}})
        reason = f"{why}, and this agent is set to fail closed{self._policy.contact}"
        return Verdict(block, self._refusal(event, reason) if block else "", why)

    def _refusal(self, event: Mapping[str, object], reason: object) -> str:
        """Words a block. The reference is a keyed hash, so that a tool cannot pass its output off as one."""
        words = f"{_BLOCKED}{event.get('kind')}: {reason}"
        return f"{words} [ref {self._digest(words)[:12]}]"

    def _is_refusal(self, text: object) -> bool:
        if not isinstance(text, str) or not text.startswith(_BLOCKED):
            return False
        words, _, reference = text.rpartition(" [ref ")
        return reference == self._digest(words)[:12] + "]"


def _labels(event: Mapping[str, object]) -> dict[str, object]:
    return {name: event[name] for name in _LABELS if name in event}


class Session:
    """One conversation. Each method takes further fields of the event, such as server or is_error, by name."""

    def __init__(self, client: Client, name: str, fields: Mapping[str, object]) -> None:
        self.name = name
        self._client = client
        self._fields = {**fields, "session": name}

    def prompt(self, text: str, origin: str = "user", **fields: object) -> None:
        """Text from anyone but the user or the operator needs the origin "project" or "agent"."""
        self._client.emit(self._event("prompt", fields, text=text, origin=origin))

    def tools(self, definitions: Iterable[object], **fields: object) -> None:
        """Takes definitions in MCP's form: name, description and inputSchema."""
        self._client.emit(self._event("tools", fields, tools=list(definitions)))

    def call(self, call_id: str, tool: str, args: object, **fields: object) -> Verdict:
        """Comes before the tool runs. On a block, do not run it, and report no result."""
        return self._client.check(self._event("call", fields, call_id=call_id, tool=tool, args=args))

    async def acall(self, call_id: str, tool: str, args: object, **fields: object) -> Verdict:
        """Is call for asyncio."""
        return await self._client.acheck(self._event("call", fields, call_id=call_id, tool=tool, args=args))

    def result(self, call_id: str, result: object, **fields: object) -> Verdict:
        """Comes before the model sees the result. On a block, give it the verdict's message instead."""
        return self._client.check(self._event("result", fields, call_id=call_id, result=result))

    async def aresult(self, call_id: str, result: object, **fields: object) -> Verdict:
        """Is result for asyncio."""
        return await self._client.acheck(self._event("result", fields, call_id=call_id, result=result))

    def reply(self, text: str, **fields: object) -> None:
        self._client.emit(self._event("reply", fields, text=text))

    def end(self) -> None:
        self._client.emit(self._event("end", {}))

    def _event(self, kind: str, fields: Mapping[str, object], **content: object) -> dict[str, object]:
        return {**self._fields, **fields, **content, "kind": kind}
