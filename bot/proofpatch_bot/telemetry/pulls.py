"""What became of the pull requests that proofpatch opened."""

import time
from collections import Counter
from contextlib import suppress

import sqlalchemy as sql

from proofpatch_bot.github.models import Pull
from proofpatch_runner.record.database import Schema

metadata = sql.MetaData()
pulls = sql.Table(
    "pulls",
    metadata,
    sql.Column("repository", sql.String, primary_key=True),
    sql.Column("number", sql.Integer, primary_key=True),
    sql.Column("fate", sql.String, nullable=False),
    sql.Column("as_of", sql.String, nullable=False),
    sql.Column("created_at", sql.Float, nullable=False, index=True),
)
SCHEMA = Schema("pulls", metadata)


def remember(engine: sql.Engine, pull: Pull) -> None:
    """Events may repeat and come in any order. The latest by GitHub's clock counts, and a merge is final."""
    if not (pull.is_ours and pull.base.repo):
        return
    key = {"repository": pull.base.repo.full_name, "number": pull.number}
    news = {"fate": "merged" if pull.merged else pull.state, "as_of": pull.updated_at}
    with suppress(sql.exc.IntegrityError), engine.begin() as connection:
        connection.execute(pulls.insert().values(**key, **news, created_at=time.time()))
    outdated = pulls.c.as_of <= pull.updated_at, pulls.c.fate != "merged"
    with engine.begin() as connection:
        connection.execute(pulls.update().filter_by(**key).where(*outdated).values(news))


def fates(connection: sql.Connection, *conditions: sql.ColumnElement[bool]) -> Counter[str]:
    """How many are open, closed and merged."""
    query = sql.select(pulls.c.fate, sql.func.count()).where(*conditions).group_by(pulls.c.fate)
    return Counter({row.fate: row[1] for row in connection.execute(query)})
