"""Waiting on conditions. The limits are generous, as they bound a failure and measure nothing."""

from kube import until


def eventually(probe, what, seconds=120):
    return until(probe, seconds, what)
