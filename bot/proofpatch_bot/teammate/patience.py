"""How long work is tried again before somebody is told."""

GIVE_UP_SECONDS = 24 * 3600
"""An outage is ridden out for this long."""
MOST_FAILURES = 3
"""Of proofpatch's own, for one piece of work."""
MOST_ATTEMPTS = 10
"""Also counts workers that died, in case it is the run that kills them."""


def pause(failing_for: float, retry_after: float = 0) -> float:
    """Seconds until the next try. They grow with the outage, up to a minute, unless GitHub asks for more."""
    return max(retry_after, min(60, 1 + failing_for / 10))
