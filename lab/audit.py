"""Reads from the API server's audit log who deleted each pod, and what held at that moment."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kube import LAB_DIR, Json

USER, SET_CONTROLLER = "user", "statefulset-controller"


@dataclass(frozen=True)
class Deletion:
    """The request that began a pod's deletion."""

    time: str
    client: str
    is_eviction: bool
    pod: Json  # as the reply gave it; for an eviction, as it was created


def client_of(entry: Json) -> str:
    if entry["userAgent"].startswith(("kubectl", "lab")):
        return USER
    user: str = entry["user"]["username"]
    program: str = entry["userAgent"].split("/")[0]
    return user.split(":")[-1] if ":" in user else program


def succeeded(entry: Json) -> bool:
    is_dry_run = "dryRun" in entry["requestURI"] or "dryRun" in entry.get("requestObject", {})
    return entry["responseStatus"]["code"] < 300 and not is_dry_run


class AuditLog:
    """The log so far, for one namespace and the nodes, in the order in which requests ended."""

    def __init__(self, namespace: str) -> None:
        complete_lines = Path(LAB_DIR, "audit.log").read_text().split("\n")[:-1]
        entries = [
            entry for entry in map(json.loads, complete_lines) if entry["objectRef"].get("namespace", namespace) == namespace
        ]
        self.entries: list[Json] = sorted(entries, key=lambda entry: entry["stageTimestamp"])

    def requests(self, resource: str) -> Iterator[Json]:
        return (entry for entry in self.entries if entry["objectRef"]["resource"] == resource)

    def deletions(self) -> dict[str, Deletion]:
        """By pod UID. Later requests also succeed against a terminating pod, so only the first counts."""
        holder_of_name: dict[str, Json] = {}
        first: dict[str, Deletion] = {}
        for entry in filter(succeeded, self.requests("pods")):
            reply = entry.get("responseObject", {})
            is_eviction = entry["objectRef"].get("subresource") == "eviction"
            if is_eviction:
                pods = [holder_of_name[entry["objectRef"]["name"]]]
            elif entry["verb"] == "create":
                holder_of_name[reply["metadata"]["name"]] = reply
                continue
            else:
                pods = (reply["items"] or []) if entry["verb"] == "deletecollection" else [reply]
            for pod in pods:
                first.setdefault(pod["metadata"]["uid"], Deletion(entry["stageTimestamp"], client_of(entry), is_eviction, pod))
        return first

    def was_cordoned(self, node: str | None, time: str) -> bool:
        specs = [
            entry["responseObject"]["spec"]
            for entry in filter(succeeded, self.requests("nodes"))
            if entry["objectRef"]["name"] == node and entry["stageTimestamp"] < time
        ]
        return bool(specs and specs[-1].get("unschedulable"))

    def sets_acted_on(self, deletion: Deletion) -> list[Json]:
        """The versions of the StatefulSet that its controller can have held when it deleted the pod, likeliest first.

        The controller works from a cache, so the newest spec may not be the one. But a pass ends by writing back the version
        that it held, unless the status is as the write before left it.
        """
        metadata = deletion.pod["metadata"]
        before: list[Json] = []
        for entry in self.requests("statefulsets"):
            held = entry["requestObject"]
            is_retry = held["metadata"]["generation"] != held["status"].get("observedGeneration")
            if is_retry or held["metadata"]["uid"] != metadata["ownerReferences"][0]["uid"]:
                continue
            if entry["stageTimestamp"] > deletion.time:
                existed = int(held["metadata"]["resourceVersion"]) < int(metadata["resourceVersion"])
                return [held, *before] if existed else before
            before = [held]
        return before
