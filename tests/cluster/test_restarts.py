"""Nothing is lost or counted twice across kill -9, and a state directory that cannot be used is kept."""

import os
import random
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from support.daemon import Daemon
from support.writer import FULL, Writer

pytestmark = pytest.mark.concurrent


def test_transitions_survive_kill_9_at_random_moments(widgets, daemon):
    count, kills = (10_000, 20) if FULL else (1_200, 6)
    seed = int(os.environ.get("SEED", random.randrange(2**32)))
    print(f"SEED={seed}")
    writer = Writer(widgets)
    run = daemon("--watch", widgets.name)

    # Writing goes on while the daemon starts again, so a kill can also land in its start-up.
    for moment in sorted(random.Random(seed).sample(range(count), kills)):
        writer.write(moment - len(writer.written))
        assert run.process.poll() is None, "the daemon died by itself"
        run.kill()
        run.start()
    writer.write(count - len(writer.written))

    run.ready()
    writer.check(run, run.journal)
    writer.check_counter(run)
    # A line may be repeated, but only under the same id.
    writer.check(run, lambda: {record["id"]: record for record in run.records()}.values())
    assert run.journal(type="gap") == []


def test_a_state_directory_in_use_is_refused(namespace, widgets, daemon, background):
    writer = Writer(widgets)
    first = daemon("--watch", widgets.name)
    second = background("-n", namespace.name, "--watch", widgets.name, program=Daemon, state_dir=first.state_dir)

    assert second.exit_code() > 0
    assert str(first.state_dir) in second.stderr() and "in use" in second.stderr()
    writer.write()
    writer.check(first, first.journal)


def execute(statement, journal):
    with closing(sqlite3.connect(journal)) as connection, connection:
        assert connection.execute(statement).rowcount != 0


def corrupt(journal):
    execute("PRAGMA wal_checkpoint(TRUNCATE)", journal)
    journal.write_bytes(random.Random(0).randbytes(journal.stat().st_size))


SPOILERS = {
    "corrupt": corrupt,
    "newer format": partial(execute, "PRAGMA user_version = 9999"),
    "another cluster": partial(execute, "UPDATE meta SET value = 'another' WHERE key = 'cluster'"),
}


@pytest.mark.parametrize("fault", SPOILERS)
def test_an_unusable_state_directory_is_moved_aside_and_reported_as_a_gap(fault, widgets, daemon, tmp_path):
    writer = Writer(widgets)
    old = daemon("--watch", widgets.name)
    writer.write()
    writer.check(old, old.journal)
    assert old.stop() == 0
    journal = old.state_dir / "journal.db"
    SPOILERS[fault](journal)
    contents = journal.read_bytes()

    fresh = daemon("--watch", widgets.name, state_dir=old.state_dir)
    [kept] = [path for path in tmp_path.rglob("journal.db") if path != journal]
    assert kept.read_bytes() == contents
    assert kept.parent.name in fresh.stderr()
    fresh.record(type="gap")
    writer.written.clear()
    writer.write()
    writer.check(fresh, fresh.journal)
