"""Puts a streamed answer together again, in any of the three APIs."""

import json
import re
from typing import Any

from . import _wire
from ._encode import plain
from ._history import Step

_FRAME_END = re.compile(rb"\r?\n\r?\n")
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")


class Assembly:
    def __init__(self) -> None:
        # Set from the first sign of a call, or of the end, after which a client may hang up.
        self.hold = False
        self.response_id = ""
        self._unframed = b""
        # Chat's text by choice, and its calls by choice and index.
        self._texts: dict[int, list[str]] = {}
        self._calls: dict[tuple[int, int], dict[str, list[str]]] = {}
        # Anthropic's blocks with the pieces of each, and the items of Responses.
        self._blocks: dict[int, tuple[dict[str, Any], list[str]]] = {}
        self._items: list[dict[str, Any]] = []

    def add(self, chunk: object) -> None:
        """Takes an event, or raw bytes of server-sent events that may end anywhere."""
        if not isinstance(chunk, bytes | str):
            self._event(plain(chunk))
            return
        *frames, self._unframed = _FRAME_END.split(self._unframed + (chunk.encode() if isinstance(chunk, str) else chunk))
        for frame in frames:
            data = b"\n".join(line[5:] for line in frame.splitlines() if line.startswith(b"data:")).strip()
            if data and data != b"[DONE]":
                self._event(json.loads(data))

    @property
    def between_events(self) -> bool:
        return not self._unframed.strip()

    def steps(self) -> list[Step]:
        self.add(b"\n\n")
        messages: list[dict[str, Any]] = [{"content": "".join(pieces)} for pieces in self._texts.values()]
        for pieces in self._calls.values():
            function = {"name": "".join(pieces["name"]), "arguments": "".join(pieces["arguments"])}
            messages.append({"tool_calls": [{"id": next(filter(None, pieces["id"]), None), "function": function}]})
        messages.append({"content": [_whole_block(block, "".join(pieces)) for block, pieces in self._blocks.values()]})
        return _wire.read_items([{"role": "assistant", **message} for message in messages] + self._items)

    def _event(self, event: dict[str, Any]) -> None:
        kind = event.get("type") or ""
        self.hold |= kind in _LAST_EVENTS
        for choice in event.get("choices") or []:
            self._chat(choice.get("index") or 0, choice.get("delta") or {})
        if kind == "content_block_start":
            self._blocks[event["index"]] = event["content_block"], []
            self.hold |= event["content_block"]["type"] == "tool_use"
        elif kind == "content_block_delta":
            self._blocks[event["index"]][1].append(event["delta"].get("text") or event["delta"].get("partial_json") or "")
        elif kind.startswith("response.output_item."):
            self.hold |= any(step.kind == "call" for step in _wire.read_items([event["item"]])[-1:])
            if kind.endswith(".done"):
                self._items.append(event["item"])
        elif kind in _LAST_EVENTS and "response" in event:
            self.response_id = event["response"].get("id") or ""
            self._items = event["response"].get("output") or self._items

    def _chat(self, choice: int, delta: dict[str, Any]) -> None:
        self._texts.setdefault(choice, []).append(delta.get("content") or "")
        legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for piece in delta.get("tool_calls") or legacy:
            self.hold = True
            inner = piece.get("function") or piece.get("custom") or {}
            call = self._calls.setdefault((choice, piece.get("index") or 0), {"id": [], "name": [], "arguments": []})
            call["id"].append(piece.get("id") or "")
            if inner.get("name") and inner["name"] not in call["name"]:  # Some servers repeat it in each piece.
                call["name"].append(inner["name"])
            call["arguments"].append(inner.get("arguments") or inner.get("input") or "")


def _whole_block(block: dict[str, Any], pieces: str) -> dict[str, Any]:
    if block["type"] == "text":
        return {**block, "text": (block.get("text") or "") + pieces}
    return {**block, "input": pieces} if pieces else block
