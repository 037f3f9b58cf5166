"""Brings a state directory's journal to its retention limit, by replaying a generated stream into it."""

import subprocess
from itertools import islice
from pathlib import Path

from recording import json_line
from streams import Stream, filler

BATCH = 1000
LEAST_BYTES_PER_RECORD = 50


def fill_journal(kubewhy: str, state: Path, config: Path, limit: int) -> int:
    """Returns the journal's size. `config` sets the limit."""
    journal = state / "journal.db"
    lines = map(json_line, filler(Stream(), limit // LEAST_BYTES_PER_RECORD))
    command = [kubewhy, "replay", "-", "-o", "json", "--state-dir", str(state), "--config", str(config)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as replay:
        assert replay.stdin
        fed = 0
        while not journal.exists() or journal.stat().st_size < 0.8 * limit:
            batch = list(islice(lines, BATCH))
            if not batch:
                raise RuntimeError(f"{fed} status changes did not fill the journal")
            replay.stdin.writelines(batch)
            fed += len(batch)
        replay.stdin.writelines(islice(lines, fed // 2))  # past the limit, so that retention is at work
    if replay.returncode:
        raise RuntimeError(f"kubewhy replay exited with {replay.returncode}")
    return journal.stat().st_size
