"""The queue of events and the threads that send it. Only those threads touch the network, so an agent never hangs on it."""

import atexit
import contextlib
import logging
import multiprocessing
import multiprocessing.util
import os
import random
import socket
import ssl
import threading
import time
import uuid
from collections import deque
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass
from typing import Any

from ._encode import encode
from ._policy import Policy
from ._settings import Settings
from ._transport import Connection, Receipt, UndeliveredError

BATCH_BYTES = 1 << 20
BATCH_EVENTS = 1000
MAX_SENDERS = 32
IDLE_SECONDS = 30
FIRST_BACKOFF = 0.2
MAX_BACKOFF = 15
EXIT_SECONDS = 5
WARNING_INTERVAL = 60

log = logging.getLogger("chainwatch")

# The collector's verdict, or why there is none.
Answer = dict[str, Any] | str


@dataclass
class Item:
    session: str
    id: str
    line: bytes
    # Set where somebody waits for a verdict, until the monotonic time `due`.
    answer: Future[Answer] | None = None
    due: float = 0
    # The number of drops that this event reports.
    drops: int = 0

    def awaited(self) -> bool:
        return self.answer is not None and not self.answer.done()

    def settle(self, answer: Answer) -> None:
        if self.answer is not None:
            with contextlib.suppress(InvalidStateError):  # Nobody waits any more.
                self.answer.set_result(answer)


