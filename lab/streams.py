#!/usr/bin/env python3
"""Generates watch events for `kubewhy replay`, at sizes that the lab cluster cannot hold: lab/streams.py listed 150000"""

import argparse
import random
import sys
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from uuid import UUID

from kube import Json
from objects import LONG_AGO, NAMESPACES, digest, manifest, status, whole_seconds
from recording import json_line, timestamp

Events = Iterator[Json]
TICK = timedelta(milliseconds=10)


def uid(*identity: object) -> str:
    return str(UUID(digest(*identity)[:32]))


def controlled_by(owner: Json) -> Json:
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
    return {"ownerReferences": [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]}


def with_metadata(thing: Json, **metadata: object) -> Json:
    return thing | {"metadata": thing["metadata"] | metadata}


def new_object(api_version: str, kind: str, name: str, namespace: str | None, **fields: object) -> Json:
    metadata = {"name": name, "uid": uid(kind, namespace, name), "creationTimestamp": LONG_AGO}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": metadata | ({"namespace": namespace} if namespace else {}),
        **fields,
    }


class Stream:
    """A clock and a revision counter. It starts a day ago, which is within a journal's retention."""

    def __init__(self) -> None:
        self.now = datetime.now(UTC) - timedelta(days=1)
        self.revisions = count(1)
        self.random = random.Random(1)

    def event(self, change: str, thing: Json) -> Json:
        self.now += TICK
        stored = with_metadata(thing, resourceVersion=str(next(self.revisions)))
        return {"time": timestamp(self.now), "type": change, "object": stored}

    def item(self, index: int, ready: bool = True, resource: str = "pods", namespace: str | None = None) -> Json:
        thing = manifest(resource, index) | {"status": status(resource, index, ready, self.now)}
        namespace = namespace or f"load-{index % NAMESPACES}"
        return with_metadata(thing, namespace=namespace, uid=uid(resource, index), generation=1, creationTimestamp=LONG_AGO)

    def flips(self, objects: int, writes: int, make: Callable[[int, bool], Json]) -> Events:
        ready = [True] * objects
        for index in range(objects):
            yield self.event("ADDED", make(index, True))
        for _ in range(writes):
            index = self.random.randrange(objects)
            ready[index] = not ready[index]
            yield self.event("MODIFIED", make(index, ready[index]))

    def deletion(self, pod: Json) -> Events:
        for change, grace in (("MODIFIED", 30), ("DELETED", 0)):
            deadline = whole_seconds(self.now + timedelta(seconds=grace))
            yield self.event(change, with_metadata(pod, deletionTimestamp=deadline, deletionGracePeriodSeconds=grace))


def listed(stream: Stream, size: int) -> Events:
    """N pods, found by a list."""
    return stream.flips(size, 0, stream.item)


