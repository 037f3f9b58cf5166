"""The daemon from end to end: records, spans and counters, and silence when nothing happens."""

import subprocess
import time
from datetime import UTC, datetime

import pytest

from support.crd import READY, stalled
from support.daemon import kubewhy
from support.namespace import NEXT_IMAGE
from support.otlp import PROTOCOLS
from support.writer import Writer

pytestmark = pytest.mark.concurrent

DELETIONS = [
    ("db-0", "RollingUpdate"),
    ("db-1", "RollingUpdate"),
    ("db-1", "ScaleDown"),
    ("db-2", "RollingUpdate"),
    ("db-2", "ScaleDown"),
]


def check_records(run, namespace):
    deleted = run.records(type="delete", kind="Pod", status="Successful")
    assert sorted((record["name"], record["reason"]) for record in deleted) == DELETIONS
    for record in deleted:
        assert record["owner"] == {"apiGroup": "apps", "kind": "StatefulSet", "name": "db"}
        assert record["planned"] is True and record["evidence"] and record["detail"]

    applied = run.records(type="apply", kind="StatefulSet")
    changes = {
        change["path"]: (change.get("to"), record["manager"]) for record in applied for change in record.get("changes", [])
    }
    assert changes["spec.template.spec.containers[main].image"] == (NEXT_IMAGE, "kubectl-set")
    assert changes["spec.replicas"][0] == 1
    assert run.transitions(kind="StatefulSet")[-1]["status"] == "Successful"

    [failed] = run.transitions(status="Failed")
    expected = {"kind": "Widget", "name": "w", "previous": "Successful", "reason": "Broken", "level": "WARN"}
    expected |= {"message": "Status updated", "cluster": "lab", "namespace": namespace.name, "labels": {"team": "payments"}}
    assert {key: failed.get(key) for key in expected} == expected
    assert "out of sprockets" in failed["detail"]
    assert {"path": "status.conditions[Stalled].status", "to": "True"} in failed["changes"]


def check_spans(run, collector):
    run.eventually(lambda: len(collector.spans("deletion")) >= len(DELETIONS), "the deletion spans")
    attributes = [span.attributes for span in collector.spans("deletion")]
    assert sorted((values["k8s.object.name"], values["kubewhy.reason"]) for values in attributes) == DELETIONS
    [failure] = run.eventually(lambda: collector.spans("failure"), "the failure span")
    assert failure.error and failure.start == failure.end
    assert (failure.attributes["k8s.object.kind"], failure.attributes["kubewhy.reason"]) == ("Widget", "Broken")
    assert failure.trace_id == run.record(type="status", kind="Widget", status="Failed")["traceId"]


def check_metrics(run, namespace):
    deletions = {"namespace": namespace.name, "statefulset": "db", "planned": "true"}
    run.await_metric("kubewhy_statefulset_pod_deletions_total", 3, reason="RollingUpdate", **deletions)
    run.await_metric("kubewhy_statefulset_pod_deletions_total", 2, reason="ScaleDown", **deletions)
    run.await_metric("kubewhy_status_transitions_total", 1, kind="Widget", to="Failed", reason="Broken")
    run.await_metric("kubewhy_status_transitions_total", len(run.transitions()))
    assert run.metric("kubewhy_last_failure_timestamp_seconds", kind="Widget", name="w", label_team="payments")
    linted = subprocess.run(["promtool", "check", "metrics"], input=run.metrics(), text=True, capture_output=True, check=False)
    assert linted.returncode == 0, linted.stdout + linted.stderr
    assert run.get("/livez")[0] == 200


