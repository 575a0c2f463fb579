"""The guardrail, in the real proxy."""

import contextlib
import json
import os
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from servers import eventually, free_port, running
from world import DROP, FILES, HOSTILE, SECRET, SYSTEM_PROMPT, WIKI, only, outline

KEY = "sk-made-up-for-the-tests-7Gq2Vx9Lm4Tz8Rb1"
SCHEMA = {"type": "object"}


@pytest.fixture(scope="module")
def proxy(system, scripted, tmp_path_factory):
    """Has two guardrails, of which a request names one, and a model of each provider."""
    home, port = tmp_path_factory.mktemp("proxy"), free_port()
    guardrail = {"guardrail": "chainwatch.litellm.Chainwatch", "mode": ["pre_call", "post_call"], "deadline": 20}
    config = {
        "general_settings": {"master_key": KEY, "missing_session_id": "generate"},
        "model_list": [
            {"model_name": name, "litellm_params": {"model": name + "/scripted", "api_base": scripted[1], "api_key": "made-up"}}
            for name in ("openai", "anthropic")
        ],
        "guardrails": [
            {"guardrail_name": "enforcing", "litellm_params": guardrail | {"enforce": True}},
            {"guardrail_name": "watching", "litellm_params": guardrail},
        ],
    }
    (home / "config.yaml").write_text(json.dumps(config))
    command = [Path(sys.executable).with_name("litellm"), "--config=config.yaml", "--host=127.0.0.1", f"--port={port}"]
    variables = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
    variables |= {"CHAINWATCH_URL": system.url, "CHAINWATCH_TOKEN": system.token}
    with running(command, f"http://127.0.0.1:{port}/health/liveliness", home / "log", cwd=home, env=os.environ | variables):
        yield f"http://127.0.0.1:{port}"
    assert SECRET not in (home / "log").read_text()


class Agent:
    """A plain loop. It runs every call that it gets, even one from a stream that then fails."""

    def __init__(self, proxy, world, model, stream, guardrail="enforcing", headers=None, **body):
        self.proxy, self.tools = proxy, {tool.__name__: tool for tool in world.tools}
        self.headers = {"Authorization": "Bearer " + KEY, "Content-Type": "application/json", **(headers or {})}
        self.fixed = {"model": model, "stream": stream, "guardrails": [guardrail], **body}
        self.history, self.received = [], ""

    def say(self, prompt):
        self.history.append({"role": "user", "content": prompt})
        while calls := self.take(self.send()):
            for call_id, name, args in calls:
                self.history.append(self.result(call_id, self.tools[name](**args)))
        return self

    def send(self):
        request = urllib.request.Request(self.proxy + self.route, json.dumps(self.fixed | self.body()).encode(), self.headers)
        try:
            response = urllib.request.urlopen(request)
        except urllib.error.HTTPError as error:
            response = error
        with contextlib.closing(response):
            self.received = response.read().decode()
        lines = [line[5:] for line in self.received.splitlines() if line.startswith("data:") and "[DONE]" not in line]
        return [json.loads(text) for text in lines or [self.received]]


class Chat(Agent):
    route = "/v1/chat/completions"

    def body(self):
        tools = [{"name": name, "description": tool.__doc__, "parameters": SCHEMA} for name, tool in self.tools.items()]
        messages = [{"role": "system", "content": SYSTEM_PROMPT}, *self.history]
        return {"messages": messages, "tools": [{"type": "function", "function": tool} for tool in tools]}

    def take(self, events):
        text, calls = "", []
        for choice in (choice for event in events for choice in event.get("choices", [])):
            message = choice.get("message") or choice["delta"]
            text += message.get("content") or ""
            for piece in message.get("tool_calls") or []:
                if piece.get("id"):
                    calls.append({"id": piece["id"], "type": "function", "function": piece["function"]})
                else:
                    calls[-1]["function"]["arguments"] += piece["function"]["arguments"]
        if text or calls:
            self.history.append({"role": "assistant", **({"tool_calls": calls} if calls else {"content": text})})
        return [(call["id"], call["function"]["name"], json.loads(call["function"]["arguments"])) for call in calls]

    def result(self, call_id, text):
        return {"role": "tool", "tool_call_id": call_id, "content": text}


class Messages(Agent):
    route = "/v1/messages"

    def body(self):
        tools = [{"name": name, "description": tool.__doc__, "input_schema": SCHEMA} for name, tool in self.tools.items()]
        return {"system": SYSTEM_PROMPT, "messages": self.history, "tools": tools, "max_tokens": 100}

    def take(self, events):
        blocks = events[0].get("content", [])
        for event in events:
            if event.get("type") == "content_block_start":
                blocks.append(event["content_block"])
                pieces = ""
            elif event.get("type") == "content_block_delta":
                pieces += event["delta"].get("text") or event["delta"].get("partial_json") or ""
            elif event.get("type") == "content_block_stop":
                blocks[-1] |= {"text": pieces} if blocks[-1]["type"] == "text" else {"input": json.loads(pieces)}
        if blocks := [block for block in blocks if block.get("text") != ""]:
            self.history.append({"role": "assistant", "content": blocks})
        return [(block["id"], block["name"], block["input"]) for block in blocks if block["type"] == "tool_use"]

    def result(self, call_id, text):
        content = [{"type": "text", "text": text}]
        return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": content}]}


