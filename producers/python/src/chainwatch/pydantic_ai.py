"""A capability for pydantic-ai's agents."""

import uuid
from collections.abc import Sequence
from typing import Any

from pydantic_ai import RunContext, messages
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapToolExecuteHandler
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ModelRetry, ToolFailed, ToolFailedError, ToolRetryError
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.tools import ToolDefinition

from . import _history as history
from ._client import Client
from ._history import Event, Step
from ._watcher import Call, Watcher

__all__ = ["Chainwatch"]


class Chainwatch(AbstractCapability[Any]):
    """The session is the run's conversation_id."""

    def __init__(self, client: Client | None = None) -> None:
        self._watcher = Watcher(client, "pydantic-ai")

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def before_model_request(self, ctx: RunContext[Any], request_context: ModelRequestContext) -> ModelRequestContext:
        with self._watcher.reading():
            parameters = request_context.model_request_parameters
            servers: dict[str | None, list[Event]] = {}
            for tool in parameters.function_tools:
                definition = history.definition(tool.name, tool.description, tool.parameters_json_schema)
                servers.setdefault(_server(tool), []).append(definition)
            steps = [step for server, definitions in servers.items() for step in history.tools(definitions, server)]
            for part in parameters.instruction_parts or []:
                steps += history.prompt(part.content, "system")
            self._watcher.report(self._labels(ctx), steps + _read(ctx, request_context))
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: messages.ModelResponse
    ) -> messages.ModelResponse:
        with self._watcher.reading():
            self._watcher.report(self._labels(ctx), _read(ctx, request_context, response))
        return response

    async def after_tool_validate(
        self, ctx: RunContext[Any], *, call: messages.ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        # An external tool runs outside the agent, so this is the last hook that sees its call.
        if tool_def.kind == "external":
            (await self._admit(ctx, call, tool_def)).defer()
        return args

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: messages.ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        watched = await self._admit(ctx, call, tool_def)
        try:
            with watched.running():
                output = await handler(args)
        except (ModelRetry, ToolRetryError, ToolFailed, ToolFailedError) as error:
            # The model reads these, so they can carry an attack like any result.
            if (verdict := await watched.finish(str(error), True).async_wait()).block:
                raise ToolFailed(verdict.message) from None
            raise
        except (ApprovalRequired, CallDeferred):
            watched.defer()
            raise
        except BaseException as error:
            watched.fail(error)
            raise
        if (verdict := await watched.finish(_content(output)).async_wait()).block:
            raise ToolFailed(verdict.message)
        return output

    async def _admit(self, ctx: RunContext[Any], call: messages.ToolCallPart, tool: ToolDefinition) -> Call:
        step = history.call(call.tool_call_id, call.tool_name, call.args)
        step.event["server"] = _server(tool)
        watched = self._watcher.start(self._labels(ctx), step)
        # Unlike ModelRetry, ToolFailed does not count against the tool's retries, which would end the run.
        if (verdict := await watched.check.async_wait()).block:
            raise ToolFailed(verdict.message)
        return watched

    def _labels(self, ctx: RunContext[Any]) -> Event:
        session = ctx.conversation_id or ctx.run_id or str(uuid.uuid4())
        return (self._watcher.labels(session, ctx.agent.name if ctx.agent else None) or {}) | {"user": ctx.user_id}


def _server(tool: ToolDefinition) -> str | None:
    return None if tool.toolset_id == "<agent>" else tool.toolset_id


def _content(value: object) -> object:
    if isinstance(value, messages.ToolReturn):
        return _content([value.return_value, value.content] if value.content else value.return_value)
    if isinstance(value, messages.BinaryContent):
        return value.data if value.media_type.startswith("text/") else f"[{value.media_type} left out by chainwatch]"
    return [_content(item) for item in value] if isinstance(value, list) else value


def _text(content: str | Sequence[object]) -> str:
    parts = [content] if isinstance(content, str) else content
    return "\n".join(
        part if isinstance(part, str) else part.content for part in parts if isinstance(part, str | messages.TextContent)
    )


def _read(ctx: RunContext[Any], request: ModelRequestContext, *answer: messages.ModelResponse) -> list[Step]:
    parameters = request.model_request_parameters
    servers = {tool.name: _server(tool) for tool in parameters.function_tools}
    outputs = {tool.name for tool in parameters.output_tools}
    steps = []
    for message in [*request.messages, *answer]:
        after_result = False
        for part in message.parts:
            if isinstance(part, messages.SystemPromptPart):
                steps += history.prompt(part.content, "system")
            elif isinstance(part, messages.UserPromptPart):
                # A tool's extra content follows its result as a user's prompt.
                origin = "agent" if after_result and part.content != ctx.prompt else "user"
                steps += history.prompt(_text(part.content), origin, part.timestamp.isoformat())
            elif isinstance(part, messages.TextPart):
                steps += history.reply(part.content)
            elif isinstance(part, messages.BaseToolCallPart) and part.tool_name in outputs:
                steps += history.reply(part.args_as_json_str())
            elif isinstance(part, messages.BaseToolCallPart):
                steps.append(history.call(part.tool_call_id, part.tool_name, part.args))
                steps[-1].event["server"] = servers.get(part.tool_name)
            elif isinstance(part, messages.BaseToolReturnPart) and part.tool_name not in outputs:
                after_result = True
                steps.append(history.result(part.tool_call_id, _content(part.content), part.outcome != "success"))
                steps[-1].event["outcome"] = "denied" if part.outcome == "denied" else None
    return steps
