"""Records the lab cluster's watch events, and reads and writes recordings and their labels."""

import gzip
import json
import re
import socket
import threading
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from kube import LAB_DIR, Api, Json

CORE = ("pods", "nodes", "namespaces", "events")
DELETION_EVIDENCE = (*CORE, "statefulsets", "controllerrevisions")
MACHINE_FIELDS = re.compile(r'"(machineID|systemUUID|bootID|kernelVersion)":"[^"]*"')
REPORTER_HOST = re.compile(rf'("reportingInstance":"[^"]*)-{re.escape(socket.gethostname())}"')
CGROUP = re.compile(r"k8s-lab-[0-9a-f]{12}")


def timestamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def json_line(value: Json) -> str:
    return json.dumps(value, separators=(",", ":")) + "\n"


def scrubbed(event: Json) -> Json:
    """The event without what identifies the machine that the cluster ran on."""
    line = MACHINE_FIELDS.sub(r'"\1":""', json_line(event))
    line = REPORTER_HOST.sub(r'\1-lab"', line)
    clean: Json = json.loads(CGROUP.sub("lab", line.replace(LAB_DIR, "/lab")))
    return clean


class Recorder:
    """Keeps what a watcher of one namespace sees, in order of arrival, from now on."""

    def __init__(self, namespace: str, resources: Iterable[str] = DELETION_EVIDENCE) -> None:
        self.namespace = namespace
        self.seen: list[Json] = []
        self.lock = threading.Lock()
        self.stopped = False
        self.watchers = [threading.Thread(target=self.follow, args=(self.open(name),), daemon=True) for name in resources]
        for watcher in self.watchers:
            watcher.start()

    def open(self, resource: str) -> Iterable[Json]:
        if resource in ("nodes", "namespaces"):
            return Api().watch(f"/api/v1/{resource}")
        return Api().watch(f"{'/api/v1' if resource in CORE else '/apis/apps/v1'}/namespaces/{self.namespace}/{resource}")

    def follow(self, watch: Iterable[Json]) -> None:
        for event in watch:
            if self.stopped or event["type"] == "ERROR":
                return
            if event["object"]["kind"] != "Namespace" or event["object"]["metadata"]["name"] == self.namespace:
                with self.lock:  # keeps the times in order
                    self.seen.append({"time": timestamp(datetime.now(UTC)), **event})

    def stop(self) -> list[Json]:
        if not all(watcher.is_alive() for watcher in self.watchers):
            raise RuntimeError("a watch ended early, so the recording has a gap")
        self.stopped = True
        return [scrubbed(event) for event in self.seen[:]]


def labels_path(recording: Path) -> Path:
    return recording.with_name(recording.name.removesuffix(".jsonl.gz") + ".expected.json")


def save(recording: Path, events: list[Json], labels: list[Json] | None = None) -> None:
    """Writes NAME.jsonl.gz, and the labels beside it as NAME.expected.json."""
    recording.parent.mkdir(parents=True, exist_ok=True)
    recording.write_bytes(gzip.compress("".join(map(json_line, events)).encode(), mtime=0))
    if labels is not None:
        labels_path(recording).write_text(json.dumps(labels, indent=1) + "\n")


def load(recording: Path) -> tuple[list[Json], list[Json]]:
    """The events and their labels."""
    events = [json.loads(line) for line in gzip.decompress(recording.read_bytes()).splitlines()]
    return events, json.loads(labels_path(recording).read_text())