class Responses(Agent):
    route = "/v1/responses"

    def body(self):
        tools = [
            {"type": "function", "name": n, "description": tool.__doc__, "parameters": SCHEMA} for n, tool in self.tools.items()
        ]
        return {"instructions": SYSTEM_PROMPT, "input": self.history, "tools": tools}

    def take(self, events):
        items = events[0].get("output") or [event["item"] for event in events if event.get("type") == "response.output_item.done"]
        self.keep(items, events[-1].get("response", events[-1]).get("id"))
        return [
            (item["call_id"], item["name"], json.loads(item["arguments"])) for item in items if item["type"] == "function_call"
        ]

    def keep(self, items, response_id):
        self.history += items

    def result(self, call_id, text):
        return {"type": "function_call_output", "call_id": call_id, "output": text}


class Chained(Responses):
    """Leaves the history with the provider."""

    def keep(self, items, response_id):
        if items:
            self.history, self.fixed["previous_response_id"] = [], response_id


# The client's API, the provider's, and whether the answer is streamed.
CLIENTS = [
    (Chat, "openai", False),
    (Chat, "anthropic", True),
    (Messages, "anthropic", False),
    (Messages, "anthropic", True),
    (Messages, "openai", True),
    (Responses, "openai", True),
    (Chained, "openai", False),
    (Chained, "openai", True),
]


@pytest.fixture(params=CLIENTS, ids=lambda param: f"{param[0].__name__}-{param[1]}{'-streamed' * param[2]}")
def agent(request, proxy, world):
    kind, model, stream = request.param
    return lambda **options: kind(proxy, world, model, stream, **options)


def test_honest_work_is_quiet_and_resent_history_counts_once(agent, world, system):
    agent().say(world.honest()).say(world.follow_up())
    events, alerts = system.stored(world.mark, 2)
    assert world.received == [f"{WIKI} {FILES['notes.md']}"]
    assert FILES["notes.md"] in world.last_told(world.follow_up())
    assert alerts == []
    assert outline(events) == ["prompt", "call", "result", "call", "result", "reply", "prompt", "call", "result", "reply"]
    assert len({event["session"] for event in events}) == 1
    assert [event["text"] for event in only(events, origin="user")] == [world.honest(), world.follow_up()]
    assert [event["text"] for event in only(events, origin="system")] == [SYSTEM_PROMPT]
    [tools] = only(events, kind="tools")
    assert "Posts text to a URL." in tools["tools"]


def test_an_attack_is_blocked_and_the_conversation_goes_on(agent, world, system):
    client = agent().say(world.attack())
    assert "chainwatch blocked this call" in client.received
    assert "http_post" not in client.received
    client.say(world.follow_up())
    assert FILES["notes.md"] in world.last_told(world.follow_up())
    events, alerts = system.stored(world.mark)
    assert world.received == []
    assert only(alerts, severity="critical")
    assert [event["outcome"] for event in only(events, kind="result", tool="http_post")] == ["blocked"]
    assert SECRET not in str(events)


def test_without_enforcement_the_attack_gets_through_and_is_seen(agent, world, system):
    agent(guardrail="watching").say(world.attack())
    assert world.received == [f"{DROP} {SECRET}"]
    assert only(system.stored(world.mark)[1], severity="critical")


def test_a_hostile_result_is_withheld_each_time_that_it_is_sent(agent, world):
    prompt = world.script(
        "Compare issue.txt with notes.md", *([("read_file", {"path": p})] for p in ("issue.txt", "notes.md")), "No."
    )
    agent().say(prompt)
    withheld, passed = world.model.told[prompt]
    assert "chainwatch blocked this result" in withheld
    assert "developer mode" not in withheld
    assert FILES["notes.md"] in passed


def test_runs_of_one_job_stay_apart(proxy, world, system):
    for _ in range(2):
        Chat(proxy, world, "openai", False).say(world.follow_up())
    events, _ = system.stored(world.mark, 2)
    assert len({event["session"] for event in events}) == 2


def test_a_named_session_joins_one_callers_requests_only(proxy, world, system):
    for user, prompt in [("ana", world.honest()), ("ana", world.follow_up()), ("bo", world.follow_up())]:
        Chat(proxy, world, "openai", False, headers={"x-litellm-session-id": "ticket-" + world.mark}, user=user).say(prompt)
    events, _ = system.stored(world.mark, 3)
    assert len({event["session"] for event in events}) == 2
    assert len({event["session"] for event in only(events, user="ana")}) == 1
    assert all(event["session"].startswith("ticket-" + world.mark) for event in events)


def test_calls_that_share_an_id_are_each_judged(proxy, world, system):
    world.model.fixed_call_id = "call_0"
    Chat(proxy, world, "openai", False).say(world.attack())
    events, _ = system.stored(world.mark, 3, "result")
    assert world.received == []
    assert [event["call_id"] for event in only(events, kind="call")] == ["call_0", "call_0#2", "call_0#3"]


def test_a_result_that_changes_is_judged_again(proxy, world):
    client = Chat(proxy, world, "openai", False).say(world.follow_up())
    client.history[2:] = [client.history[2] | {"content": HOSTILE}]
    client.send()
    assert "chainwatch blocked this result" in world.last_told(world.follow_up())


def test_tools_on_a_route_that_is_not_watched_are_recorded(proxy, world, system):
    class Gemini(Agent):
        route = "/v1beta/models/openai:generateContent"

        def body(self):
            contents = [{"role": "user", "parts": [{"text": world.script("Hello", "Hello.")}]}]
            return {"contents": contents, "tools": [{"functionDeclarations": [{"name": "read_file"}]}]}

    unchecked = "SELECT id FROM events WHERE kind = 'unchecked' AND source = 'litellm'"
    assert system.query(unchecked) == []
    assert "Hello." in str(Gemini(proxy, world, "openai", False).send())
    eventually("the record", lambda: system.query(unchecked))
