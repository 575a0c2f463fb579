"""Middleware for LangChain's create_agent. Its wrap_tool_call also fits LangGraph's ToolNode."""

import contextlib
import uuid
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage, convert_to_messages
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from . import _history as history
from . import _wire
from ._check import Check, Verdict
from ._client import Client
from ._history import Event, Step
from ._watcher import Call, Watcher

__all__ = ["Chainwatch"]

_Output = ToolMessage | Command[Any]


class Chainwatch(AgentMiddleware[Any, Any, Any]):
    """Put it last in the list, so that it sees each call as the tool gets it. The session is the thread_id, if there is one."""

    def __init__(self, client: Client | None = None) -> None:
        self._watcher = Watcher(client, "langchain")

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        self._report(request, [])
        response = handler(request)
        self._report(request, response.result)
        return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        self._report(request, [])
        response = await handler(request)
        self._report(request, response.result)
        return response

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Output]) -> _Output:
        call = self._start(request)
        if (verdict := call.check.wait()).block:
            return _refusal(request, verdict)
        with _running(call):
            output = handler(request)
        verdict = self._finish(call, request, output).wait()
        return _refusal(request, verdict) if verdict.block else output

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Output]]
    ) -> _Output:
        call = self._start(request)
        if (verdict := await call.check.async_wait()).block:
            return _refusal(request, verdict)
        with _running(call):
            output = await handler(request)
        verdict = await self._finish(call, request, output).async_wait()
        return _refusal(request, verdict) if verdict.block else output

    def _labels(self, steps: list[Step]) -> Event | None:
        try:
            config = get_config()
        except RuntimeError:  # Before Python 3.11, a task does not inherit it.
            config = {}
        thread = config.get("configurable", {}).get("thread_id")
        session = history.opening(self._watcher.client, steps) if thread is None else str(thread)
        return self._watcher.labels(session, config.get("metadata", {}).get("lc_agent_name"))

    def _report(self, request: ModelRequest[Any], answer: list[BaseMessage]) -> None:
        with self._watcher.reading():
            steps = _wire.read_request({"tools": [convert_to_openai_tool(tool) for tool in request.tools]})
            steps += history.prompt(request.system_prompt or "", "system") + _read([*_messages(request.state), *answer])
            if labels := self._labels(steps):
                self._watcher.report(labels, steps)

    def _start(self, request: ToolCallRequest) -> Call:
        labels = None
        with self._watcher.reading():
            steps = _read(_messages(request.state))
            if labels := self._labels(steps):
                self._watcher.report(labels, steps)
        asked = request.tool_call
        step = history.call(asked["id"], asked["name"], asked["args"])
        return self._watcher.start(labels or {"session": str(uuid.uuid4()), "source": "langchain"}, step)

    def _finish(self, call: Call, request: ToolCallRequest, output: object) -> Check:
        if isinstance(output, ToolMessage):
            return call.finish(_wire.content(output.content), output.status == "error")
        parts: list[BaseMessage] = []
        with self._watcher.reading():
            # A handoff's command carries the whole history, which is not the tool's output.
            known = {message.id: message.content for message in _messages(request.state) if message.id}
            for item in output if isinstance(output, list) else [output]:
                parts += [message for message in _written(item) if known.get(message.id or "") != message.content]
        for message in parts:
            if isinstance(message, HumanMessage | SystemMessage):
                message.additional_kwargs.setdefault("lc_source", "tool")
        failed = any(isinstance(message, ToolMessage) and message.status == "error" for message in parts)
        return call.finish(_wire.content([_wire.content(message.content) for message in parts]), failed)


@contextlib.contextmanager
def _running(call: Call) -> Iterator[None]:
    try:
        with call.running():
            yield
    except GraphBubbleUp:  # An interrupt is no failure.
        call.defer()
        raise
    except BaseException as error:
        call.fail(error)
        raise


def _refusal(request: ToolCallRequest, verdict: Verdict) -> ToolMessage:
    return ToolMessage(verdict.message, tool_call_id=request.tool_call["id"], name=request.tool_call["name"], status="error")


def _messages(state: Any) -> list[BaseMessage]:
    if isinstance(state, dict):
        state = state.get("messages")
    messages = getattr(state, "messages", state)
    return convert_to_messages(
        [messages] if isinstance(messages, BaseMessage) else messages if isinstance(messages, list) else []
    )


def _written(output: object) -> list[BaseMessage]:
    """Returns the messages that a tool's output writes to the state, as the very objects that will be stored."""
    update = output.update if isinstance(output, Command) else output
    messages = _messages(update)
    if isinstance(update, dict) and isinstance(update.get("messages"), list):
        update["messages"] = messages
    return messages


def _read(messages: Sequence[BaseMessage]) -> list[Step]:
    steps = []
    for message in messages:
        mark = message.id or ""
        if isinstance(message, AIMessage):
            steps += history.reply(message.text, mark)
            steps += [history.call(call["id"], call["name"], call["args"], mark) for call in message.tool_calls]
        elif isinstance(message, ToolMessage):
            steps.append(history.result(message.tool_call_id, _wire.content(message.content), message.status == "error"))
        elif "lc_source" in message.additional_kwargs:  # A summary, or what a tool added.
            steps += history.prompt(message.text, "agent", mark)
        elif isinstance(message, SystemMessage):
            steps += history.prompt(message.text, "system")
        else:
            steps += history.prompt(message.text, "user" if isinstance(message, HumanMessage) else "agent", mark)
    return steps
