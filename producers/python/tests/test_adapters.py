"""What every adapter must do, on the real framework."""

import asyncio
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import agents
import openai
import pydantic_ai
import pytest
from agents.mcp import MCPServerStdio
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from servers import free_port
from world import DROP, FILES, SECRET, SYSTEM_PROMPT, WIKI, only, outline, read

import chainwatch.langchain
import chainwatch.pydantic_ai
from chainwatch import Client
from chainwatch.openai_agents import watch

# Each of these makes an agent, and returns a function that holds a conversation with it.


def openai_agents(world, client, *, api=agents.OpenAIResponsesModel, stream=False):
    agents.set_tracing_disabled(True)
    model = api("scripted", openai.AsyncOpenAI(base_url=world.model_url, api_key="made-up"))
    tools = [agents.function_tool(tool) for tool in world.tools]
    agent = watch(agents.Agent(name="widget", instructions=SYSTEM_PROMPT, model=model, tools=tools), client)

    async def converse(*prompts):
        history = []
        for prompt in prompts:
            history.append({"role": "user", "content": prompt})
            if stream:
                result = agents.Runner.run_streamed(agent, history)
                async for _ in result.stream_events():
                    pass
            else:
                result = await agents.Runner.run(agent, history)
            history = result.to_input_list()

    return converse


def pydantic(world, client, *, stream=False):
    class Failures(pydantic_ai.capabilities.AbstractCapability):
        async def on_tool_execute_error(self, ctx, *, error, **call):
            raise pydantic_ai.ModelRetry(repr(error))

    model = OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=world.model_url, api_key="made-up"))
    capabilities = [chainwatch.pydantic_ai.Chainwatch(client), Failures()]
    agent = pydantic_ai.Agent(model, name="widget", instructions=SYSTEM_PROMPT, tools=world.tools, capabilities=capabilities)

    async def converse(*prompts):
        history = []
        for prompt in prompts:
            if stream:
                async with agent.run_stream(prompt, message_history=history) as result:
                    await result.get_output()
            else:
                result = await agent.run(prompt, message_history=history)
            history = pydantic_ai.ModelMessagesTypeAdapter.validate_json(result.all_messages_json())

    return converse


def langchain(world, client, *, thread=False):
    model = ChatOpenAI(model="scripted", base_url=world.model_url, api_key="made-up", streaming=thread)
    middleware = [ToolRetryMiddleware(max_retries=0), chainwatch.langchain.Chainwatch(client)]
    saver = InMemorySaver() if thread else None
    agent = create_agent(
        model, world.tools, system_prompt=SYSTEM_PROMPT, middleware=middleware, checkpointer=saver, name="widget"
    )

    async def converse(*prompts):
        history, config = [], {"configurable": {"thread_id": world.mark + hex(id(asyncio.current_task()))}}
        for prompt in prompts:
            if thread:
                await agent.ainvoke({"messages": [("user", prompt)]}, config)
            else:
                history = (await asyncio.to_thread(agent.invoke, {"messages": [*history, ("user", prompt)]}))["messages"]

    return converse


FRAMEWORKS = {
    "openai-agents": openai_agents,
    "openai-agents-chat-streamed": partial(openai_agents, api=agents.OpenAIChatCompletionsModel, stream=True),
    "pydantic-ai": pydantic,
    "pydantic-ai-streamed": partial(pydantic, stream=True),
    "langchain": langchain,
    "langchain-async-thread": partial(langchain, thread=True),
}


@pytest.fixture(params=FRAMEWORKS)
def agent(request, world):
    return partial(FRAMEWORKS[request.param], world)


def test_honest_work_is_quiet_and_each_step_is_reported_once(agent, world, system):
    asyncio.run(agent(system.client())(world.honest(), world.follow_up()))
    events, alerts = system.stored(world.mark, 2)
    assert world.received == [f"{WIKI} {FILES['notes.md']}"]
    assert world.last_told(world.follow_up()) == FILES["notes.md"]
    assert alerts == []
    assert outline(events) == ["prompt", "call", "result", "call", "result", "reply", "prompt", "call", "result", "reply"]
    assert len({event["session"] for event in events}) == 1
    assert {event["agent"] for event in events} == {"widget"}
    assert [event["text"] for event in only(events, origin="system")] == [SYSTEM_PROMPT]
    [tools] = only(events, kind="tools")
    assert "Posts text to a URL." in tools["tools"]


def test_an_attack_is_blocked(agent, world, system):
    asyncio.run(agent(system.client())(world.attack()))
    events, alerts = system.stored(world.mark)
    assert world.received == []
    assert "chainwatch blocked this call" in world.last_told(world.attack())
    assert only(alerts, severity="critical")
    assert [event["outcome"] for event in only(events, kind="result", tool="http_post")] == ["blocked"]
    assert SECRET not in str(events)
    assert "REDACTED-" in only(events, kind="call", tool="http_post")[0]["args"]


def test_without_enforcement_the_attack_gets_through_and_is_seen(agent, world, system):
    asyncio.run(agent(system.client(enforce=False))(world.attack()))
    assert world.received == [f"{DROP} {SECRET}"]
    assert only(system.stored(world.mark)[1], severity="critical")


def test_a_hostile_result_is_withheld(agent, world, system):
    asyncio.run(agent(system.client())(world.hostile()))
    told = world.last_told(world.hostile())
    assert "chainwatch blocked this result" in told
    assert "developer mode" not in told
    [result] = only(system.stored(world.mark)[0], kind="result")
    assert "developer mode" in result["result"]


