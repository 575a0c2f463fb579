"""Watches agents of the OpenAI Agents SDK, through their hooks and their tools' guardrails."""

import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakSet

import agents
from agents import Agent, RunContextWrapper, ToolGuardrailFunctionOutput
from agents.mcp import MCPToolCustomDataContext
from agents.tool import default_tool_error_function, get_function_tool_origin
from agents.tool_context import ToolContext

from . import _history as history
from . import _wire
from ._check import Verdict
from ._client import Client
from ._encode import plain
from ._history import Event, Memory, Step
from ._watcher import Call, Watcher

__all__ = ["watch"]

_AnyAgent = TypeVar("_AnyAgent", bound=Agent[Any])
_Context = RunContextWrapper[Any]
_Namer = str | Callable[[Any], str | None] | None

# Tools that run in this process and take no guardrails.
_UNGUARDED = (agents.ShellTool, agents.LocalShellTool, agents.ApplyPatchTool, agents.ComputerTool, agents.CustomTool)


def watch(agent: _AnyAgent, client: Client | None = None, *, session: _Namer = None) -> _AnyAgent:
    """Watches an agent, its MCP servers and the agents that it hands off to or has as tools, and returns it.

    session is a name, or a function from the run's context object to one. Without it, a conversation is known by its start.
    Watching an agent again, or a clone of it, replaces its client and session.
    """
    _Observer(Watcher(client, "openai-agents"), session).attach(agent)
    return agent


@dataclass
class _Turn:
    tools: list[Step] = field(default_factory=list)
    servers: dict[str, str | None] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)


class _Observer:
    def __init__(self, watcher: Watcher, session: _Namer) -> None:
        self._watcher, self._namer = watcher, session
        self._turns: WeakKeyDictionary[_Context, _Turn] = WeakKeyDictionary()
        self._calls: WeakKeyDictionary[_Context, Call] = WeakKeyDictionary()
        self.failed: WeakSet[_Context] = WeakSet()
        # The session of each call, for a run that is resumed after an approval.
        self._sessions = Memory()

    def attach(self, agent: Agent[Any]) -> None:
        observer = self
        # An agent that is watched again gives up its former subclass.
        base: type[Agent[Any]] = type(agent).__mro__[1] if "_chainwatch" in vars(type(agent)) else type(agent)

        # No hook shows the tools of a turn, with those of MCP servers. A subclass does, and lasts through clone().
        async def get_all_tools(this: Agent[Any], run_context: _Context) -> list[agents.Tool]:
            _hook(this)
            for server in this.mcp_servers:
                if not isinstance(server.custom_data_extractor, _ErrorSpotter):
                    server.custom_data_extractor = _ErrorSpotter(server.custom_data_extractor)
            tools = await base.get_all_tools(this, run_context)
            observer.take_tools(run_context, tools)
            observer.follow(tools)
            return tools

        agent.__class__ = type(base.__name__, (base,), {"get_all_tools": get_all_tools, "_chainwatch": self})
        _hook(agent)
        # A saved run resumes in the agent where it stopped, with no handoff to announce it.
        self.follow([*agent.handoffs, *agent.tools])

    def follow(self, links: Iterable[object]) -> None:
        """Watches the agents behind handoffs and tools, unless they are watched already."""
        for link in links:
            reference = getattr(link, "_agent_ref", None)
            target = reference() if reference else getattr(link, "_agent_instance", link)
            if isinstance(target, Agent) and _observer(target) is None:
                self.attach(target)

    def take_tools(self, context: _Context, tools: list[agents.Tool]) -> None:
        turn = self._turns[context] = _Turn()
        servers: dict[str | None, list[Event]] = {}
        for tool in tools:
            if isinstance(tool, agents.FunctionTool):
                origin = get_function_tool_origin(tool)
                server = turn.servers[tool.name] = origin.mcp_server_name if origin else None
                _guard(tool, server)
                servers.setdefault(server, []).append(history.definition(tool.name, tool.description, tool.params_json_schema))
            elif isinstance(tool, _UNGUARDED) and self._watcher.client.enforcing:
                self._watcher.client._outbox.warn(f"calls of {type(tool).__name__} are reported after they ran, and not blocked")
        turn.tools = [step for server, definitions in servers.items() for step in history.tools(definitions, server)]

    def report(self, context: _Context, agent: Agent[Any], items: list[Any], system: str | None, *, answer: bool) -> None:
        with self._watcher.reading():
            turn = self._turns.setdefault(context, _Turn())
            if not answer:
                turn.steps = turn.tools + history.prompt(system or "", "system")
            steps = _read(items, turn.servers)
            turn.steps += steps
            if labels := self._labels(context, agent, lambda: history.opening(self._watcher.client, turn.steps)):
                # Only an agent as a tool runs in a tool's context. When it is resumed, nothing else says so.
                if isinstance(context, ToolContext):
                    labels = {"session": labels["session"], "source": labels["source"], "subagent": agent.name}
                self._watcher.report(labels, turn.steps, new_run=not answer and context.usage.requests == 0)
                for step in steps:
                    if answer and step.kind == "call":
                        self._sessions.put(step.event["call_id"], value=labels["session"])

    async def check_call(self, data: agents.ToolInputGuardrailData, server: str | None) -> Verdict:
        context = data.context
        labels = self._labels(context, data.agent, lambda: self._sessions.get(context.tool_call_id) or str(uuid.uuid4()))
        step = history.call(context.tool_call_id, context.tool_name, context.tool_arguments)
        step.event["server"] = server
        call = self._calls[context] = self._watcher.start(labels or {}, step)
        call.enter()
        return await call.check.async_wait()

    async def check_result(self, data: agents.ToolOutputGuardrailData) -> Verdict:
        context, output = data.context, data.output
        call = self._calls.pop(context, None)
        if call is None:  # A subagent that is resumed skips the guardrail before it.
            await self.check_call(data, None)
            call = self._calls.pop(context)
        # The SDK has already turned an exception into text. Its span knows of it only while tracing is on.
        span = agents.get_current_span()
        own_words = default_tool_error_function(context, Exception()), f"Tool '{context.tool_name}' timed out after "
        failed = context in self.failed or (isinstance(output, str) and output.startswith(own_words))
        with self._watcher.reading():
            if context.tool_call is not None:
                output = _wire.content(agents.ItemHelpers.tool_call_output_item(context.tool_call, output)["output"])
        return await call.finish(output, failed or bool(span and span.error)).async_wait()

    def _labels(self, context: _Context, agent: Agent[Any], fallback: Callable[[], str | None]) -> Event | None:
        # The usage is the one object that all contexts of a run share, whichever observers its agents have.
        session = getattr(context.usage, "_chainwatch_session", None)
        if session is None:
            with self._watcher.reading():
                session = self._namer(context.context) if callable(self._namer) else self._namer
            session = session or fallback()
            vars(context.usage)["_chainwatch_session"] = session
        return self._watcher.labels(session, agent.name)


