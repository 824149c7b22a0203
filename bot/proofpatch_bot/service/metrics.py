"""Prometheus metrics, on a port of their own. They come from the database, so any one process tells of all."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import sqlalchemy as sql
from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from proofpatch_bot.inspection.stats import REAL
from proofpatch_bot.jobs.deliveries import deliveries
from proofpatch_bot.telemetry.pulls import fates
from proofpatch_bot.telemetry.pulse import Pulse
from proofpatch_runner.errors import Blocked
from proofpatch_runner.record.tables import runs

_DAY = 24 * 3600
_DAILY = {
    "cost_dollars": runs.c.cost,
    "tokens": runs.c.tokens,
    "working_seconds": runs.c.seconds,
    "repair_rounds": runs.c.repairs,
    "risky_calls_stopped": runs.c.stopped_calls,
}


def serve_metrics(engine: sql.Engine, host: str, port: int) -> int:
    """Returns the port, which the system chooses if it is 0."""
    registry = CollectorRegistry()
    registry.register(_Installation(engine))
    try:
        return start_http_server(port, host, registry)[0].server_port
    except OSError as error:
        raise Blocked(f"Cannot serve metrics on {host}:{port}: {error.strerror}.") from None


@dataclass(frozen=True)
class _Installation(Collector):
    """All are gauges: old runs expire, so no total only grows."""

    engine: sql.Engine

    def collect(self) -> Iterator[Metric]:
        try:
            with self.engine.connect() as connection:
                found = [*_queues(connection), *_last_day(connection)]
                found.append(_by("pull_requests", "Pull requests by what became of them.", "fate", fates(connection)))
            consumed = Pulse(self.engine).consumed()
            found.append(_by("queue_consumed", "Whether a worker has had a message lately.", "queue", consumed))
        except sql.exc.SQLAlchemyError:
            found = []
        yield _one("database_up", "Whether the database answers.", bool(found))
        yield from found


def _queues(connection: sql.Connection) -> Iterator[Metric]:
    now, count = time.time(), sql.func.count()
    due = runs.c.due, runs.c.subject.is_not(None)
    at_work = runs.c.lease_owner.is_not(None) & (runs.c.lease_until > now)
    waiting = {
        "short": sql.select(count, sql.func.min(deliveries.c.received_at)).where(deliveries.c.pending),
        "long": sql.select(count, sql.func.min(runs.c.updated_at)).where(*due, ~at_work),
    }
    rows = {queue: connection.execute(query).one() for queue, query in waiting.items()}
    yield _by("queue_length", "Jobs that wait.", "queue", {queue: row[0] for queue, row in rows.items()})
    ages = {queue: now - (row[1] or now) for queue, row in rows.items()}
    yield _by("queue_oldest_seconds", "How long the oldest job has waited.", "queue", ages)
    yield _one("runs_at_work", "Runs that a worker holds.", connection.scalar(sql.select(count).where(*due, at_work)))


def _last_day(connection: sql.Connection) -> Iterator[Metric]:
    recent = REAL, runs.c.created_at > time.time() - _DAY
    states = connection.execute(sql.select(runs.c.status, sql.func.count()).where(*recent).group_by(runs.c.status))
    yield _by("day_runs", "Runs that began in the last 24 hours.", "state", {row.status: row[1] for row in states})
    sums = connection.execute(sql.select(*map(sql.func.sum, _DAILY.values())).where(*recent)).one()
    for name, value in zip(_DAILY, sums, strict=True):
        yield _one(f"day_{name}", "Summed over the runs that began in the last 24 hours.", value)


def _one(name: str, meaning: str, value: float | None) -> Metric:
    return GaugeMetricFamily(f"proofpatch_{name}", meaning, value or 0)


def _by(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"proofpatch_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
