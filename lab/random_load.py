"""Scales, updates, evicts and deletes over several StatefulSets, at random and at random speed.

A seed fixes the moves and pauses. What they hit depends on the cluster's timing, so no two runs are the same.
"""

import random
import time
from collections.abc import Callable

from kube import Api, ApiError, Json
from scene import Scene, workload

SETS: dict[str, Json] = {
    "db": {},
    "queue": {"minReadySeconds": 2},
    "search": {},
    "cache": {"podManagementPolicy": "Parallel"},
    "shard": {"podManagementPolicy": "Parallel", "minReadySeconds": 1},
    "vault": {"updateStrategy": {"type": "OnDelete"}},
}
MOST_REPLICAS = 5
TEMPLATES = 6  # few enough that some updates are rollbacks
PAUSE_SECONDS = (0.02, 5.0)


class RandomLoad:
    def __init__(self, scene: Scene, seed: int) -> None:
        self.scene = scene
        self.random = random.Random(seed)
        self.weights: dict[Callable[[str], None], int] = {
            self.scale: 25,
            self.update: 18,
            self.scale_and_update: 5,
            self.move_partition: 4,
            self.evict: 20,
            self.delete: 20,
            self.force_delete: 3,
            self.drain_one: 3,
        }

    def deploy(self) -> None:
        self.scene.kubectl("apply -f -", *(workload("StatefulSet", name, 3, **spec) for name, spec in SETS.items()))
        self.settle()

    def settle(self) -> None:
        for name in SETS:
            self.scene.settle(name)

    def step(self) -> None:
        """One move, then a pause that is as likely to be tens of milliseconds as seconds."""
        [move] = self.random.choices(list(self.weights), list(self.weights.values()))
        move(self.random.choice(list(SETS)))
        shortest, longest = PAUSE_SECONDS
        time.sleep(shortest * (longest / shortest) ** self.random.random())

    def replicas(self) -> Json:
        return {"replicas": self.random.randint(1, MOST_REPLICAS)}

    def template(self) -> Json:
        return {"template": {"metadata": {"annotations": {"config": str(self.random.randrange(TEMPLATES))}}}}

    def patch(self, path: str, spec: Json) -> None:
        Api().call("PATCH", f"{self.scene.sets_path}/{path}", {"spec": spec})

    def on_some_pod(self, name: str, act: Callable[[str], object]) -> None:
        """The pod may be starting, terminating or, by the time of the request, gone."""
        place = self.random.random()
        pods = list(self.scene.pods(name))
        try:
            if pods:
                act(pods[int(place * len(pods))])
        except ApiError as error:
            if error.code not in (404, 409):
                raise

    def scale(self, name: str) -> None:
        self.patch(f"{name}/scale", self.replicas())

    def update(self, name: str) -> None:
        self.patch(name, self.template())

    def scale_and_update(self, name: str) -> None:
        self.patch(name, self.replicas() | self.template())

    def move_partition(self, name: str) -> None:
        if "updateStrategy" not in SETS[name]:
            self.patch(name, {"updateStrategy": {"rollingUpdate": {"partition": self.random.choice((0, 0, 1, 2))}}})

    def evict(self, name: str) -> None:
        self.on_some_pod(name, self.scene.evict)

    def delete(self, name: str, options: Json | None = None) -> None:
        self.on_some_pod(name, lambda pod: Api().call("DELETE", f"{self.scene.pods_path}/{pod}", options))

    def force_delete(self, name: str) -> None:
        self.delete(name, {"gracePeriodSeconds": 0})

    def drain_one(self, name: str) -> None:
        self.scene.set_cordon(True)
        time.sleep(self.random.random())
        self.evict(name)
        time.sleep(self.random.random())
        self.scene.set_cordon(False)
