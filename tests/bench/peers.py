"""Tokens, time and memory beside the best peers, on identical scripted work."""

import statistics
from pathlib import Path

from tests.bench.rows import Row
from tests.bench.trial import isolated

INSTALLED = Path(".cache/peers").absolute()
REPEATS = 3
OURS = {"proofpatch": "compatible endpoint", "proofpatch-anthropic": "Anthropic"}


def measure(_):
    for workload in ("25 steps", "100 steps"):
        ours, mini = (isolated(INSTALLED, name, workload) for name in ("proofpatch", "mini-swe-agent"))
        assert not ours["hidden"], f"the model did not get {ours['hidden']}"
        tokens = ours["cache_priced_tokens"], "tokens", mini["cache_priced_tokens"], "mini-swe-agent"
        yield Row(f"Cache-priced input, {workload}", *tokens, at_most=mini["cache_priced_tokens"] / 2)

    echo = _medians([*OURS, "mini-swe-agent", "mini-swe-agent-docker", "claude-code"], "echo")
    fixed = echo["proofpatch"]["fixed_tokens"], "tokens", echo["claude-code"]["fixed_tokens"], "claude-code"
    yield Row("Instructions and tool schemas", *fixed, at_most=2000)

    fastest = min(("mini-swe-agent", "claude-code"), key=lambda name: echo[name]["step_ms"])
    step, start = echo[fastest]["step_ms"], echo["mini-swe-agent-docker"]["first_request_s"]
    in_docker = echo["mini-swe-agent-docker"]["step_ms"], "mini-swe-agent in Docker"
    yield Row("Time per step, like for like", echo["proofpatch-anthropic"]["step_ms"], "ms", *in_docker)
    for name, api in OURS.items():
        ours = echo[name]
        yield Row(f"Time per step, {api}", ours["step_ms"], "ms", step, f"{fastest}, no container", step / 2)
        yield Row(
            f"Step 100, {api}", ours["last_steps_ms"], "ms", ours["step_10_ms"], "step 10", 2 * ours["step_10_ms"]
        )
        yield Row(f"Start to first request, {api}", ours["first_request_s"], "s", start, in_docker[1], start / 2)

    peaks = {name: isolated(INSTALLED, name, "25 steps")["peak_mb"] for name in OURS}
    for name, api in OURS.items():
        least = echo["claude-code"]["peak_mb"], "claude-code, on echoes"
        yield Row(f"Peak memory, 25 steps, {api}", peaks[name], "MB", *least, at_most=150)


def _medians(names, workload):
    """The harnesses take turns, so that a busy minute hurts none of them alone."""
    rounds = [{name: isolated(INSTALLED, name, workload) for name in names} for _ in range(REPEATS)]
    figures = [key for key in rounds[0][names[0]] if key != "hidden"]
    return {name: {key: statistics.median(r[name][key] for r in rounds) for key in figures} for name in names}
