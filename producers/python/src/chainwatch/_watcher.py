"""What the frameworks' adapters share. Calls are checked where they run; all else is read from the history."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass

from ._check import Check
from ._client import Client
from ._history import Event, Memory, Step, identify, numbered

# The session whose tool is running. An agent that the tool starts takes its orders from a model, not from the user.
_caller: ContextVar[str | None] = ContextVar("chainwatch_caller", default=None)


class Watcher:
    def __init__(self, client: Client | None, source: str) -> None:
        self.client = client or Client()
        self._source = source
        self._reported = Memory()

    def __deepcopy__(self, memo: object) -> "Watcher":
        return self

    def labels(self, session: str | None, agent: str | None) -> Event | None:
        """Returns the fields that a run's events share, or None while its session has no name."""
        if caller := _caller.get():
            return {"session": caller, "source": self._source, "subagent": agent or "subagent"}
        return {"session": session, "source": self._source, "agent": agent or self._source} if session else None

    def report(self, labels: Event, history: Sequence[Step], *, new_run: bool = False) -> None:
        """Sends the steps that the session has not had. A call with no result yet is left to its check.

        The prompt that starts a new run is sent even if an earlier one had the same words and has left the history.
        """
        events = identify(self.client, history)
        if new_run and events and events[-1].get("origin") == "user":
            events[-1]["id"] = self._unused(labels["session"], "", events[-1]["id"])
        answered = {event["call_id"] for event in events if event["kind"] == "result"}
        for event in events:
            if self._reported.get(labels["session"], event["id"]) is not None:
                continue
            if event["kind"] == "call" and event["call_id"] not in answered:
                continue
            if event.get("origin") == "user" and "subagent" in labels:
                event["origin"] = "agent"
            if self.client._is_refusal(event.get("result")) or self.client.emit(labels | event):
                self._reported.put(labels["session"], event["id"])

    def start(self, labels: Event, step: Step) -> "Call":
        """Sends a call that is about to run. One that was deferred keeps its id, and so counts once."""
        session = labels["session"]
        name = self._unused(session, "result:", step.event["call_id"])
        self._reported.put(session, "call:" + name)
        self._reported.put(session, "result:" + name)
        labels = labels | {"call_id": name, "tool": step.event["tool"], "server": step.event.get("server")}
        return Call(self.client, self._reported, labels, self.client._begin(step.event | labels | {"id": "call:" + name}))

    def _unused(self, session: str, prefix: str, name: str) -> str:
        """Numbers a name until the session has no id that is the prefix and that name."""
        names = (numbered(name, count) for count in itertools.count(1))
        return next(name for name in names if self._reported.get(session, prefix + name) is None)

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Keeps history that cannot be read from breaking the agent, and records the gap."""
        try:
            yield
        except Exception as error:
            labels = {"session": "emitter-" + self.client._host, "source": self._source}
            self.client._unchecked(labels, f"the history cannot be read ({type(error).__name__})", can_block=False)


@dataclass
class Call:
    client: Client
    reported: Memory
    labels: Event
    check: Check

    def finish(self, result: object, is_error: bool = False) -> Check:
        return self.client._begin(self._result(result, is_error))

    def fail(self, error: BaseException) -> None:
        """Reports an exception that the model will not get as it is."""
        outcome = None if isinstance(error, Exception) else "cancelled"
        self.client.emit(self._result(f"{type(error).__name__}: {error}", True) | {"outcome": outcome})

    def defer(self) -> None:
        """Leaves the call open: it will run again after an approval, or its result will come in the history."""
        self.reported.forget(self.labels["session"], "result:" + self.labels["call_id"])

    def enter(self) -> None:
        """Is running, for a task that ends with the call."""
        _caller.set(self.labels["session"])

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Makes any agent that the tool starts a subagent of this session."""
        before = _caller.set(self.labels["session"])
        try:
            yield
        finally:
            _caller.reset(before)

    def _result(self, result: object, is_error: bool) -> Event:
        return self.labels | {"kind": "result", "id": "result:" + self.labels["call_id"], "result": result, "is_error": is_error}
