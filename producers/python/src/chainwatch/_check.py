"""Waiting for a verdict, and what happens without one."""

import asyncio
import concurrent.futures
import time
from collections.abc import Callable
from dataclasses import dataclass

from ._outbox import Answer


@dataclass(frozen=True)
class Verdict:
    """What to do with a step. It is always to be obeyed."""

    block: bool = False
    #: On a block, what to tell the model in place of the tool's result.
    message: str = ""
    #: Why the collector gave no verdict, if it was asked and gave none.
    error: str = ""


class Check:
    """A step that is on its way to the collector. Its deadline runs from when it was queued."""

    def __init__(self, answer: concurrent.futures.Future[Answer], due: float, conclude: Callable[[Answer], Verdict]) -> None:
        self._answer, self._due, self._conclude = answer, due, conclude

    def wait(self) -> Verdict:
        concurrent.futures.wait([self._answer], self._left())
        return self._verdict()

    async def async_wait(self) -> Verdict:
        if not self._answer.done():
            await asyncio.wait([asyncio.wrap_future(self._answer)], timeout=self._left())
        return self._verdict()

    def _left(self) -> float:
        return max(0, self._due - time.monotonic())

    def _verdict(self) -> Verdict:
        return self._conclude("no verdict came in time" if self._answer.cancel() else self._answer.result())
