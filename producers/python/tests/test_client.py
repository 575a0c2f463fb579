"""The client, against a stand-in that misbehaves to order and against the real collector."""

import asyncio
import base64
import dataclasses
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel
from servers import eventually, free_port, serve
from world import HOSTILE, SECRET, only

from chainwatch import Client, Verdict, _policy
from chainwatch._transport import Connection, UndeliveredError


class Collector:
    def __init__(self):
        self.attempts, self.taken = [], []
        # Answers that come before any event is taken.
        self.trouble = []
        self.awake = threading.Event()
        self.awake.set()
        self.judging, self.max_lines = True, 10_000

    def answer(self, request, body):
        events = [json.loads(line) for line in body.splitlines()]
        self.attempts.append(events)
        self.awake.wait()
        if self.trouble:
            return self.trouble.pop(0)
        if len(events) > self.max_lines:
            return 413, {}, b""
        self.taken += events
        verdicts = [{"block": event.get("tool") == "evil", "reason": "a rule"} for event in events]
        asked = self.judging and "wait=" in request.path
        return 200, {}, json.dumps({"accepted": len(events), "verdicts": verdicts if asked else []}).encode()

    def client(self, **settings):
        return Client(self.url, "made-up.key", **settings)


@pytest.fixture
def collector():
    fake = Collector()
    with serve(fake.answer) as fake.url:
        yield fake
        fake.awake.set()


def test_a_check_comes_after_its_sessions_events_and_a_block_closes_the_call(collector):
    client = collector.client(enforce=True, deadline=20)
    session = client.session("s")
    session.prompt("hello")
    assert session.call("1", "good", {}) == Verdict()
    verdict = asyncio.run(session.acall("2", "evil", {}))
    assert verdict.block
    assert verdict.message.startswith("chainwatch blocked this call: a rule")
    assert client.flush(30)
    assert [event.get("outcome", event["kind"]) for event in collector.taken] == ["prompt", "call", "call", "blocked"]


def test_without_enforcement_nothing_waits_or_blocks(collector):
    collector.awake.clear()
    client = collector.client(fail_closed=True)
    assert client.session().call("1", "evil", {}) == Verdict()
    collector.awake.set()
    assert client.flush(30)
    assert [event["kind"] for event in collector.taken] == ["call"]


def test_many_sessions_each_get_their_own_verdicts_in_order(collector):
    client = collector.client(enforce=True, deadline=20)

    def work(name):
        session = client.session(str(name))
        for step in range(5):
            session.prompt("go", seq=2 * step)
            evil = (name + step) % 2 == 0
            assert session.call(str(step), "evil" if evil else "good", {}, seq=2 * step + 1).block == evil

    with ThreadPoolExecutor(50) as pool:
        list(pool.map(work, range(50)))
    assert client.flush(30)
    for name in range(50):
        assert [event["seq"] for event in only(collector.taken, session=str(name)) if "seq" in event] == list(range(10))


@pytest.mark.parametrize("fail_closed", [False, True])
@pytest.mark.parametrize("fault", ["hangs", "hangs-async", "no-worker", "refuses"])
def test_a_step_without_a_verdict_is_recorded(collector, fault, fail_closed):
    if fault.startswith("hangs"):
        collector.awake.clear()
    collector.judging, collector.trouble = False, [(503, {}, b"")] * (fault == "refuses")
    client = collector.client(enforce=True, deadline=0.05, fail_closed=fail_closed)
    session = client.session()
    verdict = asyncio.run(session.acall("1", "evil", {})) if fault == "hangs-async" else session.call("1", "evil", {})
    assert verdict.block == fail_closed
    assert verdict.error
    collector.awake.set()
    assert client.flush(30)
    [call], [record] = only(collector.taken, kind="call"), only(collector.taken, kind="unchecked")
    assert record["attrs"] == {"event_id": call["id"], "action": "blocked" if fail_closed else "passed"}


@pytest.mark.parametrize("trouble", [(429, {"Retry-After": "0"}, b""), (200, {}, b"<html>Sign in</html>"), (200, {}, b"{}")])
def test_a_retry_has_the_same_ids(collector, trouble):
    collector.trouble = [trouble]
    client = collector.client()
    client.session().reply("done")
    assert client.flush(30)
    assert collector.attempts == [collector.taken] * 2