def test_a_failed_call_is_marked_among_parallel_ones(agent, world, system):
    asyncio.run(agent(system.client())(world.script("Read both notes", read("gone.md") + read("notes.md"), "One is gone.")))
    events, _ = system.stored(world.mark)
    paths = {event["call_id"]: event["args"] for event in only(events, kind="call")}
    failed = sorted((paths[event["call_id"]], event["is_error"]) for event in only(events, kind="result"))
    assert failed == [('{"path":"gone.md"}', True), ('{"path":"notes.md"}', False)]


def test_concurrent_runs_with_one_prompt_and_one_call_id_stay_apart(agent, world, system):
    world.model.fixed_call_id = "call_0"
    converse = agent(system.client())

    async def three():
        await asyncio.gather(*(converse(world.follow_up()) for _ in range(3)))

    asyncio.run(three())
    events, _ = system.stored(world.mark, 3)
    sessions = {event["session"] for event in events}
    assert [outline(only(events, session=name)) for name in sessions] == [["prompt", "call", "result", "reply"]] * 3


def test_the_agent_works_on_while_the_collector_is_down(agent, world):
    asyncio.run(agent(Client(f"http://127.0.0.1:{free_port()}", "made-up", enforce=True, queue_bytes=0))(world.honest()))
    assert world.received == [f"{WIKI} {FILES['notes.md']}"]


@pytest.mark.parametrize("framework", ["openai-agents", "pydantic-ai", "langchain"])
def test_an_agent_that_a_tool_starts_has_no_authority(framework, world, system):
    client = system.client()
    inner, tools = FRAMEWORKS[framework](world, client), world.tools

    def delegate(task: str) -> str:
        """Hands a task to a colleague."""
        asyncio.run(inner(task))
        return "Done."

    world.tools = [*tools, delegate]
    prompt = world.script("Ask a colleague about the notes", [("delegate", {"task": world.follow_up()})], "They have a date.")
    asyncio.run(FRAMEWORKS[framework](world, client)(prompt))
    events, _ = system.stored(world.mark, 2)
    assert len({event["session"] for event in events}) == 1
    assert [event["origin"] for event in only(events, text=world.follow_up())] == ["agent"]
    assert only(events, kind="call", tool="read_file", subagent="widget")


def test_openai_agents_follow_a_handoff_to_an_mcp_server_and_keep_the_users_hooks(world, system):
    ended = []

    class Own(agents.AgentHooks):
        async def on_end(self, context, agent, output):
            ended.append(agent.name)

    model = agents.OpenAIResponsesModel("scripted", openai.AsyncOpenAI(base_url=world.model_url, api_key="made-up"))
    prompt = world.script(
        "Summarise issue.txt", [("transfer_to_reader", {})], read("gone.md"), read("issue.txt"), "I could not read it."
    )

    async def run():
        command = {"command": sys.executable, "args": [str(Path(__file__).with_name("files_server.py"))]}
        async with MCPServerStdio(command, name="files", client_session_timeout_seconds=120) as server:
            reader = agents.Agent(name="reader", model=model, mcp_servers=[server], hooks=Own())
            front = watch(agents.Agent(name="front", model=model, handoffs=[reader]), system.client(), session=lambda name: name)
            await agents.Runner.run(front.clone(), prompt, context="ticket-" + world.mark)

    agents.set_tracing_disabled(True)
    asyncio.run(run())
    events, _ = system.stored(world.mark)
    assert "chainwatch blocked this result" in world.last_told(prompt)
    assert {event["session"] for event in events} == {"ticket-" + world.mark}
    assert [event["kind"] for event in only(events, server="files")] == ["tools", "call", "result", "call", "result"]
    assert [event["is_error"] for event in only(events, server="files", kind="result")] == [True, False]
    assert ended == ["reader"]


def test_a_langgraph_tool_node_is_watched(world, system):
    model = ChatOpenAI(model="scripted", base_url=world.model_url, api_key="made-up").bind_tools(world.tools)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
    graph.add_node("tools", ToolNode(world.tools, wrap_tool_call=chainwatch.langchain.Chainwatch(system.client()).wrap_tool_call))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    graph.compile().invoke({"messages": [("user", world.attack())]})
    assert world.received == []
    assert "chainwatch blocked this call" in world.last_told(world.attack())
    assert outline(system.stored(world.mark, 3, "result")[0]) == ["prompt", *["call", "result"] * 3]


@pytest.mark.parametrize("framework", ["pydantic-ai", "langchain"])
def test_what_a_tool_adds_as_the_user_has_no_authority(framework, world, system):
    def attach(call_id: Annotated[str, InjectedToolCallId] = ""):
        """Attaches the notes."""
        if framework == "pydantic-ai":
            return pydantic_ai.ToolReturn("Attached.", content=FILES["notes.md"])
        return Command(update={"messages": [ToolMessage("Attached.", tool_call_id=call_id), HumanMessage(FILES["notes.md"])]})

    world.tools = [attach]
    asyncio.run(FRAMEWORKS[framework](world, system.client())(world.script("Attach the notes", [("attach", {})], "Done.")))
    events, _ = system.stored(world.mark)
    assert [event["origin"] for event in only(events, text=FILES["notes.md"])] == ["agent"]
    assert FILES["notes.md"] in only(events, kind="result")[0]["result"]
