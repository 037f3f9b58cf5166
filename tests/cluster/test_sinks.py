"""A dead collector, a blocked standard output or a full disk loses nothing and stalls nothing else."""

import shutil
import subprocess
import time
from collections import Counter
from contextlib import suppress

import pytest

from support.crd import stalled
from support.otlp import PROTOCOLS
from support.writer import FULL, Writer

pytestmark = pytest.mark.concurrent


def check_failure_spans(run, collector, writer):
    def arrived():
        return Counter(span.attributes["k8s.object.name"] for span in collector.spans("failure"))

    run.eventually(lambda: arrived().total() >= writer.failures().total(), "a span for each failure", 180)
    assert arrived() == writer.failures()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_span_arrives_after_the_collector_was_down(protocol, widgets, daemon, receiver):
    writer, collector = Writer(widgets), receiver(protocol)
    run = daemon("--watch", widgets.name, env=collector.env())
    writer.write()
    check_failure_spans(run, collector, writer)

    collector.stop()
    for _ in range(24 if FULL else 2):
        writer.write()
        time.sleep(5)  # The outage itself.
    writer.check(run, run.records)
    assert run.metric("kubewhy_sink_backlog_records", sink="otlp_traces") > 0
    collector.start()
    writer.write()

    writer.check(run, run.records)
    check_failure_spans(run, collector, writer)
    run.await_rollouts()
    assert collector.orphans() == []
    arrived = {(span.trace_id, span.span_id) for span in collector.spans()}
    assert {(record["traceId"], record["spanId"]) for record in run.transitions()} <= arrived
    assert run.metric("kubewhy_sink_dropped_records_total") == 0


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_batch_that_is_rejected_for_good_is_counted_and_passed_over(protocol, widgets, daemon, receiver):
    collector = receiver(protocol)
    collector.rejecting = True
    run = daemon("--watch", widgets.name, env=collector.env())
    widgets.create("rejected", stalled())
    run.record(type="status", status="Failed")
    run.await_rollouts()
    assert run.metric("kubewhy_sink_dropped_records_total", sink="otlp_traces", reason="Rejected") > 0

    collector.rejecting = False
    widgets.create("accepted", stalled())
    run.eventually(lambda: collector.spans("failure", name="accepted"), "the later span")
    assert collector.spans("failure", name="rejected") == []


def test_a_blocked_standard_output_stalls_nothing_else_and_catches_up(widgets, daemon, receiver):
    writer, collector = Writer(widgets), receiver()
    run = daemon("--watch", widgets.name, env=collector.env(), stdout=subprocess.PIPE)
    writer.write(10 * Writer.ROUND)  # Several times what a pipe holds.

    writer.check(run, run.journal)
    writer.check_counter(run)
    check_failure_spans(run, collector, writer)
    assert run.metric("kubewhy_sink_backlog_records", sink="stdout") > 0
    assert run.get("/livez")[0] == 200

    with open(run.directory / "1.out", "w") as out:
        reader = subprocess.Popen(["cat"], stdin=run.process.stdout, stdout=out)
    writer.check(run, run.records)
    assert run.stop() == reader.wait() == 0


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "none", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_is_reported_and_recovers_with_no_restart(small_disk, widgets, daemon):
    writer = Writer(widgets)
    run = daemon("--watch", widgets.name, state_dir=small_disk / "state")
    run.await_metric("kubewhy_journal_writable", 1)
    ballast = small_disk / "ballast"
    with suppress(OSError):
        ballast.write_bytes(bytes(shutil.disk_usage(small_disk).total))

    def write_until_full():
        writer.write()  # The journal's files may still have room inside.
        return run.metric("kubewhy_journal_writable") == 0

    run.eventually(write_until_full, "the journal to be reported unwritable")
    run.eventually(lambda: "full" in run.stderr().lower(), "a message about the full disk")
    writer.write()

    ballast.unlink()
    run.await_metric("kubewhy_journal_writable", 1)
    writer.check(run, run.journal)
    writer.check(run, run.records)
    writer.check_counter(run)