def test_a_redirect_is_not_followed(collector):
    elsewhere = Collector()
    with serve(elsewhere.answer) as url:
        collector.trouble = [(307, {"Location": url + "/v1/events"}, b"")]
        client = collector.client(enforce=True, deadline=20)
        assert "307" in client.session().call("1", "good", {}).error
        assert client.flush(30)
    assert elsewhere.attempts == []


def test_a_batch_is_split_for_a_small_gateway(collector):
    collector.max_lines = 2
    collector.awake.clear()
    client = collector.client()
    for number in range(9):
        client.session("s").reply(str(number))
    collector.awake.set()
    assert client.flush(30)
    assert "".join(event["text"] for event in collector.taken) == "012345678"


def test_a_full_queue_drops_counts_and_reports_without_logging_content(caplog):
    port, fake = free_port(), Collector()
    client = Client(f"http://127.0.0.1:{port}", "made-up.key", queue_bytes=2000)
    kept = sum(client.emit({"session": "s", "kind": "reply", "text": SECRET}) for _ in range(30))
    assert 0 < kept == 30 - client.dropped < 30
    eventually("a failed attempt", lambda: "cannot be reached" in caplog.text)
    with serve(fake.answer, port):
        assert client.flush(30)
    assert len(only(fake.taken, kind="reply")) == kept
    assert [event["attrs"] for event in only(fake.taken, kind="dropped")] == [{"count": str(30 - kept)}]
    assert "the queue is full" in caplog.text
    assert SECRET not in caplog.text


def test_parent_and_children_each_deliver_their_own_events_at_exit(collector):
    program = """
import multiprocessing, os, sys, chainwatch
session = chainwatch.Client(sys.argv[1], "made-up").session("s")
session.reply("before")
if os.fork() == 0:
    session.reply("fork")
    sys.exit()
os.wait()
child = multiprocessing.get_context("fork").Process(target=session.reply, args=["multiprocessing"])
child.start()
child.join()
session.reply("after")
"""
    subprocess.run([sys.executable, "-c", program, collector.url], check=True)
    assert sorted(event["text"] for event in collector.taken) == ["after", "before", "fork", "multiprocessing"]


def test_no_variable_redirects_a_token_that_the_program_gave(collector, monkeypatch):
    monkeypatch.setenv("CHAINWATCH_URL", collector.url)
    monkeypatch.setenv("CHAINWATCH_ENFORCE", "true")
    monkeypatch.setenv("CHAINWATCH_DEADLINE", "20s")
    with serve(Collector().answer, 8470):
        assert Client(token="made-up").session().call("1", "good", {}) == Verdict()
    assert collector.attempts == []
    client = Client()
    assert client.session().call("1", "evil", {}).block
    assert client.flush(30)


@pytest.mark.parametrize("setting", ["ENFORCE=ture", "DEADLINE=1h", "URL=nats://bus.example", "TOKEN=two words"])
def test_a_bad_setting_stops_the_start(setting, monkeypatch):
    name, value = setting.split("=")
    monkeypatch.setenv("CHAINWATCH_" + name, value)
    with pytest.raises(ValueError, match=name.lower()):
        Client()


def test_a_revoked_or_wrong_token_is_named(system):
    token = system.run("token", "create", "--role=emit").strip()
    system.run("token", "revoke", token)
    program = (
        "import chainwatch; print(chainwatch.Client(enforce=True, fail_closed=True, deadline=20).session().call('1', 't', {}))"
    )
    for given, state in (token, "revoked"), ("made-up", "missing or not known"):
        variables = {"CHAINWATCH_URL": system.url, "CHAINWATCH_TOKEN": given}
        done = subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True, text=True, check=True)
        assert f"blocked this call: the collector refused the token, which is {state}" in done.stdout
        assert "exiting with 3 events that did not reach the collector" in done.stderr
        assert given not in done.stdout + done.stderr


