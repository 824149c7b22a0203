"""The runner's tables. `records` is the truth; `runs` indexes it and holds the lease."""

import time
from dataclasses import asdict, fields

import sqlalchemy as sql

from proofpatch_runner.record.database import Schema
from proofpatch_runner.record.measures import Measures, measure
from proofpatch_runner.record.state import RunState

metadata = sql.MetaData()

runs = sql.Table(
    "runs",
    metadata,
    sql.Column("id", sql.String, primary_key=True),
    sql.Column("repository", sql.String, nullable=False),
    sql.Column("subject", sql.String),
    sql.Column("mode", sql.String, nullable=False),
    sql.Column("title", sql.String, nullable=False),
    sql.Column("status", sql.String, nullable=False),
    sql.Column("cost", sql.Float),
    sql.Column("created_at", sql.Float, nullable=False, index=True),
    sql.Column("updated_at", sql.Float, nullable=False),
    # Null once the run is over. While it is set, no other run can have the same subject.
    sql.Column("active", sql.Boolean),
    sql.Column("due", sql.Boolean, nullable=False, index=True),
    sql.Column("posted", sql.Integer, nullable=False, default=0),
    sql.Column("attempts", sql.Integer, nullable=False, default=0),
    sql.Column("lease_owner", sql.String),
    sql.Column("lease_until", sql.Float, nullable=False, default=0),
    # Null until the run has ended.
    *(sql.Column(field.name, sql.Integer if field.type is int else sql.Float) for field in fields(Measures)),
    sql.UniqueConstraint("repository", "subject", "active"),
    sql.Index("runs_by_repository", "repository", "created_at"),
)


def summary(state: RunState) -> dict[str, object]:
    """The columns of `runs` that follow from the journal."""
    measures = asdict(measure(state)) if state.ended else {}
    return {"status": state.status, "cost": state.usage.cost, "updated_at": time.time(), **measures}


def _log(name: str) -> sql.Table:
    return sql.Table(
        name,
        metadata,
        sql.Column("run_id", sql.ForeignKey(runs.c.id), primary_key=True),
        sql.Column("position", sql.Integer, primary_key=True),
        sql.Column("body", sql.Text, nullable=False),
    )


records = _log("records")
inbox = _log("inbox")

SCHEMA = Schema("runner", metadata)
