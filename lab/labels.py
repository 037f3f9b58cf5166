"""Gives each deleted StatefulSet pod its true reason, from the audit log, which kubewhy never sees."""

from audit import SET_CONTROLLER, USER, AuditLog, Deletion
from kube import Json

REASON_BY_CLIENT = {
    USER: "DirectDelete",
    "kube-scheduler": "Preempted",
    "generic-garbage-collector": "OwnerDeleted",
    "namespace-controller": "NamespaceDeleted",
}


def controller_reason(deletion: Deletion, audit: AuditLog) -> str | None:
    if deletion.pod["status"]["phase"] in ("Failed", "Succeeded"):
        return None
    metadata = deletion.pod["metadata"]
    ordinal = int(metadata["name"].rsplit("-", 1)[1])
    for held in audit.sets_acted_on(deletion):
        start = held["spec"].get("ordinals", {}).get("start", 0)
        if ordinal not in range(start, start + held["spec"]["replicas"]):
            return "ScaleDown"
        if metadata["labels"]["controller-revision-hash"] != held["status"]["updateRevision"]:
            return "RollingUpdate"
    raise LookupError(f"no spec explains why the controller deleted {metadata['name']} at {deletion.time}")


def reason(deletion: Deletion, node: str | None, audit: AuditLog) -> str | None:
    if deletion.is_eviction:
        return "NodeDrain" if audit.was_cordoned(node, deletion.time) else "Evicted"
    if deletion.client == SET_CONTROLLER:
        return controller_reason(deletion, audit)
    return REASON_BY_CLIENT.get(deletion.client)


def deleted_pods(events: list[Json]) -> dict[str, Json]:
    """Each StatefulSet pod at the first sign of its deletion, by UID."""
    pods: dict[str, Json] = {}
    for event in events:
        metadata = event["object"]["metadata"]
        is_going = "deletionTimestamp" in metadata or event["type"] == "DELETED"
        if is_going and event["object"]["kind"] == "Pod" and "ownerReferences" in metadata:
            pods.setdefault(metadata["uid"], event["object"])
    return pods


def label(events: list[Json], audit: AuditLog, node_trouble: str | None = None) -> list[Json]:
    """The audit log cannot say what befell a node or ended a pod there: `node_trouble` is the reason for those."""
    deletions = audit.deletions()
    labels = []
    for uid, pod in deleted_pods(events).items():
        name, deletion = pod["metadata"]["name"], deletions[uid]
        why = reason(deletion, pod["spec"].get("nodeName"), audit) or node_trouble
        if why is None:
            raise LookupError(f"{deletion.client} deleted {name} for no known reason")
        labels.append({"uid": uid, "name": name, "reason": why, "deletedBy": deletion.client})
    return labels