class Outbox:
    """One process's events. A session is in one request at a time, which keeps its order.

    A session that waits for a verdict gets a request of its own at once. The others share one, which backs off on failure.
    """

    def __init__(self, settings: Settings, tls: ssl.SSLContext | None, limit: int, policy: Policy) -> None:
        self._settings, self._tls, self._limit, self._policy = settings, tls, limit, policy
        self._pid = os.getpid()
        lock = threading.RLock()
        self._work, self._finished = threading.Condition(lock), threading.Condition(lock)
        # Items stay here until the collector has them.
        self._queues: dict[str, deque[Item]] = {}
        self._bytes = 0
        self._urgent: dict[str, None] = {}
        self._in_flight: set[str] = set()
        self._sharing = False
        self._senders = self._requests = 0
        self._failures = 0
        self._retry_at = 0.0
        # Waiting does not help with a refused token or a wrong URL.
        self._turned_away = False
        self._warned: dict[str, float] = {}
        self._unreported = 0
        self.dropped = 0

    def put(self, item: Item) -> bool:
        """Reports whether there was room."""
        with self._work:
            if self._bytes + len(item.line) > self._limit:
                self.drop(item, "the queue is full")
                return False
            self._append(item)
            return True

    def drop(self, item: Item, why: str) -> None:
        with self._work:
            item.settle(why)
            if not item.drops:
                self.dropped += 1
                self._unreported += 1
            self.warn(f"events are being dropped: {why}")

    def warn(self, message: str) -> None:
        """Logs each message at most once a minute."""
        now = time.monotonic()
        with self._work:
            self._warned = {text: at for text, at in self._warned.items() if now - at < WARNING_INTERVAL}
            if message in self._warned:
                return
            self._warned[message] = now
        log.warning("chainwatch: %s", message)

    def flush(self, timeout: float, *, exiting: bool = False) -> bool:
        with self._work:
            self._report_drops()
            self._retry_at, self._failures, self._turned_away = 0, 0, False
            self._work.notify()
            self._finished.wait_for(lambda: not self._queues or (exiting and self._turned_away), timeout)
            return not self._queues

    def _at_exit(self) -> None:
        # A forked child inherits its parent's exit handlers.
        if os.getpid() == self._pid and not self.flush(EXIT_SECONDS, exiting=True):
            with self._work:
                lost = self._unreported + sum(item.drops or 1 for queue in self._queues.values() for item in queue)
            log.error("chainwatch: exiting with %d events that did not reach the collector", lost)

    def _append(self, item: Item) -> None:
        self._queues.setdefault(item.session, deque()).append(item)
        self._bytes += len(item.line)
        if item.awaited():
            self._urgent[item.session] = None
        # One sender is for the shared request.
        if self._senders < min(MAX_SENDERS, 1 + self._requests + len(self._urgent)):
            self._start_sender()
        self._work.notify()

    def _report_drops(self) -> None:
        if count := self._unreported:
            self._unreported = 0
            host = socket.gethostname()
            session, name = "emitter-" + host, "dropped-" + uuid.uuid4().hex
            event = {"session": session, "kind": "dropped", "id": name, "host": host, "attrs": {"count": str(count)}}
            self._append(Item(session, name, encode(event), drops=count))

    def _start_sender(self) -> None:
        try:
            threading.Thread(target=self._run, name="chainwatch", daemon=True).start()
        except RuntimeError:
            self.warn("cannot start a thread to send events")
            return
        self._senders += 1
        if self._senders == 1:
            if multiprocessing.parent_process() is None:
                atexit.register(self._at_exit)
            else:  # Children of multiprocessing skip atexit.
                multiprocessing.util.Finalize(None, self._at_exit, exitpriority=0)

    def _run(self) -> None:
        with contextlib.closing(Connection(self._settings, self._tls)) as connection:
            while work := self._wait_for_batch():
                batch, shared = work
                due = max((item.due for item in batch if item.awaited()), default=0)
                # A tenth of the time is kept for the answer's way back.
                wait = max(0.001, (due - time.monotonic()) * 0.9) if due else 0
                outcome: Receipt | UndeliveredError
                try:
                    outcome = connection.post([item.line for item in batch], wait)
                except Exception as error:
                    connection.close()
                    outcome = error if isinstance(error, UndeliveredError) else UndeliveredError(type(error).__name__)
                # An admin goes back to watch just when the collector turns events away.
                if isinstance(outcome, Receipt) or connection.policy_tag:
                    self._follow_policy(connection)
                with self._work:
                    self._finish(batch, shared, outcome)

    def _follow_policy(self, connection: Connection) -> None:
        try:
            problem = self._policy.take(connection.get_policy()) if self._policy.differs(connection.policy_tag) else ""
        except Exception as error:
            connection.close()
            problem = str(error) if isinstance(error, UndeliveredError) else type(error).__name__
        self._policy.renew()
        if problem:
            self.warn(f"the server's policy was not taken, and the last one stays in force: {problem}")

    def _wait_for_batch(self) -> tuple[list[Item], bool] | None:
        """Returns a batch and whether it is the shared one, or None when this sender is not needed any more."""
        with self._work:
            while True:
                pause = self._retry_at - time.monotonic()
                if urgent := next((session for session in self._urgent if session not in self._in_flight), None):
                    del self._urgent[urgent]
                    if batch := self._claim([urgent]):
                        return batch, False
                    continue
                if not self._sharing and pause <= 0 and (batch := self._claim(list(self._queues))):
                    self._sharing = True
                    return batch, True
                if not self._work.wait(pause if pause > 0 else IDLE_SECONDS) and not self._queues:
                    self._senders -= 1
                    if not self._senders:
                        atexit.unregister(self._at_exit)
                    return None

    def _claim(self, sessions: list[str]) -> list[Item]:
        batch: list[Item] = []
        size = 0
        for item in (item for name in sessions if name not in self._in_flight for item in self._queues.get(name, ())):
            size += len(item.line)
            if batch and (size > BATCH_BYTES or len(batch) == BATCH_EVENTS):
                break
            batch.append(item)
        self._in_flight.update(item.session for item in batch)
        self._requests += bool(batch)
        return batch

    def _finish(self, batch: list[Item], shared: bool, outcome: Receipt | UndeliveredError) -> None:
        sessions = {item.session for item in batch}
        if isinstance(outcome, Receipt):
            self._delivered(batch, outcome)
        else:
            self._failed(sessions, outcome)
        self._in_flight -= sessions
        self._requests -= 1
        if shared:
            self._sharing = False
        for session in sessions:
            if any(item.awaited() for item in self._queues.get(session, ())):
                self._urgent[session] = None
            else:
                self._urgent.pop(session, None)
        self._work.notify(len(self._urgent) + 1)
        self._finished.notify_all()

    def _delivered(self, batch: list[Item], receipt: Receipt) -> None:
        self._retry_at, self._failures = 0, 0
        taken = []
        for index, item in enumerate(batch):
            # A session that has been served goes to the back, so that a busy one cannot starve the rest.
            queue = self._queues.pop(item.session)
            queue.popleft()
            if queue:
                self._queues[item.session] = queue
            self._bytes -= len(item.line)
            if index in receipt.refused:
                self.drop(item, f"the collector refused an event: {receipt.refused[index]!r}")
            else:
                taken.append(item)
        # Verdicts are in the events' order. Ids are the second choice, because the collector redacts those too.
        if len(receipt.verdicts) == len(taken):
            for item, verdict in zip(taken, receipt.verdicts, strict=True):
                item.settle(verdict)
        by_id = {(str(verdict.get("session")), str(verdict.get("event_id"))): verdict for verdict in receipt.verdicts}
        for item in taken:
            item.settle(by_id.get((item.session, item.id), "no verdict came in time"))
        self._report_drops()

    def _failed(self, sessions: set[str], error: UndeliveredError) -> None:
        # Jitter keeps a fleet from returning all at once.
        backoff = min(FIRST_BACKOFF * 2 ** min(self._failures, 10), MAX_BACKOFF) * random.uniform(0.5, 1)
        self._retry_at = time.monotonic() + backoff + error.retry_after
        self._failures += 1
        self._turned_away = not error.passing
        self.warn(f"keeping events in memory and retrying: {error}")
        for session in sessions:
            for item in self._queues[session]:
                item.settle(str(error))
