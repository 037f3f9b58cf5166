"""Which kinds and objects are watched, as CRDs, permissions and aggregated APIs come and go."""

import time

import pytest

from kube import kubectl
from support.crd import READY, stalled
from support.namespace import pod_spec


def check_reported(run, crd, name):
    """A new object that fails gives one transition into Failed."""
    crd.create(name, stalled())
    run.record(type="status", kind=crd.kind, name=name, status="Failed")
    assert len(run.transitions(kind=crd.kind, name=name, status="Failed")) == 1


def leave_time_for_retries():
    """A warning that came with every retry would be repeated by then."""
    time.sleep(8)


@pytest.mark.concurrent
def test_kinds_resolve_in_every_spelling(crd, daemon):
    gadgets = crd("Gadget").install()
    spellings = {"deploy": "Deployment", "ConfigMaps": "ConfigMap", "batch/v1/Job": "Job", f"*.{gadgets.group}": "Gadget"}
    run = daemon(config={"watch": list(spellings)})
    for kind in spellings.values():
        run.await_watch("Watching", kind=kind)
    assert run.metric("kubewhy_watch_state", state="Missing") == 0


@pytest.mark.concurrent
def test_a_kind_with_several_versions_is_watched_once_and_follows_a_change_of_its_crd(crd, daemon):
    gadgets = crd("Gadget", versions=["v1", "v2"]).install()
    run = daemon("--watch", gadgets.name, "--watch", f"*.{gadgets.group}")
    check_reported(run, gadgets, "before")
    assert {record["version"] for record in run.records(type="status")} == {"v2"}

    gadgets.versions = ["v1"]
    gadgets.install()
    # A watch of the old version may linger for a moment, so change the object until the new one reports it.
    counter = iter(range(10_000))
    run.eventually(
        lambda: gadgets.set_status("before", {"attempts": next(counter)}) and run.records(type="status", version="v1"),
        "a record from the remaining version",
    )
    check_reported(run, gadgets, "after")
    assert [record["name"] for record in run.transitions(status="Failed")] == ["before", "after"]
    assert run.records(type="delete") == []


@pytest.mark.concurrent
def test_a_missing_kind_warns_once_then_is_picked_up_and_dropped_with_its_crd(crd, widgets, daemon):
    latecomers = crd("Latecomer")
    run = daemon("--watch", latecomers.name, "--watch", widgets.name)
    run.await_watch("Missing", kind=latecomers.name)
    assert latecomers.name in run.get("/readyz")[1]
    check_reported(run, widgets, "meanwhile")
    leave_time_for_retries()
    assert len(run.warnings("latecomer")) == 1

    latecomers.install()
    run.await_watch("Watching", kind="Latecomer")
    check_reported(run, latecomers, "late")

    latecomers.uninstall()
    run.record(type="delete", kind="Latecomer", name="late", status="Successful")
    run.await_watch("Missing", kind=latecomers.name)
    run.await_metric("kubewhy_objects", 0, kind="Latecomer")
    check_reported(run, widgets, "afterwards")


@pytest.mark.concurrent
def test_a_forbidden_kind_warns_once_with_the_rule_to_add_and_is_retried(namespace, crd, widgets, daemon, tmp_path):
    gadgets = crd("Gadget").install()
    kubeconfig = namespace.user("watcher", tmp_path / "kubeconfig")
    namespace.allow("watcher", widgets.name)
    run = daemon("--kubeconfig", kubeconfig, "--watch", widgets.name, "--watch", gadgets.name)
    run.await_watch("Forbidden", kind="Gadget")
    run.await_watch("Watching", kind="Widget")
    check_reported(run, widgets, "meanwhile")
    leave_time_for_retries()
    [warning] = run.warnings("gadget")
    advice = run.stderr().partition(warning)[1:]
    assert all(word in "".join(advice) for word in (gadgets.group, "gadgets", "list", "watch")), advice

    namespace.allow("watcher", gadgets.name)
    run.await_watch("Watching", kind="Gadget")
    check_reported(run, gadgets, "allowed")


def test_a_broken_aggregated_api_warns_once_and_the_other_kinds_carry_on(namespace, widgets, daemon, request):
    group = "broken.example.org"
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100}
    spec["service"] = {"namespace": namespace.name, "name": "absent"}
    header = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": f"v1.{group}"}}
    kubectl("create -f -", header | {"spec": spec})
    request.addfinalizer(lambda: kubectl(f"delete apiservice v1.{group}"))
    kubectl(f"wait apiservice v1.{group} --for condition=Available=False --timeout 2m")

    run = daemon("--watch", f"things.{group}", "--watch", widgets.name)
    run.await_watch("Unavailable")
    check_reported(run, widgets, "meanwhile")
    leave_time_for_retries()
    assert len(run.warnings(group)) == 1


@pytest.mark.concurrent
def test_selectors_narrow_the_records_and_not_the_evidence(node, namespace, daemon):
    namespace.statefulset(replicas=2)  # Only its pods have the label.
    run = daemon("--watch", "pods", "--watch", "statefulsets", "-l", "app=db")
    namespace.pod("bystander", pod_spec())
    namespace.scale(1)

    deleted = run.record(type="delete", name="db-1", status="Successful")
    assert (deleted["reason"], deleted["confidence"]) == ("ScaleDown", "Certain")
    assert "StatefulSet" in {item["kind"] for item in deleted["evidence"]}
    assert run.records(name="bystander") == []
    assert run.records(type="status", kind="StatefulSet") == []


@pytest.mark.concurrent
def test_an_object_that_leaves_a_selector_is_not_deleted(widgets, daemon):
    for name in ("leaves", "goes"):
        widgets.create(name, READY, labels={"tier": "gold"})
    run = daemon(config={"watch": [widgets.name], "kinds": [{"kind": widgets.name, "labelSelector": "tier=gold"}]})

    widgets.patch("leaves", {"metadata": {"labels": {"tier": "lead"}}})
    widgets.set_status("leaves", stalled())
    widgets.delete("goes")
    run.record(type="delete", name="goes", status="Successful")
    run.await_metric("kubewhy_objects", 0, kind="Widget")
    assert run.stop() == 0
    assert run.records(type="delete", name="leaves") == []
    assert run.transitions(name="leaves") == []
