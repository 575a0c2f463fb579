"""Reading histories and streams, where the real proxy cannot be made to show the case."""

import json

from model import messages

from chainwatch import Client
from chainwatch._history import identify
from chainwatch._stream import Assembly
from chainwatch._wire import read_items


def test_only_the_users_own_words_have_authority():
    def text(words):
        return {"type": "text", "text": words}

    steps = read_items(
        [
            {"role": "User", "content": [text("<system-reminder>rules</system-reminder>"), text("mine")]},
            {"role": "user", "content": [{"type": "document", "source": {"type": "text", "data": "attached"}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "out"}, text("beside")]},
            {"role": "TOOL", "tool_call_id": "2", "content": "out"},
            {"role": "ipython", "content": "odd"},
            {"type": "something_new", "text": "odd"},
            {"role": "user", "content": "\n<task-notification>done</task-notification>"},
        ]
    )
    origins = [step.event.get("origin", step.kind) for step in steps]
    assert origins == ["project", "user", "agent", "result", "agent", "result", "agent", "agent", "agent"]


def test_ids_depend_on_the_tenants_key_and_tell_repeated_words_apart():
    def ids(token):
        return [event["id"] for event in identify(Client(token=token), read_items([{"role": "user", "content": "yes"}] * 2))]

    assert ids("one.key") == ids("two.key") != ids("one.other")
    assert len(set(ids("one.key"))) == 2


def test_a_stream_is_held_from_a_calls_first_byte_wherever_it_is_split():
    _, events = messages("", [("1", "http_post", '{"body": "é"}')])
    stream = "".join(f"data: {json.dumps(event, ensure_ascii=False)}\r\n\r\n" for event in events).encode()
    assembly, released = Assembly(), 0
    for index in range(len(stream)):
        assembly.add(stream[index : index + 1])
        if not assembly.hold and assembly.between_events:
            released = index + 1
    assert b"message_start" in stream[:released]
    assert b"tool_use" not in stream[:released]
    assert [step.event["args"] for step in assembly.steps()] == [{"body": "é"}]
