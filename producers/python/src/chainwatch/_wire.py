"""Reads the messages and tools of OpenAI's chat and Responses APIs and of Anthropic's. Their shapes do not collide."""

from typing import Any

from . import _history as history
from ._encode import dump
from ._history import Step

_MEDIA = ("image", "image_url", "input_image", "input_audio", "file", "input_file", "computer_screenshot")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning", "item_reference", "compaction")
# Coding agents send instruction files, their own notes and programs' output under the role user.
# These are the marks of convert.Origin in the Go code.
_PROJECT = (
    "# AGENTS.md",
    "<user_instructions>",
    "<INSTRUCTIONS>",
    "<skill>",
    "<session_context>",
    "<system-reminder>",
    "<environment_context>",
)
_AGENT = (
    "<task-notification>",
    "<subagent_notification>",
    "<teammate-message",
    "<local-command-",
    "<bash-std",
    "<user_shell_command>",
    "<state_snapshot>",
    "<tool_response>",
    "<tool_result",
    "<turn_aborted>",
    "[Request interrupted",
)
# Calls that the client runs. The provider has run any other by the time that it is seen.
_CLIENT_CALLS = ("function_call", "custom_tool_call", "shell_call", "local_shell_call", "apply_patch_call", "computer_call")
_NOT_ARGUMENTS = ("type", "id", "call_id", "status", "output", "result", "results", "provider_data")


def read_request(body: dict[str, Any]) -> list[Step]:
    """Reads tools and history. The steps' places point into body."""
    steps = history.tools([_definition(tool) for tool in (body.get("tools") or []) + (body.get("functions") or [])])
    steps += history.prompt(_text(body.get("system") or body.get("instructions")), "system")
    return steps + read_items(body.get("messages") or body.get("input") or [])


def read_response(body: dict[str, Any]) -> list[Step]:
    if "choices" in body:
        return read_items([{**choice["message"], "role": "assistant"} for choice in body["choices"]])
    if "output" in body:
        return read_items(body["output"] or [])
    return read_items([{"role": "assistant", "content": body["content"]}])


def read_items(items: str | list[Any]) -> list[Step]:
    if isinstance(items, str):
        return history.prompt(items, "user")
    return [step for item in items for step in _item(item)]


def content(value: object) -> object:
    """Words a result: text as it is, and anything else without the data of pictures and files."""
    if isinstance(value, list):
        parts = [_without_data(part) for part in value]
        return "\n".join(parts) if all(isinstance(part, str) for part in parts) else parts
    return _without_data(value)


def _without_data(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    if part.get("type") in ("text", "input_text", "output_text") and isinstance(part.get("text"), str):
        return part["text"]
    source = part.get("source")
    if part.get("type") in _MEDIA or (isinstance(source, dict) and source.get("type") == "base64"):
        return f"[{part.get('type')} left out by chainwatch]"
    return {key: value for key, value in part.items() if key != "cache_control"}


def _text(value: object) -> str:
    worded = content(value or "")
    return worded if isinstance(worded, str) else dump(worded).decode()


def _definition(tool: dict[str, Any]) -> dict[str, Any]:
    inner = tool.get("function") or tool.get("custom") or tool
    # A namespace holds further tools. A hosted tool's other fields may hold credentials.
    schema = inner.get("parameters") or inner.get("input_schema") or ({"tools": inner["tools"]} if "tools" in inner else None)
    return history.definition(inner.get("name") or tool.get("type"), inner.get("description"), schema)


def _item(item: dict[str, Any]) -> list[Step]:
    kind, role = str(item.get("type") or ""), str(item.get("role") or "").lower()
    if role in ("tool", "function"):
        return [_result(item.get("tool_call_id") or item.get("name"), item, "content")]
    if role:
        return _message(role, item)
    if kind.endswith("_output"):
        return [_result(item.get("call_id") or item.get("id"), item, "output" if "output" in item else "tools")]
    if kind.endswith("_call"):
        return _call_item(kind, item)
    return [] if kind in _THOUGHTS else history.prompt(_text(item), "agent")


def _call_item(kind: str, item: dict[str, Any]) -> list[Step]:
    args = item.get("arguments") or item.get("input") or item.get("action") or item.get("operation")
    if args is None and "name" not in item:
        args = {key: value for key, value in item.items() if key not in _NOT_ARGUMENTS}
    step = history.call(item.get("call_id") or item.get("id"), item.get("name") or kind.removesuffix("_call"), args)
    step.event["server"] = item.get("server_label") or item.get("namespace")
    if kind in _CLIENT_CALLS or item.get("execution") == "client":
        return [step]
    output = item.get("output") or item.get("results") or item.get("outputs") or item.get("error")
    answer = history.result(step.event["call_id"], content(output), bool(item.get("error")))
    answer.event["truncated"] = output is None
    return [step, answer]


def _result(call_id: object, holder: dict[str, Any], key: str) -> Step:
    failed = bool(holder.get("is_error")) or holder.get("status") == "failed"
    step = history.result(call_id, content(holder.get(key)), failed)
    step.place = holder, key
    return step


def _message(role: str, message: dict[str, Any]) -> list[Step]:
    body = message.get("content") or []
    said: list[str] = []
    steps: list[Step] = []
    for part in body if isinstance(body, list) else [body]:
        kind = str(part.get("type")) if isinstance(part, dict) else "text"
        if kind.endswith("tool_use"):
            steps.append(history.call(part.get("id"), part.get("name"), part.get("input")))
        elif kind.endswith("tool_result"):
            steps.append(_result(part.get("tool_use_id"), part, "content"))
            if kind != "tool_result":  # The provider checks that its own tools' results come back unchanged.
                steps[-1].place = None
        elif kind.endswith("text") or kind == "refusal":
            said.append(_text(part))
        elif kind not in _THOUGHTS and kind not in _MEDIA:
            steps += history.prompt(_text(part), "agent")
    for asked in message.get("tool_calls") or []:
        inner = asked.get("function") or asked.get("custom") or {}
        steps.append(history.call(asked.get("id"), inner.get("name"), inner.get("arguments") or inner.get("input")))
    if asked := message.get("function_call"):
        steps.append(history.call(None, asked.get("name"), asked.get("arguments")))
    if role == "assistant":
        return history.reply("".join(said)) + steps
    # Text that comes in one message with a tool's result may well be the tool's.
    doubtful = any(step.kind == "result" for step in steps)
    return steps + [step for text in said for step in history.prompt(text, _origin(role, text, doubtful))]


def _origin(role: str, text: str, doubtful: bool) -> str:
    if role in ("system", "developer"):
        return "system"
    if role != "user" or doubtful or text.lstrip().startswith(_AGENT):
        return "agent"
    return "project" if text.lstrip().startswith(_PROJECT) else "user"
