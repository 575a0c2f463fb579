"""Gives the steps of a conversation's history stable ids, so that history which comes again counts once."""

import contextlib
from collections import Counter, OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ._client import Client
from ._encode import arguments

REMEMBERED = 100_000

Event = dict[str, Any]


@dataclass
class Step:
    """An event without its session and id."""

    event: Event
    # What tells its message from another with the same words, such as the framework's id for it.
    mark: str = ""
    # The object whose key holds a result, for a gateway to withhold it.
    place: tuple[dict[str, Any], str] | None = None

    @property
    def kind(self) -> str:
        return str(self.event["kind"])


def prompt(text: str, origin: str, mark: str = "") -> list[Step]:
    return [Step({"kind": "prompt", "text": text.strip(), "origin": origin}, mark)] if text.strip() else []


def reply(text: str, mark: str = "") -> list[Step]:
    return [Step({"kind": "reply", "text": text.strip()}, mark)] if text.strip() else []


def call(call_id: object, tool: object, args: object, mark: str = "") -> Step:
    return Step({"kind": "call", "call_id": str(call_id or tool), "tool": str(tool), "args": arguments(args or {})}, mark)


def result(call_id: object, content: object, is_error: bool = False) -> Step:
    return Step({"kind": "result", "call_id": str(call_id), "result": content, "is_error": is_error})


def tools(definitions: Sequence[object], server: str | None = None) -> list[Step]:
    return [Step({"kind": "tools", "server": server, "tools": definitions})] if definitions else []


def definition(name: object, description: object, schema: object) -> Event:
    return {"name": name, "description": description or "", "inputSchema": schema or {}}


def numbered(call_id: str, count: int) -> str:
    """Some model servers give many calls one id. Transcripts number them in the same way."""
    return call_id if count <= 1 else f"{call_id}#{count}"


def identify(client: Client, steps: Iterable[Step]) -> list[Event]:
    """Returns each step's event with its id."""
    counts: Counter[str] = Counter()
    called: dict[str, Event] = {}
    events = []
    for step in steps:
        event = dict(step.event)
        if step.kind == "call":
            name = event["call_id"]
            counts[name] += 1
            event["call_id"] = numbered(name, counts[name])
            called[name] = {key: event.get(key) for key in ("call_id", "tool", "server")}
        elif step.kind == "result":
            event |= called.get(event["call_id"], {})
        else:
            name = f"{step.kind}:{client._digest(step.mark, event.get('text'), event.get('server'), event.get('tools'))}"
            counts[name] += 1
            event["id"] = numbered(name, counts[name])
        events.append({"id": f"{step.kind}:{event.get('call_id')}", **event})
    return events


def opening(client: Client, steps: Sequence[Step]) -> str | None:
    """Names a conversation by its first prompt and the model's first answer, or returns None until there is one.

    The prompt alone would join all runs of one job. System prompts are left out, because they often hold the time.
    """
    first: object = None
    for step in steps:
        if step.kind == "prompt":
            if first is None and step.event["origin"] == "user":
                first = step.event["text"]
        elif step.kind != "tools":
            return client._digest(first, step.mark, step.event.get("call_id") or step.event.get("text"))
    return None


class Memory:
    """A map that forgets what was used longest ago. It takes no lock, which a fork could leave held."""

    def __init__(self) -> None:
        self._entries: OrderedDict[tuple[str, ...], str] = OrderedDict()

    def get(self, *key: str) -> str | None:
        with contextlib.suppress(KeyError):
            self._entries.move_to_end(key)
        return self._entries.get(key)

    def put(self, *key: str, value: str = "") -> None:
        self._entries[key] = value
        if len(self._entries) > REMEMBERED:
            self._entries.popitem(last=False)

    def forget(self, *key: str) -> None:
        self._entries.pop(key, None)
