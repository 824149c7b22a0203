import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import tabsplit
from tests.support.doors import Service, wait_until
from tests.support.servers import free_port


@pytest.fixture
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            server.spans += [span for each in sent.resource_spans for scope in each.scope_spans for span in scope.spans]
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.spans, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def scrape(url):
    families = text_string_to_metric_families(httpx.get(url).text)
    return {(s.name.removeprefix("proofpatch_"), *s.labels.values()): s.value for f in families for s in f.samples}


def test_a_run_shows_in_the_metrics_the_log_the_trace_and_the_stats(
    github, repo, issue, model, variables, collector, proofpatch
):
    options = {
        "PROOFPATCH_METRICS_PORT": "0",
        "PROOFPATCH_LOG_FORMAT": "json",
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
    }
    address = f"http://127.0.0.1:{(port := free_port())}"
    with Service(github, github.as_app() | variables | options, port=port) as service:
        github.webhooks.url = f"{address}/webhook"
        wait_until(lambda: httpx.get(f"{address}/ready").status_code == 200)
        assert httpx.get(f"{address}/metrics").status_code == 404
        model.extend([tabsplit.FIX])
        issue.label("agent:fix")
        service.settle()
        repo.pulls[0].close(merged=True)
        service.settle()
        metrics = scrape(re.search(r"Metrics are on (http://127.0.0.1:\d+/metrics)", service.log)[1])
        wait_until(lambda: "run" in [span.name for span in collector.spans])
        lines = [json.loads(line) for line in service.log.splitlines()]
        assert "jobs are being consumed" in proofpatch("doctor", exits=1)

    [run] = proofpatch("runs", "--json")
    assert metrics["day_runs", "verified"] == metrics["pull_requests", "merged"] == metrics[("database_up",)] == 1
    assert metrics[("day_tokens",)] > 0 and metrics["queue_length", "long"] == 0 and metrics["queue_consumed", "long"]
    assert [line["state"] for line in lines if line.get("run_id") == run["run_id"] and "state" in line] == ["verified"]
    *steps, root = collector.spans
    tools = [f"execute_tool {name}" for name in ("edit", "edit", "finish")]
    assert [span.name for span in steps] == ["baseline", "chat scripted", *tools, "verify"]
    assert {span.parent_span_id for span in steps} == {root.span_id} and run["run_id"] in str(root)
    assert "divmod" not in str(collector.spans)
    assert proofpatch("stats", "--json")["pull_requests"]["merge_rate"] == 1
    assert re.search(r"Merged, of those closed +100% \(1 of 1\)", proofpatch("stats"))


def test_a_receiver_with_nobody_to_run_jobs_is_healthy_and_not_ready(github, variables):
    with Service(github, github.as_app() | variables, "--runs", "0") as service:
        address = service.url.removesuffix("/webhook")
        wait_until(lambda: httpx.get(f"{address}/ready").json()["short_jobs"])
        ready = httpx.get(f"{address}/ready")
        assert (ready.status_code, ready.json()["long_jobs"]) == (503, False)
        assert httpx.get(f"{address}/health").status_code == 200 and "Metrics" not in service.log
