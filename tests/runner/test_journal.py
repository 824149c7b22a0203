import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from proofpatch_runner.bundle import pack_record, unpack_record
from proofpatch_runner.environment.recipe import Recipe
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.stores import store_for
from proofpatch_runner.record import events as e
from proofpatch_runner.record.lease import LeaseLost
from proofpatch_runner.record.redact import MARKER
from proofpatch_runner.record.request import Request
from proofpatch_runner.record.runs import AlreadyActive, Runs
from proofpatch_runner.record.state import RunState
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.settings.operator import Operator
from proofpatch_runner.settings.repository import Settings

REQUEST = Request(repository="a/b", base="0" * 40)
text = st.text(max_size=30)
entries = st.none() | st.tuples(st.just("100644"), st.just("1" * 40))
events = st.one_of(
    st.builds(e.Reminded, text=text),
    st.builds(e.Edited, edits=st.dictionaries(text, entries, max_size=3)),
    st.builds(e.Checkpointed, label=text),
    st.builds(e.RolledBack, checkpoint=st.integers(-1, 5)),
    st.builds(e.Asked, topic=st.just("plan"), text=text, subject=st.sampled_from("ab")),
    st.builds(e.Decided, subject=st.sampled_from("ab"), approved=st.booleans(), by=text),
    st.builds(e.Instructed, text=text, by=text),
    st.builds(e.Noted, key=text, value=text | st.integers() | st.lists(text)),
    st.builds(e.Ended, state=st.just("stopped")),
)


@pytest.fixture
def runs(home):
    return Runs(Operator(home=home, database_url=None, storage_url=None))


@given(st.lists(events, max_size=15))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=50)
def test_reading_a_journal_gives_the_state_that_its_writer_had(runs, written):
    with runs.take(run_id := runs.create(REQUEST)) as journal:
        for event in written:
            journal.append(event)
    assert runs.read(run_id) == journal.state
    assert [event.model_copy(update={"at": 0}) for event in journal.state.events[1:]] == written


def test_a_subject_has_one_active_run_and_an_id_makes_one_run(runs):
    assert runs.create(REQUEST, "41", "first") == runs.create(REQUEST, "41", "first")
    with pytest.raises(AlreadyActive):
        runs.create(REQUEST, "41")
    with runs.take("first") as journal:
        journal.append(e.Ended(state="stopped"))
        assert journal.settle()
    assert not runs.post("first", e.Halted(by="late"))
    assert runs.create(REQUEST, "41") != "first"


def test_a_writer_that_lost_its_lease_writes_nothing(runs):
    with runs.take(run_id := runs.create(REQUEST)) as first:
        with pytest.raises(LeaseLost), runs.take(run_id):
            pass
        first.lease.postpone(0)
        with runs.take(run_id) as second:
            with pytest.raises(LeaseLost):
                first.append(e.Noted(key="by", value="first"))
            second.append(e.Noted(key="by", value="second"))
    assert [noted.value for noted in runs.read(run_id).all(e.Noted)] == ["second"]


def test_secrets_are_redacted_before_they_are_stored(runs):
    runs.redactor.learn("dummy-token-123")
    with runs.take(run_id := runs.create(REQUEST.model_copy(update={"goal": "use dummy-token-123"}))) as journal:
        journal.append(e.Noted(key="nested", value={"id": ["dummy-token-123"]}))
    assert "dummy-token-123" not in "".join(runs.lines(run_id))
    assert journal.state.request.goal == f"use {MARKER}"


def test_a_record_carries_a_run_to_another_machine(runs, tmp_path):
    with runs.take(run_id := runs.create(REQUEST)) as journal:
        key = Storage(runs.operator, run_id).put(b"edited")
        journal.append(e.Edited(edits={"a.py": ("100644", key)}), e.Asked(topic="question", text="?", subject="s"))
    store = store_for(runs.operator.home, str(tmp_path))
    elsewhere = Runs(runs.operator.model_copy(update={"home": tmp_path / "elsewhere"}))
    unpack_record(elsewhere, store, pack_record(runs, journal.state, store), "41")
    assert elsewhere.read(run_id) == journal.state
    assert Storage(elsewhere.operator, run_id).get(key) == b"edited"


def test_a_newer_format_is_refused_by_name(runs):
    with pytest.raises(Blocked, match="newer proofpatch"):
        runs.restore(['{"type": "requested", "format": 999, "unknown": 1}'])


def test_time_spent_interrupted_or_waiting_is_not_working_time():
    configured = e.Configured(settings=Settings(), recipe=Recipe(image="any"), sandbox="any", at=10)
    state = RunState.of(
        [
            e.Requested(run_id="run", request=REQUEST),
            configured,
            e.Reminded(text="", at=12),
            e.Noted(key="status", value=1, at=5000),
            e.Resumed(at=5001),
            e.Asked(topic="question", text="?", subject="s", at=5004),
            e.Instructed(text="Yes.", by="maintainer", at=9000),
            e.Ended(state="stopped", at=9001),
        ]
    )
    assert state.seconds == 2 + 3 + 1
