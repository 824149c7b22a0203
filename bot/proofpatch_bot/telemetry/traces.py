"""OpenTelemetry: a trace for each run, made from its journal's records. Spans hold no prompts, code or output."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from proofpatch_runner.errors import Blocked
from proofpatch_runner.record import events as e
from proofpatch_runner.record.journal import Journal
from proofpatch_runner.record.state import RunState

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_STAGES: dict[type, str] = {e.SetUp: "set-up", e.Measured: "baseline"}
_FLUSH_MILLISECONDS = 1000

Attributes = dict[str, str | int | float]


@cache
def provider() -> "TracerProvider | None":
    """None unless the standard variables name a collector."""
    if not any(map(os.environ.get, _ENDPOINTS)):
        return None
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise Blocked(f"{_ENDPOINTS[0]} is set, and traces need the `otel` extra: install proofpatch[otel].") from None
    made = TracerProvider(resource=Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME", "proofpatch")}))
    made.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), schedule_delay_millis=_FLUSH_MILLISECONDS))
    return made


@contextmanager
def traced(journal: Journal) -> Iterator[None]:
    """One span for as long as this worker has the run, and within it one for each step."""
    if not (tracing := provider()):
        yield
        return
    from opentelemetry.trace import set_span_in_context

    state, tracer = journal.state, tracing.get_tracer("proofpatch")
    about = {"proofpatch.run_id": state.run_id, "proofpatch.repository": state.request.repository}
    root, since = tracer.start_span("run", attributes=about), time.time()

    def add_span(event: e.Event) -> None:
        nonlocal since
        if step := _step(event, state):
            name, attributes = step
            span = tracer.start_span(
                name, set_span_in_context(root), attributes=attributes, start_time=int(since * 1e9)
            )
            span.end(int(event.at * 1e9))
        since = event.at

    journal.listeners.append(add_span)
    try:
        yield
    finally:
        root.set_attribute("proofpatch.state", state.status)
        root.end()


def _step(event: e.Event, state: RunState) -> tuple[str, Attributes] | None:
    """Named as in OpenTelemetry's conventions for generative AI, where they have a name."""
    match event:
        case e.Replied(usage=used):
            return f"chat {event.model}", {
                "gen_ai.operation.name": "chat",
                "gen_ai.request.model": event.model,
                "gen_ai.usage.input_tokens": used.input_tokens,
                "gen_ai.usage.output_tokens": used.output_tokens,
            }
        case e.Observed():
            calls = (call for reply in reversed(state.all(e.Replied)) for call in reply.calls)
            tool = "invalid" if event.outcome == "invalid" else next(c.name for c in calls if c.id == event.call_id)
            return f"execute_tool {tool}", {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": tool,
                "proofpatch.decision": event.decision,
                "proofpatch.outcome": event.outcome,
            }
        case e.Verified():
            return "verify", {"proofpatch.verdict": event.evidence.verdict}
    return (_STAGES[type(event)], {}) if type(event) in _STAGES else None
