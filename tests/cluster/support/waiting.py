"""Waiting on conditions. The limits are generous, as they bound a failure and measure nothing."""

import time


def eventually(probe, what, seconds=120):
    """Returns the first true result of `probe`."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.25)
    return result
