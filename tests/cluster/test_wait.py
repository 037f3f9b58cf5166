"""`kubewhy wait` in a pipeline, and its table in a real terminal."""

import json
import re
import shlex
import subprocess

import pytest

from support.crd import READY, WORKING, condition
from support.daemon import binary, environment, kubewhy
from support.namespace import pod_spec
from support.waiting import eventually

pytestmark = pytest.mark.concurrent


def test_a_good_rollout_exits_0_once_it_is_complete(node, namespace):
    namespace.statefulset(replicas=2)
    outdated = namespace.roll()
    done = kubewhy("wait", "sts/db", "-n", namespace.name, "-o", "events")

    assert done.returncode == 0, done.stdout + done.stderr
    assert not outdated & {pod["metadata"]["uid"] for pod in namespace.pods().values()}
    assert namespace.get("sts/db")["status"]["readyReplicas"] == 2
    assert "statefulset.apps/db reconcile successful" in done.stdout
    assert re.search(r"reconcile result: (\d+) attempted, \1 successful, 0 skipped, 0 failed, 0 timed out", done.stdout)


def test_a_crash_looping_rollout_exits_1_and_names_the_pod_and_its_cause(node, namespace):
    namespace.statefulset(replicas=2)
    namespace.workload("StatefulSet", "db", 2, pod_spec("exit 3"))
    # The test gives up long before this timeout would end the command.
    done = kubewhy("wait", "sts/db", "-n", namespace.name, "-o", "events", "--timeout", "1h")

    assert done.returncode == 1, done.stdout + done.stderr
    failures = [line for line in done.stdout.splitlines() if "reconcile failed" in line]
    assert any("db-1" in line and "CrashLoopBackOff" in line for line in failures), done.stdout


def test_objects_by_selector_by_file_and_for_delete(namespace, widgets, background, tmp_path):
    manifest = tmp_path / "widget.json"
    manifest.write_text(json.dumps(widgets.create("w", WORKING, labels={"app": "shop"})))
    widgets.create("other", WORKING)
    settling = [background("wait", *args, "-n", namespace.name) for args in ([widgets.name, "-l", "app=shop"], ["-f", manifest])]
    deleting = background("wait", f"{widgets.name}/w", "--for", "delete", "-n", namespace.name)
    for command in settling:
        command.record(type="status", name="w", status="Pending")

    widgets.set_status("w", READY)
    assert [command.exit_code() for command in settling] == [0, 0]
    assert deleting.process.poll() is None
    widgets.delete("w")
    assert deleting.exit_code() == 0


def test_an_object_that_never_settles_times_out_and_exits_1(namespace, widgets, background):
    widgets.create("w", WORKING)
    command = background("wait", f"{widgets.name}/w", "-n", namespace.name, "--timeout", "3s")
    assert command.exit_code() == 1
    assert command.record(type="summary", action="Wait")["timeout"] == 1


class Terminal:
    """A tmux server of its own, with one pane that stays open after the command."""

    WIDTH = 80

    def __init__(self, socket, command, env):
        self.socket = socket
        script = f'{shlex.join(command)}; echo "exit code $?"; cat'
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", str(self.WIDTH), "-y", "30", script, env=environment(env))

    def tmux(self, *args, env=None):
        return subprocess.run(
            ["tmux", "-u", "-S", self.socket, *args], env=env, check=True, capture_output=True, text=True
        ).stdout

    def screen(self, *flags):
        """With its scrollback, and with wrapped lines joined."""
        return self.tmux("capture-pane", "-p", "-J", "-S", "-", *flags)

    def report(self):
        return self.screen()


@pytest.mark.parametrize("colour", [True, False], ids=["colour", "NO_COLOR"])
def test_the_table_is_live_with_one_row_per_object_and_fits_the_terminal(
    colour, namespace, widgets, witnesses, tmp_path, request
):
    widgets.create("alpha")
    widgets.create("omega", {"conditions": [condition("Ready", "False", "Progressing", "a very long message, " * 20)]})
    command = [binary(), "wait", f"{widgets.name}/alpha", f"{widgets.name}/omega", "-n", namespace.name, "-o", "table"]
    terminal = Terminal(tmp_path / "tmux", command, {} if colour else {"NO_COLOR": "1"})
    request.addfinalizer(lambda: terminal.tmux("kill-session"))
    witnesses.append(terminal)

    def await_rows(**statuses):
        def drawn():
            lines = terminal.screen().splitlines()
            rows_match = all([status in line for line in lines if name in line] == [True] for name, status in statuses.items())
            return rows_match and lines

        lines = eventually(drawn, f"one row each for {statuses}")
        assert [line for line in lines if len(line.rstrip()) > Terminal.WIDTH and "result:" not in line] == []

    await_rows(alpha="Pending", omega="Pending")
    widgets.set_status("alpha", READY)
    await_rows(alpha="Successful", omega="Pending")
    widgets.set_status("omega", READY)
    eventually(lambda: "exit code 0" in terminal.screen(), "the command to exit 0")
    await_rows(alpha="Successful", omega="Successful")
    assert bool(re.search(r"\x1b\[(\d+;)*(3[0-8]|9[0-7])[;m]", terminal.screen("-e"))) == colour
