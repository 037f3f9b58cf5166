"""Writes transitions and keeps its own list of them, for kubewhy's output to be checked against."""

import os
from collections import Counter

from support.crd import READY, WORKING, stalled
from support.records import transitions

FULL = os.environ.get("FULL") == "1"
CYCLE = [("Pending", WORKING), ("Failed", stalled()), ("Successful", READY)]


class Writer:
    """Create it before the daemon starts: its objects are then found Successful, which gives no record."""

    OBJECTS = 20
    ROUND = OBJECTS * len(CYCLE)

    def __init__(self, crd):
        self.crd, self.written = crd, []
        for index in range(self.OBJECTS):
            crd.create(f"w{index}", READY)

    def write(self, count=ROUND):
        """Takes the objects through the cycle in turn. After each whole round they are all Successful."""
        for _ in range(count):
            step, index = divmod(len(self.written), self.OBJECTS)
            status, body = CYCLE[step % len(CYCLE)]
            revision = self.crd.set_status(f"w{index}", body)["metadata"]["resourceVersion"]
            self.written.append((f"w{index}", revision, status))

    def failures(self):
        return Counter(name for name, _, status in self.written if status == "Failed")

    def check(self, daemon, read):
        """Waits until `read()` has the last transition, then demands each exactly once."""

        def seen():
            return [(record["name"], record["revision"], record["status"]) for record in transitions(read())]

        daemon.eventually(lambda: self.written[-1] in seen(), f"the last transition, {self.written[-1]}")
        written, found = Counter(self.written), Counter(seen())
        assert not written - found, f"missing: {list(written - found)[:20]}"
        assert not found - written, f"repeated or invented: {list(found - written)[:20]}"

    def check_counter(self, daemon):
        daemon.await_metric("kubewhy_status_transitions_total", len(self.written), kind=self.crd.kind)
