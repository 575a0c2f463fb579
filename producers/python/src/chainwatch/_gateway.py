"""Follows conversations through a gateway, which sees the whole history in each request."""

import uuid
from dataclasses import dataclass

from ._check import Verdict
from ._client import Client
from ._history import Event, Memory, Step, identify, opening


@dataclass
class Request:
    # What sets the caller apart, such as a key's hash and the end user.
    caller: object
    # The session that the caller named, and the response whose history the provider keeps.
    named: str | None
    previous: str | None
    labels: Event
    history: list[Step]


class Gateway:
    def __init__(self, client: Client) -> None:
        self.client = client
        # The steps that were sent, each with the message that stands in for it if it is withheld.
        self._reported = Memory()
        # The sessions of responses and calls, for requests that come without their history.
        self._sessions = Memory()

    async def before(self, request: Request) -> None:
        """Reports what is new in the history, and replaces withheld results. It never refuses, so old history wedges nothing."""
        session = self._session(request, request.history)
        if session is None:
            return
        checks = []
        for step, event in zip(request.history, identify(self.client, request.history), strict=True):
            event |= request.labels | {"session": session}
            if step.place is None:
                self._emit_once(event)
                continue
            # A result that comes again with other content must be judged again.
            key = session, self.client._digest(event["id"], event["result"])
            known = self._reported.get(*key)
            if known is None:
                checks.append((step, key, self.client._begin(event)))
            elif known:
                _withhold(step, known)
        for step, key, check in checks:
            verdict = await check.async_wait()
            if verdict.block:
                _withhold(step, verdict.message)
            # What was withheld only for want of a verdict is asked about again.
            if not (verdict.block and verdict.error):
                self._reported.put(*key, value=verdict.message)

    async def after(self, request: Request, answer: list[Step], response_id: str) -> Verdict:
        """Reports the model's answer, and says whether the client may have it."""
        steps = request.history + answer
        session = self._session(request, steps) or str(uuid.uuid4())
        events = [event | request.labels | {"session": session} for event in identify(self.client, steps)]
        caller = self.client._digest(request.caller)
        self._sessions.put(caller, response_id, value=session)
        checks = []
        for index, event in enumerate(events):
            if index < len(request.history):
                # A first request has no session until now. Results were reported before they were withheld.
                if event["kind"] != "result":
                    self._emit_once(event)
            elif event["kind"] == "call":
                self._reported.put(session, event["id"])
                self._sessions.put(caller, event["call_id"], value=session)
                checks.append((event, self.client._begin(event)))
            else:
                self._emit_once(event)
        verdicts = [await check.async_wait() for _, check in checks]
        refusal = next((verdict for verdict in verdicts if verdict.block), Verdict())
        for (event, _), verdict in zip(checks, verdicts, strict=True):
            if refusal.block and not verdict.block:
                closed = {"kind": "result", "id": None, "args": None, "is_error": True, "outcome": "cancelled"}
                self.client.emit(event | closed)
        return refusal

    def _emit_once(self, event: Event) -> None:
        if self._reported.get(event["session"], event["id"]) is None and self.client.emit(event):
            self._reported.put(event["session"], event["id"])

    def _session(self, request: Request, steps: list[Step]) -> str | None:
        """Each name depends on the caller, so that nobody can write into another's session."""
        caller = self.client._digest(request.caller)
        if request.named:
            return f"{request.named[:200]}@{caller[:16]}"
        if request.previous:
            clues = [request.previous] + [step.event["call_id"] for step in request.history if step.kind == "result"]
            known = next(filter(None, (self._sessions.get(caller, clue) for clue in clues)), None)
            return known or self.client._digest(caller, request.previous)
        start = opening(self.client, steps)
        return start and self.client._digest(caller, start)


def _withhold(step: Step, message: str) -> None:
    if step.place is not None:
        holder, key = step.place
        if holder.get("type") == "shell_call_output":
            holder[key] = [{"stdout": "", "stderr": message, "outcome": {"type": "exit", "exit_code": 1}}]
        else:
            holder[key] = [] if key == "tools" else message