def writes(stream: Stream, size: int) -> Events:
    """N status writes, over enough pods that none is a hot loop."""
    return stream.flips(max(100, size // 10), size, stream.item)


def churn(stream: Stream, size: int) -> Events:
    """N pods created and deleted, a hundred alive at a time: lone ones, Jobs', a StatefulSet's and failed ones."""
    alive = min(100, size)
    db = new_object("apps/v1", "StatefulSet", "db", "shop", spec={"replicas": 0})

    def job(index: int) -> Json:
        return new_object("batch/v1", "Job", f"run-{index}", "shop", status={"active": 1})

    def pod(index: int) -> Json:
        thing = stream.item(index, namespace="shop")
        return [
            thing,
            with_metadata(thing, **controlled_by(job(index))),
            with_metadata(thing, name=f"db-{index}", **controlled_by(db)),
            thing | {"status": {"phase": "Failed", "reason": "Evicted"}},
        ][index % 4]

    yield stream.event("ADDED", db)
    for new in range(size + alive):
        if new < size:
            if new % 4 == 1:
                yield stream.event("ADDED", job(new))
            created = pod(new)
            yield stream.event("ADDED", created | {"status": {"phase": "Pending"}})
            yield stream.event("MODIFIED", created)
        if (old := new - alive) >= 0:
            if old % 4 == 1:
                yield stream.event("DELETED", job(old))
            yield from stream.deletion(pod(old))


def statefulset(stream: Stream, size: int) -> Events:
    """A StatefulSet of N replicas that rolls, and then scales down to one."""
    db = new_object("apps/v1", "StatefulSet", "db", "shop")

    def template(version: int) -> Json:
        return {
            "metadata": {"labels": {"app": "db"}, "annotations": {"config": str(version)}},
            "spec": manifest("pods", 0)["spec"],
        }

    def revision(version: int) -> Json:
        data = {"spec": {"template": template(version) | {"$patch": "replace"}}}
        thing = new_object("apps/v1", "ControllerRevision", f"db-v{version}", "shop", revision=version, data=data)
        return with_metadata(thing, **controlled_by(db))

    def pod(ordinal: int, version: int, ready: bool = True) -> Json:
        labels = {"app": "db", "controller-revision-hash": f"db-v{version}"}
        thing = stream.item(ordinal, ready, namespace="shop")
        return with_metadata(thing, name=f"db-{ordinal}", uid=uid("db", ordinal, version), labels=labels, **controlled_by(db))

    def state(generation: int, pods: int, ready: int, updated: int, observed: int | None = None) -> Json:
        """Generation 2 changes the template, and 3 the replicas."""
        observed = observed or generation
        spec = {
            "replicas": size if generation < 3 else 1,
            "selector": {"matchLabels": {"app": "db"}},
            "template": template(min(generation, 2)),
            "podManagementPolicy": "OrderedReady",
            "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}},
        }
        counts = {"replicas": pods, "readyReplicas": ready, "availableReplicas": ready, "updatedReplicas": updated}
        wanted = f"db-v{min(observed, 2)}"
        revisions = {"updateRevision": wanted, "currentRevision": wanted if updated == pods else "db-v1"}
        return with_metadata(db, generation=generation) | {
            "spec": spec,
            "status": {"observedGeneration": observed} | counts | revisions,
        }

    yield stream.event("ADDED", state(1, size, size, size))
    yield stream.event("ADDED", revision(1))
    for ordinal in range(size):
        yield stream.event("ADDED", pod(ordinal, 1))
    yield stream.event("MODIFIED", state(2, size, size, size, observed=1))
    yield stream.event("ADDED", revision(2))
    for done, ordinal in enumerate(reversed(range(size))):
        yield from stream.deletion(pod(ordinal, 1))
        yield stream.event("ADDED", pod(ordinal, 2, ready=False))
        yield stream.event("MODIFIED", state(2, size, size - 1, done))
        yield stream.event("MODIFIED", pod(ordinal, 2))
        yield stream.event("MODIFIED", state(2, size, size, done + 1))
    stream.now += timedelta(seconds=10)
    yield stream.event("MODIFIED", state(3, size, size, size, observed=2))
    for ordinal in reversed(range(1, size)):
        yield from stream.deletion(pod(ordinal, 2))
        yield stream.event("MODIFIED", state(3, ordinal, ordinal, ordinal))


def large(stream: Stream, size: int) -> Events:
    """N custom resources of 1 MiB, half of it status, and N writes to them."""
    entries = [{"name": f"entry-{n}", "checksum": digest(n), "replicas": n} for n in range(4600)]

    def widget(index: int, ready: bool) -> Json:
        thing = stream.item(index, ready, "widgets")
        return thing | {"spec": {"entries": entries}, "status": thing["status"] | {"entries": entries}}

    return stream.flips(size, size, widget)


def events(stream: Stream, size: int) -> Events:
    """A storm of N Events about a hundred pods."""
    yield from listed(stream, 100)
    for number in range(size):
        pod = stream.item(stream.random.randrange(100))["metadata"]
        about = {"apiVersion": "v1", "kind": "Pod"} | {key: pod[key] for key in ("name", "namespace", "uid")}
        reason, message = stream.random.choice(
            [("Unhealthy", "Liveness probe failed"), ("BackOff", "Back-off restarting container"), ("Evicted", "Evicted pod")]
        )
        fields = {"involvedObject": about, "reason": reason, "message": f"{message}: {number}", "type": "Warning", "count": 1}
        fields |= {"source": {"component": "kubelet"}, "lastTimestamp": whole_seconds(stream.now)}
        yield stream.event("ADDED", new_object("v1", "Event", f"{pod['name']}.{number:x}", pod["namespace"], **fields))


def namespaces(stream: Stream, size: int) -> Events:
    """N namespaces with a pod in each, and N writes to those."""
    for index in range(size):
        yield stream.event("ADDED", new_object("v1", "Namespace", f"team-{index}", None, status={"phase": "Active"}))
    yield from stream.flips(size, size, lambda index, ready: stream.item(index, ready, namespace=f"team-{index}"))


def filler(stream: Stream, size: int) -> Events:
    """N writes to small objects of a kind that no benchmark watches, to fill a journal."""

    def thing(index: int, ready: bool) -> Json:
        kept = status("widgets", index, ready, stream.now)
        return new_object("lab.example.com/v1", "Filler", f"item-{index}", f"load-{index % NAMESPACES}", status=kept)

    return stream.flips(1000, size, thing)


STREAMS = {make.__name__: make for make in (listed, writes, churn, statefulset, large, events, namespaces)}


def main() -> None:
    summary = "\n".join(f"{name:12} {make.__doc__}" for name, make in STREAMS.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=summary, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stream", choices=list(STREAMS))
    parser.add_argument("size", type=int, metavar="N")
    arguments = parser.parse_args()
    sys.stdout.writelines(map(json_line, STREAMS[arguments.stream](Stream(), arguments.size)))


if __name__ == "__main__":
    main()
