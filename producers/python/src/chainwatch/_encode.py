"""Turns any Python value into an event's line. Odd content becomes text, so that it cannot go unrecorded."""

import base64
import dataclasses
import enum
import json
import math
import re
from collections import deque
from collections.abc import Mapping
from typing import Any

# The collector takes 16 MiB, and adds to an event. Its markers are often longer than the secrets.
MAX_LINE_BYTES = 15 << 20
MAX_DEPTH = 150
# Shared references can unfold into far more values than the memory holds.
MAX_VALUES = 1_000_000
MAX_LABEL = 1024
CUT = "\n[cut by chainwatch]\n"

_CONTENT = ("text", "instructions", "args", "result", "tools")
_SURROGATE = re.compile("[\ud800-\udfff]")
_FIRST_WORD = re.compile(r"\S{0,4096}")


class _Copier:
    """Copies a value into JSON's types, and notes whether anything was left out."""

    def __init__(self) -> None:
        self.cut = False
        self._left = MAX_VALUES
        self._parents: set[int] = set()

    def copy(self, value: object) -> Any:
        self._left -= 1
        if value is None or isinstance(value, str | bool):
            return value
        if id(value) in self._parents or len(self._parents) >= MAX_DEPTH or self._left < 0:
            self.cut = True
            return CUT
        self._parents.add(id(value))
        try:
            return self._convert(value)
        except Exception:
            self.cut = True
            return f"[unreadable {type(value).__name__}]"
        finally:
            self._parents.discard(id(value))

    def _convert(self, value: Any) -> Any:
        if isinstance(value, enum.Enum):
            return self.copy(value.value)
        if isinstance(value, int):
            return value if value.bit_length() < 2000 else hex(value)
        if isinstance(value, float):
            return value if math.isfinite(value) else str(value)
        if isinstance(value, bytes | bytearray | memoryview):
            try:
                return bytes(value).decode()
            except UnicodeDecodeError:
                return base64.b64encode(value).decode()
        if isinstance(value, Mapping):
            return {str(key): self.copy(item) for key, item in list(value.items())}
        if isinstance(value, list | tuple | set | frozenset | deque):
            return [self.copy(item) for item in list(value)]
        if callable(getattr(type(value), "model_dump", None)):
            return self.copy(value.model_dump())
        if dataclasses.is_dataclass(type(value)):
            return {field.name: self.copy(getattr(value, field.name)) for field in dataclasses.fields(value)}
        # Iterators end up here too: reading one would take its items from the agent.
        return str(value)


def plain(value: object) -> Any:
    """Returns a copy of value in JSON's types."""
    return _Copier().copy(value)


def dump(value: object) -> bytes:
    """Returns the JSON of a value that is already in JSON's types."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text).encode()


def arguments(args: object) -> object:
    """Reads a JSON object out of a string, so that a call is worded alike whichever form it came in."""
    if isinstance(args, str):
        try:
            parsed = json.loads(args or "{}")
        except (ValueError, RecursionError):
            return {"input": args}
        return parsed if isinstance(parsed, dict) else {"input": args}
    return args


def encode(event: Mapping[str, object]) -> bytes:
    """Returns the event's line, within the collector's limits."""
    fields: dict[str, Any] = {}
    for name, value in event.items():
        copier = _Copier()
        if value is not None:
            fields[name] = copier.copy(arguments(value) if name == "args" else value)
        if copier.cut:
            fields["truncated"] = True
    for name in ("text", "instructions"):
        if not isinstance(fields.get(name, ""), str):
            fields[name] = dump(fields[name]).decode()
    line = dump(fields)
    limit = MAX_LINE_BYTES // 2
    while len(line) > MAX_LINE_BYTES and limit > MAX_LABEL:
        fields = {name: _shorten(name, value, limit) for name, value in fields.items()} | {"truncated": True}
        line, limit = dump(fields), limit // 2
    return line + b"\n"


def _shorten(name: str, value: Any, limit: int) -> Any:
    """Cuts the longest strings and, only if that is not enough, the content as a whole."""
    value = _cut_strings(value, limit if name in _CONTENT else MAX_LABEL)
    if name not in _CONTENT or isinstance(value, str) or limit > MAX_LINE_BYTES // 8:
        return value
    text = dump(value).decode()
    if len(text) <= 4 * limit:
        return value
    text = _cut_middle(text, limit)
    return {"args": {"input": text}, "tools": [{"name": "cut", "description": text}]}.get(name, text)


def _cut_strings(value: Any, limit: int) -> Any:
    if isinstance(value, dict):
        return {key: _cut_strings(item, limit) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut_strings(item, limit) for item in value]
    return _cut_middle(value, limit) if isinstance(value, str) else value


def _cut_middle(text: str, limit: int) -> str:
    """Keeps both ends, where planted instructions tend to be."""
    if len(text) <= limit:
        return text
    # The words at the cut go too, because the collector would not know half a secret.
    head = _FIRST_WORD.sub("", text[: limit // 2][::-1], count=1)[::-1]
    return head + CUT + _FIRST_WORD.sub("", text[-(limit // 2) :], count=1)
