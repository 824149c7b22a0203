"""The runner's tables. `records` is the truth; `runs` indexes it and holds the lease."""

import sqlalchemy as sql

from proofpatch_runner.record.database import Schema

metadata = sql.MetaData()

runs = sql.Table(
    "runs",
    metadata,
    sql.Column("id", sql.String, primary_key=True),
    sql.Column("repository", sql.String, nullable=False),
    sql.Column("subject", sql.String),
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
    sql.UniqueConstraint("repository", "subject", "active"),
    sql.Index("runs_by_repository", "repository", "created_at"),
)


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