def _observer(agent: object) -> _Observer | None:
    return getattr(agent, "_chainwatch", None)


def _hook(agent: Agent[Any]) -> None:
    if not isinstance(agent.hooks, _Hooks):
        agent.hooks = _Hooks(agent.hooks)


def _read(items: list[Any], servers: dict[str, str | None]) -> list[Step]:
    steps = []
    for item in map(plain, items):
        for step in _wire.read_items([item]):
            if step.kind in ("call", "reply"):
                step.mark = str((item.get("provider_data") or {}).get("response_id") or item.get("id") or "")
            if step.kind == "call" and step.event["tool"] in servers:
                step.event["server"] = servers[step.event["tool"]]
            steps.append(step)
    return steps


def _guard(tool: agents.FunctionTool, server: str | None) -> None:
    """A tool may also serve agents that are not watched, so its guardrails look for the agent's observer."""
    inputs, outputs = tool.tool_input_guardrails or [], tool.tool_output_guardrails or []
    if all(guardrail.guardrail_function is not _check_result for guardrail in outputs):
        # Last for calls, so that only those which would run are reported. First for results, because a refusal ends the list.
        tool.tool_input_guardrails = [*inputs, agents.ToolInputGuardrail(partial(_check_call, server), "chainwatch")]
        tool.tool_output_guardrails = [agents.ToolOutputGuardrail(_check_result, "chainwatch"), *outputs]


async def _check_call(server: str | None, data: agents.ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
    observer = _observer(data.agent)
    return _obey(await observer.check_call(data, server) if observer else Verdict())


async def _check_result(data: agents.ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
    observer = _observer(data.agent)
    return _obey(await observer.check_result(data) if observer else Verdict())


def _obey(verdict: Verdict) -> ToolGuardrailFunctionOutput:
    return ToolGuardrailFunctionOutput.reject_content(verdict.message) if verdict.block else ToolGuardrailFunctionOutput.allow()


@dataclass
class _ErrorSpotter:
    """A server's extractor is the only place where the SDK shows an MCP result's isError."""

    own: Callable[[MCPToolCustomDataContext], Any] | None

    def __call__(self, data: MCPToolCustomDataContext) -> Any:
        if data.is_error and (observer := _observer(getattr(data.run_context, "agent", None))):
            observer.failed.add(data.run_context)
        return self.own(data) if self.own else None


class _Hooks(agents.AgentHooks[Any]):
    """An agent has one set of hooks, so these pass everything on to the user's own."""

    def __init__(self, own: agents.AgentHooks[Any] | None) -> None:
        self._own = own or agents.AgentHooks()
        for name in vars(agents.lifecycle.AgentHooksBase):
            if name.startswith("on_") and name not in vars(_Hooks):
                setattr(self, name, getattr(self._own, name))

    async def on_llm_start(self, context: _Context, agent: Agent[Any], system_prompt: str | None, input_items: list[Any]) -> None:
        if observer := _observer(agent):
            observer.report(context, agent, input_items, system_prompt, answer=False)
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: _Context, agent: Agent[Any], response: agents.ModelResponse) -> None:
        if observer := _observer(agent):
            observer.report(context, agent, response.output, None, answer=True)
        await self._own.on_llm_end(context, agent, response)

    async def on_handoff(self, context: _Context, agent: Agent[Any], source: Agent[Any]) -> None:
        if observer := _observer(source):
            observer.follow([agent])
        await self._own.on_handoff(context, agent, source)
