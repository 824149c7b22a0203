import pytest
import sqlalchemy as sql

from proofpatch_runner.errors import Blocked
from proofpatch_runner.record.database import Schema, connect
from tests.support.servers import Postgres


@pytest.fixture(params=["sqlite", "postgresql"])
def operator(request, operator):
    if request.param == "sqlite":
        yield operator
        return
    with Postgres() as server:
        yield operator.model_copy(update={"database_url": server.url})


def version(*added, upgrades=None):
    metadata = sql.MetaData()
    sql.Table("notes", metadata, *(sql.Column(name, sql.String) for name in ("text", *added)))
    return Schema("notes", metadata, upgrades or [adding(name) for name in added])


def adding(name):
    return lambda operations: operations.add_column("notes", sql.Column(name, sql.String))


def notes(engine):
    with engine.connect() as connection:
        return [dict(row) for row in connection.execute(sql.text("SELECT * FROM notes")).mappings()]


def test_an_upgrade_keeps_the_rows_and_happens_whole_or_not_at_all(operator):
    with connect(operator, version()).begin() as connection:
        connection.execute(sql.text("INSERT INTO notes VALUES ('kept')"))

    faulty = version("a", "b", upgrades=[adding("a"), lambda operations: operations.drop_table("absent")])
    with pytest.raises(Blocked, match="cannot be used"):
        connect(operator, faulty)
    assert notes(connect(operator, version())) == [{"text": "kept"}]

    connect(operator, version("a"))
    for _ in range(2):
        assert notes(connect(operator, version("a", "b", "c"))) == [{"text": "kept", "a": None, "b": None, "c": None}]
    with pytest.raises(Blocked, match="newer proofpatch"):
        connect(operator, version("a"))
