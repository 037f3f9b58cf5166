"""One rollout is one story: one trace, its triggers and a summary."""

import pytest

from support.crd import condition, owner_reference
from support.records import paths

pytestmark = pytest.mark.concurrent


def only_trace(run, collector):
    """Stops the daemon, so that nothing more can arrive, and returns the root of its one complete trace."""
    run.await_rollouts()
    assert run.stop() == 0
    [root] = [span for span in collector.spans() if not span.parent_id]
    assert {span.trace_id for span in collector.spans()} == {root.trace_id}
    assert collector.orphans() == []
    assert {record.get("traceId") for record in run.records(type="status")} == {root.trace_id}
    return root


def test_a_new_image_is_one_trace_with_three_deletions_and_a_summary(node, namespace, daemon, receiver):
    namespace.statefulset()
    collector = receiver()
    run = daemon(env=collector.env())
    outdated = namespace.roll()
    namespace.settle()

    root = only_trace(run, collector)
    assert (root.attributes["kubewhy.span"], root.attributes["k8s.statefulset.name"]) == ("rollout", "db")
    deletions = [(span.attributes["k8s.object.uid"], span.attributes["kubewhy.reason"]) for span in collector.spans("deletion")]
    assert sorted(deletions) == [(uid, "RollingUpdate") for uid in sorted(outdated)]
    assert any(span.end > span.start for span in collector.spans("state"))

    assert [record["result"] for record in run.records(type="group", status="Finished")] == ["Successful"]
    summaries = run.records(type="summary", traceId=root.trace_id)
    assert [summary["count"] for summary in summaries if summary["action"] == "Delete"] == [3]
    assert "Wait" in {summary["action"] for summary in summaries}
    for summary in summaries:
        assert summary["count"] == summary["successful"] + summary["skipped"] > 0, summary
        assert summary["failed"] == summary["timeout"] == summary.get("pending", 0) == 0, summary


def test_a_first_pulumi_deployment_can_be_followed_in_the_log_alone(node, namespace, crd, daemon, receiver):
    stacks = crd("Stack", "pulumi.com").install()
    workspaces, updates = (crd(kind, "auto.pulumi.com", ["v1alpha1"]).install() for kind in ("Workspace", "Update"))
    collector = receiver()
    run = daemon("--watch", "defaults", "--watch", "*.pulumi.com", env=collector.env())

    def report(kind, name, *conditions, **fields):
        """Writes a status as the operator would, and returns kubewhy's record of it."""
        written = kind.set_status(name, {"observedGeneration": 1, "conditions": conditions, **fields})
        return run.record(type="status", kind=kind.kind, revision=written["metadata"]["resourceVersion"])

    def workspace_reports(ready, reason):
        record = report(workspaces, "infra", condition("Ready", ready, reason))
        assert (record["reason"], record["status"]) == (reason, "Successful" if ready == "True" else "Pending")

    def update_reports(*states):
        names = ("Progressing", "Complete", "Failed")
        return report(
            updates, "infra-1", *(condition(name, *state.split("/")) for name, state in zip(names, states, strict=True))
        )

    processing = condition("Ready", "False", "NotReadyInProgress"), condition("Reconciling", "True", "StackProcessing")
    stack = stacks.create("infra", spec={"stack": "prod"})
    assert report(stacks, "infra", *processing)["status"] == "Pending"

    workspace = workspaces.create("infra", ownerReferences=[owner_reference(stack)])
    namespace.workload("StatefulSet", "infra-workspace", metadata={"ownerReferences": [owner_reference(workspace)]})
    workspace_reports("False", "RollingUpdate")
    namespace.settle("infra-workspace")
    for reason in ("ConnectionFailed", "Installing", "Initializing"):
        workspace_reports("False", reason)
    workspace_reports("True", "Succeeded")

    owners = [owner_reference(workspace), owner_reference(stack, controller=False)]
    updates.create("infra-1", spec={"type": "up", "workspaceName": "infra"}, ownerReferences=owners)
    started = report(stacks, "infra", *processing, currentUpdate={"name": "infra-1", "generation": 1})
    assert any(path.startswith("status.currentUpdate") for path in paths(started))
    assert update_reports("True/Progressing", "False/Progressing", "False/Progressing")["status"] == "Pending"
    assert update_reports("False/Complete", "True/Updated", "False/UpdateSucceeded")["status"] == "Successful"

    last_update = {"name": "infra-1", "type": "up", "state": "succeeded", "generation": 1}
    ended = report(stacks, "infra", condition("Ready", "True", "ProcessingCompleted"), currentUpdate=None, lastUpdate=last_update)
    assert (ended["previous"], ended["status"], ended.get("lost")) == ("Pending", "Successful", None)
    assert any(path.startswith("status.lastUpdate") for path in paths(ended))
    assert (ended["trigger"]["kind"], ended["trigger"]["name"]) == ("Update", "infra-1")

    assert only_trace(run, collector).attributes["k8s.object.kind"] == "Stack"
    kinds = {span.attributes.get("k8s.object.kind") for span in collector.spans()}
    assert kinds >= {"Stack", "Workspace", "StatefulSet", "Pod", "Update"}
    assert run.records(status="Failed") == []
