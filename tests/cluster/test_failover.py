"""Two replicas share a Lease, and the standby sends what the leader had not."""

import time

import pytest

from support.namespace import write_kubeconfig
from support.proxy import Proxy
from support.writer import FULL

pytestmark = pytest.mark.concurrent


@pytest.fixture
def proxy():
    with Proxy() as started:
        yield started


@pytest.mark.parametrize("fate", ["killed", "cut off", "terminated"])
def test_losing_the_leader_during_a_rollout_loses_no_record(fate, node, namespace, daemon, receiver, proxy, tmp_path):
    namespace.statefulset(replicas=10 if FULL else 3)
    collectors = {"first": receiver(), "second": receiver()}

    def replica(identity, *args):
        return daemon("--lease", f"{namespace.name}/kubewhy", "--identity", identity, *args, env=collectors[identity].env())

    def holder():
        return namespace.get("lease/kubewhy")["spec"].get("holderIdentity")

    leader = replica("first", "--kubeconfig", write_kubeconfig(tmp_path / "kubeconfig", server=proxy.url))
    leader.await_metric("kubewhy_leader", 1)
    standby = replica("second")
    assert holder() == "first"

    outdated = namespace.roll()
    leader.record(type="apply", kind="StatefulSet")
    assert standby.records() == [] and collectors["second"].spans() == []
    lost_at = time.monotonic()
    if fate == "killed":
        leader.kill()
    elif fate == "cut off":
        proxy.cut()
    else:
        assert leader.stop() == 0
        assert holder() != "first", "the Lease was not released"

    standby.await_metric("kubewhy_leader", 1)
    if fate == "cut off":
        assert leader.metric("kubewhy_leader") == 0, "two leaders at once"
    standby.eventually(standby.records, "the standby to export")
    print(f"the standby exported {time.monotonic() - lost_at:.1f} s after its leader was {fate}")
    assert holder() == "second"
    assert namespace.get("lease/kubewhy")["spec"]["leaseDurationSeconds"] <= 15

    namespace.settle()
    standby.record(type="group", status="Finished")
    standby.await_metric("kubewhy_statefulset_pod_deletions_total", len(outdated), reason="RollingUpdate")
    assert standby.stop() == 0

    printed = {record["id"]: record for record in leader.records() + standby.records()}
    deleted = [record for record in printed.values() if record["type"] == "delete" and record["status"] == "Successful"]
    assert sorted((record["uid"], record["reason"]) for record in deleted) == [(uid, "RollingUpdate") for uid in sorted(outdated)]
    watched = [record for record in standby.journal() if record["type"] in ("status", "apply", "delete")]
    assert [record for record in watched if record["id"] not in printed] == []
    spans = [span for collector in collectors.values() for span in collector.spans("deletion")]
    assert {span.attributes["k8s.object.uid"] for span in spans} == outdated
