"""Pods and widgets (a custom resource) of a realistic size, for the performance benchmarks."""

from datetime import datetime
from hashlib import sha256

from kube import Json

TYPES = {"pods": {"apiVersion": "v1", "kind": "Pod"}, "widgets": {"apiVersion": "lab.example.com/v1", "kind": "Widget"}}
NAMESPACES = 50
LONG_AGO = "2025-01-01T00:00:00Z"
SCHEMA = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
WIDGET_CRD: Json = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "widgets.lab.example.com"},
    "spec": {
        "group": "lab.example.com",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}, "schema": SCHEMA}],
    },
}


def manifest(resource: str, index: int) -> Json:
    app = f"app-{index // 10}"
    probe = {"httpGet": {"path": "/healthz", "port": 8080}}
    containers = [
        {
            "name": name,
            "image": f"registry.example.com/{app}/{name}:1.{index % 7}.0",
            "env": [{"name": f"SETTING_{n}", "value": f"{app}-value-{n}"} for n in range(8)],
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
            "readinessProbe": probe,
            "livenessProbe": probe,
        }
        for name in ("main", "proxy")
    ]
    metadata = {"name": f"item-{index}", "labels": {"app": app, "team": f"team-{index % 12}"}}
    return {**TYPES[resource], "metadata": metadata, "spec": {"nodeName": f"node-{index % 200}", "containers": containers}}


def whole_seconds(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()


def status(resource: str, index: int, ready: bool, moment: datetime) -> Json:
    now = whole_seconds(moment)
    flipped = {"status": str(ready), "reason": "Succeeded" if ready else "ContainersNotReady", "lastTransitionTime": now}
    steady = {"status": "True", "lastTransitionTime": LONG_AGO}
    conditions = [{"type": "Ready", **flipped}, {"type": "Initialized", **steady}, {"type": "PodScheduled", **steady}]
    if resource == "widgets":
        return {"observedGeneration": 1, "conditions": conditions, "address": f"item-{index}.example.com:443"}
    containers = [
        {
            "name": name,
            "ready": ready,
            "restartCount": 0,
            "image": f"registry.example.com/app-{index // 10}/{name}:1.{index % 7}.0",
            "imageID": f"registry.example.com/app-{index // 10}/{name}@sha256:{digest(name, index // 10, 'image')}",
            "containerID": f"containerd://{digest(name, index)}",
            "state": {"running": {"startedAt": LONG_AGO}},
        }
        for name in ("main", "proxy")
    ]
    conditions.append({"type": "ContainersReady", **flipped})
    return {"phase": "Running", "conditions": conditions, "containerStatuses": containers}
