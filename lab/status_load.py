"""Fills the lab's API server with objects, and writes to their status at random."""

import json
import random
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from kube import Api, kubectl
from objects import NAMESPACES, WIDGET_CRD, manifest, status

WRITERS = 4
PREFIX = {"pods": "/api/v1", "widgets": "/apis/lab.example.com/v1"}


def collection(resource: str, index: int) -> str:
    return f"{PREFIX[resource]}/namespaces/load-{index % NAMESPACES}/{resource}"


def in_parallel(indices: Sequence[int], write: Callable[[Api, int], None]) -> None:
    """An object always has the same writer, so its writes keep their order."""

    def work(writer: int) -> None:
        api = Api()
        for index in indices:
            if index % WRITERS == writer:
                write(api, index)

    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(work, range(WRITERS)))


def set_ready(api: Api, resource: str, index: int, ready: bool) -> str:
    """Returns the new revision."""
    body = {"status": status(resource, index, ready, datetime.now(UTC))}
    revision: str = api.call("PATCH", f"{collection(resource, index)}/item-{index}/status", body)["metadata"]["resourceVersion"]
    return revision


def install_widgets() -> None:
    kubectl("apply -f -", WIDGET_CRD)
    kubectl("wait --for condition=Established crd/widgets.lab.example.com")


def populate(resource: str, objects: int) -> None:
    """Adds to those that an earlier run left."""
    namespaces = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"load-{n}"}} for n in range(NAMESPACES)]
    kubectl("apply -f -", *namespaces)
    install_widgets()
    page = json.loads(kubectl(f"get --raw {PREFIX[resource]}/{resource}?limit=1"))
    present = len(page["items"]) + page["metadata"].get("remainingItemCount", 0)
    if present > objects:
        raise RuntimeError(f"the cluster already holds {present} {resource}; start a fresh one")

    def create(api: Api, index: int) -> None:
        api.call("POST", collection(resource, index), manifest(resource, index))
        set_ready(api, resource, index, True)

    in_parallel(range(present, objects), create)


def flip_at_random(resource: str, objects: int, writes: int, seed: int) -> dict[str, float]:
    """Returns when each revision's reply came. Flips come in shuffled pairs, so that all objects end up Ready again."""
    chance = random.Random(seed)
    indices = chance.choices(range(objects), k=writes // 2) * 2
    chance.shuffle(indices)
    ready = [True] * objects
    replied: dict[str, float] = {}

    def flip(api: Api, index: int) -> None:
        ready[index] = not ready[index]
        revision = set_ready(api, resource, index, ready[index])
        replied[revision] = time.monotonic()

    in_parallel(indices, flip)
    return replied
