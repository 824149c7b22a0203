"""The SQL database: SQLite by default, PostgreSQL for several machines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import sqlalchemy as sql

from proofpatch_runner.errors import Blocked
from proofpatch_runner.locking import locked
from proofpatch_runner.settings.operator import Operator

if TYPE_CHECKING:
    from alembic.operations import Operations

_versions = sql.Table(
    "schema_versions",
    sql.MetaData(),
    sql.Column("name", sql.String, primary_key=True),
    sql.Column("version", sql.Integer, nullable=False),
)
STALLED_SECONDS = 20
_MIGRATION_LOCK = 0x70726F6F66


@dataclass(frozen=True)
class Schema:
    """A set of tables as they are now. Each upgrade takes a database of one version to the next."""

    name: str
    metadata: sql.MetaData
    upgrades: Sequence[Callable[["Operations"], None]] = ()

    @property
    def version(self) -> int:
        return 1 + len(self.upgrades)


def connect(operator: Operator, *schemas: Schema, survive_power_loss: bool = False) -> sql.Engine:
    """Open the database and bring its tables up to date. A commit always survives the death of a process."""
    operator.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        url = sql.make_url(operator.database_url or sql.URL.create("sqlite", database=f"{operator.home}/proofpatch.db"))
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        engine = _sqlite(url, survive_power_loss) if url.get_backend_name() == "sqlite" else _postgresql(url)
        with locked(operator.home / "schema"), engine.begin() as connection:
            for schema in schemas:
                _migrate(connection, schema)
    except ImportError as error:
        raise Blocked(
            f"The database's driver is missing ({error}). For PostgreSQL, install proofpatch[server]."
        ) from None
    except sql.exc.SQLAlchemyError as error:
        raise Blocked(f"The database cannot be used: {getattr(error, 'orig', error)}") from error
    return engine


def _sqlite(url: sql.URL, survive_power_loss: bool) -> sql.Engine:
    engine = sql.create_engine(url, connect_args={"timeout": 30})

    @sql.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute(f"PRAGMA synchronous = {'FULL' if survive_power_loss else 'NORMAL'}")

    return engine


def _postgresql(url: sql.URL) -> sql.Engine:
    """A machine that vanishes closes no connections, so neither side may wait for the other for long."""
    timeouts = {"connect_timeout": "10", "tcp_user_timeout": "30000", "keepalives_idle": "30"}
    engine = sql.create_engine(url.set(query=timeouts | dict(url.query)), pool_pre_ping=True)

    @sql.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # Otherwise a worker that stalls within a transaction keeps its run's row locked, and nobody can take over.
        connection.execute(f"SET idle_in_transaction_session_timeout = '{STALLED_SECONDS}s'")
        connection.commit()

    return engine


def _migrate(connection: sql.Connection, schema: Schema) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
    _versions.create(connection, checkfirst=True)
    ours = _versions.c.name == schema.name
    found = connection.scalar(sql.select(_versions.c.version).where(ours))
    if found is None:
        connection.execute(_versions.insert().values(name=schema.name, version=schema.version))
        schema.metadata.create_all(connection)
    elif found > schema.version:
        raise Blocked("The database was written by a newer proofpatch. Upgrade this one.")
    elif found < schema.version:
        from alembic.migration import MigrationContext
        from alembic.operations import Operations

        # Writing first opens SQLite's transaction, so that a failed upgrade leaves nothing behind.
        connection.execute(_versions.update().where(ours).values(version=schema.version))
        for upgrade in schema.upgrades[found - 1 :]:
            upgrade(Operations(MigrationContext.configure(connection)))