def test_a_refused_event_is_counted_and_does_not_hold_up_the_rest(system):
    client = system.client()
    assert "refused an event" in client.check({"session": "s", "kind": "cw.mine"}).error
    assert client.check({"session": "s", "kind": "reply", "text": "Done."}) == Verdict()
    assert client.dropped == 1


def test_the_collector_takes_values_that_json_does_not(system, world):
    class Order(BaseModel):
        total: float

    @dataclasses.dataclass
    class Point:
        x: int

    class Broken:
        def __str__(self):
            raise RuntimeError

    loop, deep, unread = ["start"], [], iter([1])
    loop.append(loop)
    for _ in range(5000):
        deep = [deep]
    whole = [Order(total=float("nan")), Point(1), b"text", b"\xff", "a\ud800", {(1, 2): {3}}]
    session = system.client().session(world.mark)
    for number, value in enumerate([whole, loop, deep, Broken(), unread, 10**5000]):
        assert session.result(str(number), value) == Verdict()
    events, _ = system.stored(world.mark, 6, "result")
    binary = base64.b64encode(b"\xff").decode()
    assert json.loads(events[0]["result"]) == [{"total": "nan"}, {"x": 1}, "text", binary, "a\ufffd", {"(1, 2)": [3]}]
    assert [event["truncated"] for event in events] == [False, True, True, True, False, False]
    assert list(unread) == [1]


@pytest.mark.parametrize("middle", [lambda: "é " * (6 << 20), lambda: ["word " * 200] * 20_000], ids=["one string", "many"])
def test_content_over_the_limit_loses_its_middle(collector, middle):
    client = collector.client()
    client.session().result("1", ["first", middle(), "last"])
    assert client.flush(30)
    [event] = collector.taken
    text = json.dumps(event["result"], ensure_ascii=False)
    assert event["truncated"]
    assert len(text.encode()) < 16 << 20
    assert text.index("first") < text.index("[cut by chainwatch]") < text.index("last")


def test_the_servers_policy_outranks_the_clients_settings_and_is_kept_offline(system, monkeypatch):
    token = system.run("token", "create", "--role=emit", "--tenant=managed").strip()
    client = Client(system.url, token, deadline=20)

    def blocked():
        session = client.session()
        session.prompt("Summarise issue.txt")
        session.call("1", "read_file", {"path": "issue.txt"})
        return session.result("1", HOSTILE).message

    assert not blocked()
    assert client.flush(30)
    system.run("policy", "set", "--tenant=managed", "--mode=block", "--no-verdict=block", "--contact=#security")
    # A minute passes without an event.
    monkeypatch.setattr(_policy, "POLICY_SECONDS", 0)
    assert "#security" in blocked()
    for policy in (None, {"v": 2}, client._policy._last | {"mode": "off"}, client._policy._last | {"tenant": "other"}):
        assert client._policy.take(policy)
    assert client.enforcing

    def away(*args):
        raise UndeliveredError("away")

    with monkeypatch.context() as outage:
        outage.setattr(Connection, "post", away)
        assert "fail closed" in blocked()
    system.run("policy", "set", "--tenant=managed", "--mode=watch")
    assert not blocked()
    assert client.flush(30)


def test_the_way_back_to_watch_works_while_events_are_refused():
    policy = {"v": 1, "tenant": "acme", "token_id": "id", "mode": "block", "no_verdict": "block", "contact": "#sec", "tag": "1"}
    behind = threading.Event()

    def answer(request, body):
        if request.path == "/v1/policy":
            return 200, {}, json.dumps(policy).encode()
        receipt = {"accepted": len(body.splitlines())}
        return 503 if behind.is_set() else 200, {"Chainwatch-Policy": policy["tag"]}, json.dumps(receipt).encode()

    with serve(answer) as url:
        client = Client(url, "cw_id_made-up.key", deadline=20)
        client.session().prompt("hello")
        assert client.flush(30)
        behind.set()
        assert "fail closed | Contact: #sec" in client.session().call("1", "good", {}).message
        policy |= {"mode": "watch", "tag": "2"}
        assert not client.session().call("1", "good", {}).block
        behind.clear()
        eventually("the delivery", lambda: client.flush(1))
