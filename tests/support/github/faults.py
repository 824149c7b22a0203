"""Outages and limits: the ones that a test orders, and GitHub's own cap on writes."""

import fnmatch
import math
import random
import time
from dataclasses import dataclass, field

from tests.support.github.access import Refusal

WRITES_PER_MINUTE = 80


@dataclass
class Fault:
    operations: str
    status: int
    after: bool
    times: float
    rate: float
    headers: dict


@dataclass
class Faults:
    planned: list = field(default_factory=list)
    writes: list = field(default_factory=list)
    dice: random.Random = field(default_factory=lambda: random.Random(0))
    writes_per_minute: float = WRITES_PER_MINUTE

    def fail(self, operations, status=502, *, after=False, times=1, rate=1.0, headers=None):
        """Fail calls whose id matches the glob, before or `after` their effect. Git's are git/fetch and git/push."""
        self.planned.append(Fault(operations, status, after, times, rate, headers or {}))

    def clear(self):
        self.planned.clear()

    def strike(self, operation, *, after):
        for fault in self.planned:
            due = fault.times > 0 and fault.after == after and fnmatch.fnmatch(operation, fault.operations)
            if due and self.dice.random() < fault.rate:
                fault.times -= 1
                message = "You have exceeded a secondary rate limit" if "Retry-After" in fault.headers else "Failed"
                raise Refusal(fault.status, message, headers=fault.headers)

    def count_write(self):
        self.writes = [moment for moment in self.writes if moment > time.monotonic() - 60]
        if len(self.writes) >= self.writes_per_minute:
            wait = math.ceil(self.writes[0] + 60 - time.monotonic())
            raise Refusal(403, "You have exceeded a secondary rate limit", headers={"Retry-After": str(wait)})
        self.writes.append(time.monotonic())