def test_a_rollout_a_scale_down_and_a_failure_reach_every_sink_and_then_nothing_does(node, namespace, crd, daemon, receiver):
    widgets = crd()
    config = {"cluster": "lab", "labels": ["team"], "watch": ["defaults", "nodes", f"*.{widgets.group}"]}
    collectors = [receiver(protocol) for protocol in PROTOCOLS]
    runs = [daemon(config=config, env=collector.env()) for collector in collectors]

    namespace.statefulset()
    namespace.roll()
    namespace.settle()
    namespace.scale(1)
    widgets.install()
    for run in runs:
        run.await_watch("Watching", group=widgets.group)
    widgets.create("w", READY, labels={"team": "payments"})
    widgets.set_status("w", stalled("out of sprockets"))

    for run, collector in zip(runs, collectors, strict=True):
        run.record(type="status", kind="Widget", status="Failed")
        run.await_rollouts()
        check_records(run, namespace)
        check_spans(run, collector)
        check_metrics(run, namespace)

    def write_node_condition(**fields):
        namespace.patch(f"node/{node}", {"status": {"conditions": [fields]}}, "--subresource status")

    run = runs[0]
    printed = len(run.records())
    for _ in range(12):
        write_node_condition(type="Ready", lastHeartbeatTime=f"{datetime.now(UTC):%FT%TZ}")
        time.sleep(5)
    assert run.records()[printed:] == []

    # The silence means something only if a real change to the Node would have shown.
    write_node_condition(type="Inspected", status="True", reason="Inspected", message=namespace.name)
    try:
        run.eventually(lambda: [record for record in run.records()[printed:] if record.get("kind") == "Node"], "a Node record")
    finally:
        write_node_condition(type="Inspected", **{"$patch": "delete"})


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_otlp_with_tls_headers_compression_and_logs(protocol, widgets, daemon, receiver):
    collector = receiver(protocol, tls=True)
    settings = {
        "OTEL_EXPORTER_OTLP_HEADERS": "authorization=Bearer%20open-sesame,x-tenant=shop",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_SERVICE_NAME": "watcher",
        "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=test",
    }
    run = daemon("--watch", widgets.name, env=collector.env() | settings)
    widgets.create("w", stalled())

    failed = run.record(type="status", status="Failed")
    [span] = run.eventually(lambda: collector.spans("failure"), "the failure span")
    assert (span.resource["service.name"], span.resource["deployment.environment.name"]) == ("watcher", "test")
    log = run.eventually(lambda: [log for log in collector.logs if failed["id"] in str(log)], "the failure as a log")[0]
    assert (log.severity_text, log.trace_id.hex()) == ("WARN", failed["traceId"])
    assert {(headers.get("authorization"), headers.get("x-tenant")) for headers in collector.headers} == {
        ("Bearer open-sesame", "shop")
    }
    assert "open-sesame" not in run.stderr()
    if protocol != "grpc":
        assert {headers.get("content-encoding") for headers in collector.headers} == {"gzip"}


def test_otlp_over_grpc_is_gzipped(widgets, daemon, receiver):
    """gRPC hides a message's encoding from its handler, so only a server that refuses gzip can tell."""
    collector = receiver("grpc", grpc_gzip=False)
    run = daemon("--watch", widgets.name, env=collector.env() | {"OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"})
    widgets.create("w", stalled())
    run.eventually(lambda: collector.spans() or "'gzip' is disabled" in run.stderr(), "an export")
    assert collector.spans() == []


def test_sigterm_flushes_every_sink_and_exits_0(widgets, daemon, receiver):
    writer, collector = Writer(widgets), receiver()
    run = daemon("--watch", widgets.name, env=collector.env())
    writer.write()
    writer.check_counter(run)

    assert run.stop() == 0
    writer.check(run, run.records)
    assert len(collector.spans("failure")) == writer.failures().total()


def test_a_mistyped_kind_exits_2_and_names_the_right_spelling(tmp_path):
    done = kubewhy("run", "--watch", "statefulsetz", "--state-dir", tmp_path / "state")
    assert done.returncode == 2, done.stderr
    assert "statefulsetz" in done.stderr and "statefulsets" in done.stderr
    assert done.stdout == ""
