"""Programs that watch the lab cluster, run as child processes whose cost is read from /proc."""

import http.client
import os
import re
import socket
import subprocess
import threading
import time
from pathlib import Path
from typing import IO, Self


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def mebibytes(proc_status: str, field: str) -> float:
    """0 for a process that has ended."""
    return sum(map(int, re.findall(rf"{field}:\s*(\d+)", proc_status))) / 1024


class Watcher:
    """Runs inside a `with` block. Its output goes through a pipe to a file, so that it is not counted as its disk writes."""

    def __init__(self, name: str, command: list[str], scratch: Path, environment: dict[str, str] | None = None) -> None:
        self.name, self.command = name, command
        self.environment = {key: value for key, value in os.environ.items() if not key.startswith("OTEL_")} | (environment or {})
        self.output, self.errors = scratch / f"{name}.out", scratch / f"{name}.err"
        self.arrivals: list[tuple[int, float]] = []  # the output's length, and when it reached that

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        with self.errors.open("ab") as errors:
            self.process = subprocess.Popen(self.command, stdout=subprocess.PIPE, stderr=errors, env=self.environment)
        self.copier = threading.Thread(target=self.copy_output, args=(self.process.stdout,), daemon=True)
        self.copier.start()

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.copier.join(5)

    def restart(self) -> None:
        self.stop()
        self.start()

    def copy_output(self, pipe: IO[bytes]) -> None:
        with pipe, self.output.open("ab") as file:
            while chunk := os.read(pipe.fileno(), 1 << 20):
                now = time.monotonic()
                self.arrivals.append((file.tell() + len(chunk), now))
                file.write(chunk)
                file.flush()

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.name} exited with {self.process.returncode}: {self.errors.read_text()[-2000:]}")

    def is_ready(self) -> bool:
        self.check_alive()
        return True

    def proc(self, file: str) -> str:
        self.check_alive()
        return Path(f"/proc/{self.process.pid}/{file}").read_text()

    def cpu_seconds(self) -> float:
        fields = self.proc("stat").rsplit(")")[-1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def mebibytes(self, field: str) -> float:
        return mebibytes(self.proc("status"), field)

    def disk_bytes(self) -> int:
        return int(re.findall(r"^write_bytes: (\d+)", self.proc("io"), re.MULTILINE)[0])


class Kubewhy(Watcher):
    """`kubewhy run` with default settings, on ports and in a state directory of its own."""

    def __init__(self, name: str, binary: str, scratch: Path, *flags: str, environment: dict[str, str] | None = None) -> None:
        self.address, self.state = free_address(), scratch / f"{name}.state"
        own = ["--listen", self.address, "--history-listen", free_address(), "--state-dir", str(self.state)]
        super().__init__(name, [binary, "run", "-o", "json", *own, *flags], scratch, environment)

    def get(self, path: str) -> str:
        connection = http.client.HTTPConnection(self.address, timeout=30)
        connection.request("GET", path)
        response = connection.getresponse()
        if response.status != 200:
            raise ConnectionError(f"GET {path}: {response.status}")
        return response.read().decode()

    def is_ready(self) -> bool:
        self.check_alive()
        try:
            self.get("/readyz")
        except OSError:
            return False
        return True
