"""What a command can count on, whatever the backend."""

import random
import time

import pytest

from proofpatch_runner.sandbox.output import KEPT_AT_EACH_END
from proofpatch_runner.sandbox.session import SandboxLost, ScriptFailed

SLEEPERS = "grep -l '^slee[p]' /proc/[0-9]*/cmdline | wc -l"


def test_output_and_exit_code_come_back(sandbox):
    done = sandbox.run("echo out; echo err >&2; printf end >/dev/stdout; exit 7", 30)
    assert (done.output, done.exit_code, done.timed_out, done.out_of_memory) == ("out\nerr\nend", 7, False, False)


def test_each_command_is_a_new_process_without_terminal_input_or_pager(sandbox):
    history = "git init -q log && cd log && for n in {1..60}; do git -c user.name=a -c user.email=a commit -qm $n --allow-empty; done"  # noqa: E501
    assert sandbox.run(f"{history}; export KEPT=1; git log | wc -l; git log >/dev/stdout", 30).output.endswith(" 1\n")
    assert sandbox.run("read x", 30).exit_code == 1
    assert sandbox.run("test -t 0 || test -t 1 || echo $PWD $KEPT", 30).output == "/sandbox/repo\n"


def test_a_timeout_ends_the_command_and_all_its_children(sandbox):
    done = sandbox.run("echo begun; trap '' TERM; sleep 999 & setsid sleep 999 & sleep 999", 0.5)
    assert (done.output, done.timed_out, done.out_of_memory) == ("begun\n", True, False)
    assert sandbox.run(SLEEPERS, 30).output == "0\n"


def test_a_background_child_is_neither_awaited_nor_left_running(sandbox):
    done = sandbox.run("sleep 999 & (setsid sleep 999 &)", 30)
    assert (done.exit_code, done.timed_out) == (0, False)
    assert sandbox.run(SLEEPERS, 30).output == "0\n"


def test_endless_output_is_stopped_and_only_its_ends_are_kept(sandbox):
    done = sandbox.run("echo first; yes", 120)
    assert (done.flooded, done.cut, done.timed_out) == (True, True, False)
    assert done.output.startswith("first\ny\n")
    assert len(done.output) < 2 * KEPT_AT_EACH_END + 100


def test_a_negative_timeout_is_no_way_to_run_for_ever(sandbox):
    assert sandbox.run("sleep 999", -1).timed_out
    assert sandbox.run("echo next", 30).output == "next\n"


def test_output_is_plain_text(sandbox):
    assert sandbox.run(r"printf 'a\377\000\033[31mb\r\n'", 30).output == "a\ufffdb\n"


def test_arguments_stay_text(sandbox):
    nasty = "a'; touch x; $(touch x) \"\n"
    sandbox.write(f"{nasty}/file", b"1")
    assert sandbox.run('printf %s "$VALUE"; ls', 30, folder=nasty, env={"VALUE": nasty}).output == f"{nasty}file\n"
    with pytest.raises(ScriptFailed, match="NUL"):
        sandbox.run("echo \0", 30)
    assert sandbox.read("x") is None


def test_files_go_in_and_out_unchanged_and_belong_to_the_commands_user(sandbox):
    content = random.Random(1).randbytes(3_000_001)
    sandbox.write("deep/data.bin", content)
    assert sandbox.read("deep/data.bin") == content
    assert sandbox.read("deep/data.bin", limit=5) == content[:5]
    assert sandbox.read("deep") is None
    sandbox.write("tool.sh", b"echo ran")
    assert sandbox.run("chmod +x tool.sh && ./tool.sh", 30).output == "ran\n"


def test_a_failed_script_that_read_no_input_leaves_the_channel_in_order(sandbox):
    with pytest.raises(ScriptFailed, match="refused"):
        sandbox.script("echo refused; exit 1", b"echo stray\n" * 100_000)
    assert sandbox.run("echo next", 30).output == "next\n"


def test_a_command_that_kills_all_in_sight_does_not_end_the_sandbox(sandbox):
    sandbox.run("kill -KILL 1; kill -KILL -1", 30)
    assert sandbox.run("echo next", 30).output == "next\n"


def test_a_command_that_cannot_be_stopped_costs_it_the_sandbox(start):
    with start() as sandbox, pytest.raises(SandboxLost, match="could not be stopped"):
        sandbox.run("kill -STOP -1; sleep 99999", 0.2)


def test_a_sandbox_keeps_its_own_time_limit(start):
    with start(lifetime=2) as sandbox:
        assert sandbox.run("sleep 99999", 60).exit_code == 137
        time.sleep(0.1)
        with pytest.raises(SandboxLost):
            sandbox.run("true", 30)


def test_a_closed_sandbox_says_so(start):
    (sandbox := start()).close()
    sandbox.close()
    with pytest.raises(SandboxLost):
        sandbox.run("true", 30)
