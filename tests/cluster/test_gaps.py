"""When the API server no longer has the history, the net changes are inferred and the gap is reported."""

import subprocess
from pathlib import Path

import pytest

import kube
from support.control_plane import ControlPlane
from support.crd import READY, stalled
from support.records import select
from support.writer import FULL, Writer


def restart_api_server():
    """This empties its watch cache, so that no earlier position can be resumed."""
    subprocess.run([Path(kube.__file__).with_name("cluster"), "restart-api"], check=True)


def inferred(run, record_type):
    return run.records(type=record_type, inferred=True)


def test_changes_made_while_both_were_down_are_inferred(crd, widgets, daemon):
    each = range(200 if FULL else 3)
    names = {fate: {f"{fate}-{index}" for index in each} for fate in ("untouched", "changed", "deleted", "recreated")}
    uids = {name: widgets.create(name, READY)["metadata"]["uid"] for group in names.values() for name in group}
    gadgets = crd("Gadget").install()
    gadgets.create("untouched", READY)
    first = daemon("--watch", widgets.name, "--watch", gadgets.name)
    assert first.stop() == 0

    for name in names["changed"]:
        widgets.set_status(name, stalled())
    gone = names["deleted"] | names["recreated"]
    for name in gone:
        widgets.delete(name)
    reborn = {widgets.create(name, READY)["metadata"]["uid"] for name in names["recreated"]}
    restart_api_server()

    run = daemon("--watch", widgets.name, "--watch", gadgets.name, state_dir=first.state_dir)
    for kind in ("Widget", "Gadget"):
        run.record(type="gap", kind=kind)
    run.eventually(lambda: run.metric("kubewhy_last_gap_timestamp_seconds", kind="Widget"), "the gap's metric")
    assert run.metric("kubewhy_last_gap_timestamp_seconds", kind="Gadget") == 0, "a gap with no changes must not page"
    assert run.stop() == 0

    [gap] = run.records(type="gap", kind="Widget")
    assert gap["since"] < gap["until"] and gap["reason"] and gap["count"] >= 3 * len(each)
    expected = [(uids[name], "Successful", "Failed") for name in names["changed"]] + [
        (uid, "None", "Successful") for uid in reborn
    ]
    assert sorted((record["uid"], record["previous"], record["status"]) for record in inferred(run, "status")) == sorted(expected)
    deleted = select(inferred(run, "delete"), status="Successful")
    assert sorted(record["uid"] for record in deleted) == sorted(uids[name] for name in gone)
    assert [record for record in run.records() if record.get("name", "").startswith("untouched")] == []
    assert run.transitions() == inferred(run, "status")


def test_a_pod_replaced_during_a_gap_is_one_inferred_deletion(node, namespace, daemon):
    namespace.statefulset(replicas=2)
    first = daemon()
    assert first.stop() == 0
    old = namespace.pods()["db-1"]["metadata"]["uid"]
    namespace.delete_pods("db-1")
    namespace.settle()
    restart_api_server()

    run = daemon(state_dir=first.state_dir)
    deleted = run.record(type="delete", name="db-1", status="Successful")
    assert (deleted["uid"], deleted["inferred"], deleted["reason"]) == (old, True, "Unknown")
    assert run.record(type="status", name="db-1", inferred=True)["uid"] == namespace.pods()["db-1"]["metadata"]["uid"]
    run.record(type="gap", kind="Pod")
    run.await_metric("kubewhy_statefulset_pod_deletions_total", 1)
    assert run.records(name="db-0") == []


@pytest.fixture
def control_plane(tmp_path, monkeypatch):
    """Fixtures that are listed after this one use it in place of the lab's."""
    plane = ControlPlane(tmp_path / "control-plane")
    monkeypatch.setattr(kube, "LAB_DIR", str(plane.directory))
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    try:
        plane.start()
        yield plane
    finally:
        plane.stop()


def test_an_etcd_restore_is_a_gap_and_does_not_hang_the_watch(control_plane, widgets, daemon):
    writer = Writer(widgets)
    widgets.create("rewound", READY)
    control_plane.snapshot()
    run = daemon("--watch", widgets.name)
    widgets.set_status("rewound", stalled())
    widgets.create("unborn", READY)
    writer.write(5 * Writer.ROUND)  # Puts the daemon's position far beyond the restored revision.
    run.record(type="status", revision=writer.written[-1][1])

    control_plane.restore()
    run.record(type="gap", kind="Widget")
    run.record(type="delete", name="unborn", status="Successful", inferred=True)
    run.record(type="status", name="rewound", previous="Failed", status="Successful", inferred=True)
    widgets.create("afterwards", stalled())
    run.record(type="status", name="afterwards", status="Failed")
    assert {record["name"] for record in inferred(run, "status")} - {"afterwards"} == {"rewound"}
