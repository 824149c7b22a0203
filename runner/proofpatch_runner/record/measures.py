"""How a run went, in numbers that add up over many runs."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

from proofpatch_runner.record import events as e
from proofpatch_runner.record.state import RunState


@dataclass(frozen=True)
class Measures:
    runs: int = 0
    verified: int = 0
    verified_at_once: int = 0
    repairs: int = 0
    setbacks: int = 0
    """Runs in which a change was handed back to the model."""
    recoveries: int = 0
    """Those of them that ended verified."""
    calls: int = 0
    invalid_calls: int = 0
    stopped_calls: int = 0
    interventions: int = 0
    files_changed: int = 0
    seconds: float = 0
    tokens: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    priced: int = 0
    """Runs whose cost is known."""
    dollars: float = 0


def measure(state: RunState) -> Measures:
    results, usage, latest = state.all(e.Observed), state.usage, state.latest(e.Verified)
    repairs = sum(reminded.repair for reminded in state.all(e.Reminded))
    verified = state.status == "verified"
    return Measures(
        runs=1,
        verified=int(verified),
        verified_at_once=int(verified and state.all(e.Verified)[0].evidence.verdict == "verified"),
        repairs=repairs,
        setbacks=int(repairs > 0),
        recoveries=int(repairs > 0 and verified),
        calls=len(results),
        invalid_calls=sum(result.outcome == "invalid" for result in results),
        stopped_calls=sum(result.outcome == "denied" for result in results),
        interventions=state.heard,
        files_changed=len(latest.edits) if latest and state.evidence else 0,
        seconds=state.seconds,
        tokens=usage.tokens,
        input_tokens=usage.input_tokens,
        cached_tokens=usage.cache_read_tokens,
        priced=int(usage.cost is not None),
        dollars=usage.cost or 0,
    )


def total(many: Iterable[Measures]) -> Measures:
    return Measures(*map(sum, zip(*map(astuple, many), strict=True)))
