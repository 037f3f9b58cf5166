"""The binary under test, which $KUBEWHY names."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing

from prometheus_client.parser import text_string_to_metric_families

from support import loopback, records
from support.waiting import eventually


def binary():
    return os.path.abspath(os.environ["KUBEWHY"])


def environment(extra=None):
    """Without the caller's own exporter and colour settings, which would leak into every test."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("OTEL_", "NO_COLOR"))}
    return inherited | (extra or {})


def kubewhy(*args, env=None):
    """Runs a command to its end."""
    command = [binary(), *map(str, args)]
    return subprocess.run(command, env=environment(env), capture_output=True, text=True, timeout=180, check=False)


class Process:
    """A kubewhy command in the background. Its output is kept across restarts."""

    def __init__(self, directory, *args, env=None):
        directory.mkdir()
        self.directory, self.args, self.env = directory, list(args), env
        self.process, self.runs = None, 0

    def start(self, stdout=None):
        self.runs += 1
        with open(self.directory / f"{self.runs}.out", "w") as out, open(self.directory / "stderr", "a") as err:
            command = [binary(), *map(str, self.args)]
            self.process = subprocess.Popen(
                command, env=environment(self.env), stdin=subprocess.DEVNULL, stdout=stdout or out, stderr=err
            )
        return self

    def exit_code(self):
        return self.process.wait(timeout=120)

    def stop(self):
        """Sends SIGTERM and returns the exit code."""
        self.process.terminate()
        return self.exit_code()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def eventually(self, probe, what, seconds=120):
        """Gives up at once if the process has died."""

        def while_running():
            code = self.process.poll()
            result = probe()
            assert result or code is None, f"kubewhy exited with {code} before {what}"
            return result

        return eventually(while_running, what, seconds)

    def stderr(self):
        return (self.directory / "stderr").read_text()

    def outputs(self):
        return [(self.directory / f"{run}.out").read_text() for run in range(1, self.runs + 1)]

    def records(self, **fields):
        """Every record printed so far that has these field values."""
        return records.select([record for text in self.outputs() for record in records.parse(text)], **fields)

    def record(self, **fields):
        """Waits for the first record that has these field values."""
        return self.eventually(lambda: self.records(**fields), f"a record with {fields}")[0]

    def transitions(self, **fields):
        return records.transitions(self.records(), **fields)

    def warnings(self, about):
        return [line for line in self.stderr().splitlines() if "warn" in line.lower() and about.lower() in line.lower()]

    def report(self):
        lines = "".join(self.outputs()).splitlines()
        tail = "\n".join(line[:900] for line in lines[-100:])
        return f"{self.args}\n-- the last of {len(lines)} lines of output\n{tail}\n-- stderr\n{self.stderr()[-6000:]}"


class Daemon(Process):
    """`kubewhy run`, with ports and a state directory of its own."""

    def __init__(self, directory, *args, config=None, env=None, state_dir=None):
        self.state_dir = state_dir or directory / "state"
        self.port, self.history_port = loopback.free_port(), loopback.free_port()
        listen = ["--listen", f"127.0.0.1:{self.port}", "--history-listen", f"127.0.0.1:{self.history_port}"]
        super().__init__(directory, "run", "-o", "json", "--state-dir", self.state_dir, *listen, *args, env=env)
        if config:
            (directory / "config.yaml").write_text(json.dumps(config))
            self.args += ["--config", directory / "config.yaml"]

    def ready(self):
        self.eventually(lambda: self.get("/readyz")[0] == 200, "/readyz to be 200")
        return self

    def restart(self):
        """kill -9, then the same command again."""
        self.kill()
        return self.start().ready()

    def get(self, path):
        return loopback.get(self.port, path)

    def metrics(self):
        status, body = self.get("/metrics")
        assert status == 200, f"/metrics answered {status}: {body}"
        return body

    def metric(self, name, /, **labels):
        """The sum of the series that have these labels; 0 if there are none."""
        samples = [sample for family in text_string_to_metric_families(self.metrics()) for sample in family.samples]
        return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())

    def await_metric(self, name, value, /, **labels):
        self.eventually(lambda: self.metric(name, **labels) == value, f"{name}{labels} to be {value}")

    def await_watch(self, state, **labels):
        self.eventually(lambda: self.metric("kubewhy_watch_state", state=state, **labels), f"{labels} to be {state}")

    def await_rollouts(self):
        """Waits until every rollout that started has finished, and all sinks have caught up."""

        def finished():
            started = self.records(type="group", status="Started")
            return len(started) == len(self.records(type="group", status="Finished")) > 0

        self.eventually(finished, "every rollout to finish")
        self.await_metric("kubewhy_sink_backlog_records", 0)

    def journal(self, **fields):
        """The journal's records, without its spans, that have these field values."""
        with closing(sqlite3.connect(f"file:{self.state_dir}/journal.db?mode=ro", uri=True, timeout=30)) as journal:
            rows = journal.execute("SELECT body FROM records WHERE tier != 0 ORDER BY seq").fetchall()
        return records.select([json.loads(body) for (body,) in rows], **fields)

    def report(self):
        lines = self.get("/metrics")[1].splitlines()
        own = "\n".join(line for line in lines if line.startswith("kubewhy_") and "_bucket" not in line)
        return f"{super().report()}\n-- metrics\n{own[:12000]}"
