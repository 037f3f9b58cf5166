"""One page for each real fault and none otherwise; fields that a status loses or never had."""

import pytest

from scene import IMAGE
from support.crd import condition
from support.namespace import pod_spec
from support.records import paths
from support.waiting import eventually

pytestmark = pytest.mark.concurrent

BAD = ("Failed", "Timeout")
# The object at fault, its status, and the reasons that are right for it.
FAULTS = {
    ("Pod", "crashes"): ("Failed", {"CrashLoopBackOff"}),
    ("Pod", "overeats"): ("Failed", {"OOMKilled"}),
    ("Pod", "no-image"): ("Failed", {"ErrImagePull", "ImagePullBackOff"}),
    ("Job", "fails"): ("Failed", {"BackoffLimitExceeded"}),
    ("Deployment", "late"): ("Timeout", {"ProgressDeadlineExceeded"}),
}


def job(script):
    spec = {"backoffLimit": 0, "template": {"spec": pod_spec(script, restartPolicy="Never")}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "fails"}, "spec": spec}


def cause_faults(namespace, switches):
    """All but the image and the Job last until the file `mended` appears in `switches`."""

    def switched(script=None, **container):
        container["volumeMounts"] = [{"name": "switches", "mountPath": "/switches"}]
        volumes = [{"name": "switches", "hostPath": {"path": str(switches)}}]
        return pod_spec(script, container, volumes=volumes, terminationGracePeriodSeconds=1)

    # Each run lasts long enough to be seen Running, which must not count as a recovery.
    until_mended = "test -e /switches/mended && exec sleep 3600; sleep 2; "
    namespace.pod("crashes", switched(until_mended + "exit 1"))
    overeat = "exec dd if=/dev/zero of=/dev/null bs=256M count=1"
    namespace.pod("overeats", switched(until_mended + overeat, resources={"limits": {"memory": "48Mi"}}))
    namespace.pod("no-image", pod_spec(container={"image": "127.0.0.1:1/absent:1"}))
    namespace.apply(job("exit 1"))
    probe = {"exec": {"command": ["test", "-e", "/switches/mended"]}, "periodSeconds": 2, "timeoutSeconds": 10}
    namespace.workload("Deployment", "late", pod=switched(readinessProbe=probe), progressDeadlineSeconds=5)


def test_each_fault_is_one_transition_in_and_one_out(node, namespace, daemon, tmp_path):
    run = daemon(config={"failAfter": "5s"})
    cause_faults(namespace, tmp_path)

    def restarts(name):
        return sum(status["restartCount"] for status in namespace.pods()[name]["status"].get("containerStatuses", []))

    for (kind, name), (status, _) in FAULTS.items():
        run.record(type="status", kind=kind, name=name, status=status)
    eventually(lambda: min(restarts("crashes"), restarts("overeats")) >= 2, "the loops to go round twice")

    (tmp_path / "mended").touch()
    namespace.kubectl(f"set image pod/no-image main={IMAGE}")
    namespace.kubectl("replace --force -f -", job("exit 0"))  # A failed Job is final: only a new one can succeed.
    namespace.kubectl("wait pod/crashes pod/overeats pod/no-image --for condition=Ready --timeout 3m")

    for (kind, name), (status, reasons) in FAULTS.items():

        def history(kind=kind, name=name):
            return run.transitions(kind=kind, name=name)

        run.eventually(lambda: history()[-1]["status"] == "Successful", f"{kind} {name} to recover", 180)
        story = f"{kind} {name}: {[(record['previous'], record['status'], record.get('reason')) for record in history()]}"
        entered = [record for record in history() if record["status"] in BAD]
        assert [record["status"] for record in entered] == [status], story
        assert entered[0]["reason"] in reasons, story
        assert sum(record["previous"] in BAD for record in history()) == (0 if kind == "Job" else 1), story
        # A Timeout pages only once it is stuck.
        is_paged = run.metric("kubewhy_last_failure_timestamp_seconds", kind=kind, name=name) > 0
        assert is_paged == (entered[0]["status"] == "Failed"), story
    run.await_metric("kubewhy_failing_since_timestamp_seconds", 0)


def test_deleting_a_pod_that_ignores_sigterm_is_no_failure(node, namespace, daemon):
    run = daemon()
    namespace.pod("stubborn", pod_spec("exec sleep 3600", terminationGracePeriodSeconds=2))
    namespace.kubectl("wait pod/stubborn --for condition=Ready --timeout 2m")
    namespace.kubectl("delete pod/stubborn")

    run.record(type="delete", name="stubborn", status="Successful")
    assert [record for record in run.records() if record.get("status") in BAD] == []
    assert run.metric("kubewhy_last_failure_timestamp_seconds") == 0


def status_record(run, written):
    return run.record(type="status", revision=written["metadata"]["resourceVersion"])


def test_a_field_dropped_by_an_overwrite_is_lost(widgets, daemon):
    status = {"conditions": [condition("Ready", "True", "Done")], "message": "Deployed"}
    widgets.create("w", status | {"address": "10.0.0.7"})
    run = daemon("--watch", widgets.name)

    record = status_record(run, widgets.overwrite_status("w", status))
    assert record["lost"] == [{"path": "status.address", "from": "10.0.0.7", "manager": "lab"}]
    run.await_metric("kubewhy_lost_status_fields_total", 1, kind="Widget")


def test_a_field_added_under_the_same_message_is_a_change_and_noise_is_not(widgets, daemon):
    ready, synced = condition("Ready", "True", "Done"), condition("Synced", "True", "Done")
    widgets.create("w", {"message": "Deployed", "conditions": [ready | {"lastHeartbeatTime": "2024-01-01T00:00:00Z"}, synced]})
    run = daemon("--watch", widgets.name)

    widgets.set_status("w", {"conditions": [synced, ready | {"lastHeartbeatTime": "2024-01-01T00:05:00Z"}]})
    record = status_record(run, widgets.set_status("w", {"complianceStatus": "Compliant"}))
    assert paths(record) == {"status.complianceStatus"}
    assert record["previous"] == record["status"] == "Successful"
    assert run.records(type="status") == [record]


def test_a_kratix_request_that_completes_without_an_expected_field_has_it_missing(crd, daemon):
    requests = crd("Database").install()
    run = daemon(config={"watch": [requests.name], "kinds": [{"kind": requests.name, "expect": ["status.complianceStatus"]}]})
    running = [
        condition("ConfigureWorkflowCompleted", "False", "PipelinesInProgress"),
        condition("Reconciled", "Unknown", "WorkflowPending"),
    ]
    completed = [
        condition("ConfigureWorkflowCompleted", "True", "PipelinesExecutedSuccessfully"),
        condition("Reconciled", "True", "Reconciled"),
    ]

    def run_pipeline(name, **output):
        started = status_record(run, requests.create(name, {"message": "Pending", "conditions": running}))
        assert (started["status"], started.get("missing")) == ("Pending", None)
        status = {"message": "Resource requested", "observedGeneration": 1, "conditions": completed, **output}
        ended = status_record(run, requests.set_status(name, status))
        return ended["status"], ended.get("missing")

    assert run_pipeline("dropped") == ("Successful", ["status.complianceStatus"])
    assert run_pipeline("kept", complianceStatus="Compliant") == ("Successful", None)
