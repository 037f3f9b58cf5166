"""Deletions that are stuck or short of evidence, and restarts that are no deletions."""

from datetime import datetime, timedelta

import pytest

from support.crd import READY
from support.namespace import pod_spec

pytestmark = pytest.mark.concurrent


def test_without_nodes_namespaces_and_events_it_gives_the_reason_that_is_left(node, namespace, daemon, tmp_path):
    kubeconfig = namespace.user("watcher", tmp_path / "kubeconfig")
    namespace.allow("watcher", "pods", "statefulsets", "controllerrevisions")
    namespace.statefulset(replicas=2)
    kinds = ["--watch", "pods", "--watch", "statefulsets"]
    limited, unlimited = daemon("--kubeconfig", kubeconfig, *kinds), daemon(*kinds)
    for kind in ("Node", "Namespace", "Event"):
        limited.await_watch("Forbidden", kind=kind)
        assert limited.warnings(f"{kind}s"), f"no warning about {kind}s"
    limited.await_watch("Watching", kind="Pod")

    namespace.scale(1)
    namespace.evict("db-0")

    assert limited.record(type="delete", name="db-1", status="Successful")["reason"] == "ScaleDown"
    guessed, known = (run.record(type="delete", name="db-0", status="Successful") for run in (limited, unlimited))
    assert guessed["reason"] == known["reason"] == "Evicted"
    # Only the Node could have told this eviction from a drain.
    assert guessed["detail"] != known["detail"] and "node" in guessed["detail"].lower()


def test_an_object_held_by_a_finalizer_times_out_30_seconds_after_its_deadline(node, namespace, widgets, daemon):
    finalizer = "example.com/hold"
    namespace.pod("held", pod_spec(), finalizers=[finalizer])
    widgets.create("held", READY, finalizers=[finalizer])
    namespace.kubectl("wait pod/held --for condition=Ready --timeout 2m")
    run = daemon("--watch", "pods", "--watch", widgets.name, config={"kinds": [{"kind": widgets.name, "timeout": "30s"}]})
    targets = {"Pod": "pod/held", "Widget": f"{widgets.name}/held"}
    namespace.kubectl(f"delete {' '.join(targets.values())} --wait=false")

    for kind, target in targets.items():
        stuck = run.record(type="delete", kind=kind, status="Timeout")
        # Read only now, since the kubelet brings the deadline forward once the containers have stopped.
        deadline = datetime.fromisoformat(namespace.get(target)["metadata"]["deletionTimestamp"])
        assert datetime.fromisoformat(stuck["timestamp"]) >= deadline + timedelta(seconds=30)
        assert finalizer in stuck["detail"] and stuck["level"] == "WARN"

        namespace.patch(target, {"metadata": {"finalizers": None}})
        run.record(type="delete", kind=kind, status="Successful")
        assert [record["status"] for record in run.records(type="delete", kind=kind)] == ["Pending", "Timeout", "Successful"]


def test_a_restart_by_the_liveness_probe_is_explained_and_is_no_deletion(node, namespace, daemon):
    run = daemon()
    healthy_on_second_run = "test -e /state/ran && touch /state/healthy; touch /state/ran; exec sleep 3600"
    probe = {"exec": {"command": ["test", "-e", "/state/healthy"]}, "periodSeconds": 2, "timeoutSeconds": 10}
    container = {"livenessProbe": probe, "volumeMounts": [{"name": "state", "mountPath": "/state"}]}
    volumes = [{"name": "state", "emptyDir": {}}]
    namespace.pod("sick", pod_spec(healthy_on_second_run, container, volumes=volumes, terminationGracePeriodSeconds=1))
    namespace.kubectl("wait pod/sick --for jsonpath={.status.containerStatuses[0].restartCount}=1 --timeout 2m")

    def explanations():
        return [
            record["detail"] for record in run.records(type="status", name="sick") if "exit code 137" in record.get("detail", "")
        ]

    details = run.eventually(explanations, "a record with the exit code")
    assert any("liveness probe" in detail.lower() for detail in details), details
    assert run.records(type="delete") == []
