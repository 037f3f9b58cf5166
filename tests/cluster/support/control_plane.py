"""A second etcd and API server on loopback, whose history a test may rewind without harming the lab's."""

import os
import shutil
import subprocess

from kube import LAB_DIR, Api
from support import loopback
from support.namespace import write_kubeconfig
from support.waiting import eventually


class ControlPlane:
    """It shares the lab's certificate and token. Its kubeconfig is in `directory`."""

    def __init__(self, directory):
        directory.mkdir()
        self.directory, self.processes = directory, []
        self.port = loopback.free_port()
        self.etcd, self.peer = (f"http://127.0.0.1:{loopback.free_port()}" for _ in range(2))
        self.kubeconfig = write_kubeconfig(directory / "kubeconfig", server=f"https://127.0.0.1:{self.port}")
        for name in ("tls.crt", "tls.key", "sa.key", "tokens.csv"):
            shutil.copy(f"{LAB_DIR}/{name}", directory)

    def spawn(self, command):
        with open(self.directory / "log", "a") as log:
            self.processes.append(subprocess.Popen(command.split(), cwd=self.directory, stdout=log, stderr=log))

    def start(self):
        self.spawn(
            f"etcd --data-dir etcd --unsafe-no-fsync --listen-peer-urls {self.peer}"
            f" --listen-client-urls {self.etcd} --advertise-client-urls {self.etcd}"
        )
        self.spawn(
            f"kube-apiserver --etcd-servers {self.etcd} --bind-address 127.0.0.1 --secure-port {self.port}"
            " --advertise-address 10.96.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/16"
            " --tls-cert-file tls.crt --tls-private-key-file tls.key --token-auth-file tokens.csv"
            " --authorization-mode RBAC --service-account-issuer https://lab --service-account-key-file sa.key"
            " --service-account-signing-key-file sa.key --feature-gates WatchList=false"
        )
        eventually(self.is_ready, f"the second API server; its log is in {self.directory}")

    def is_ready(self):
        try:
            return Api().send("GET", "/readyz").status == 200
        except OSError:
            return False

    def stop(self):
        while self.processes:
            process = self.processes.pop()
            process.kill()
            process.wait()

    def etcdctl(self, command):
        environment = os.environ | {"ETCDCTL_API": "3", "ETCDCTL_ENDPOINTS": self.etcd}
        subprocess.run(["etcdctl", *command.split()], cwd=self.directory, env=environment, check=True)

    def snapshot(self):
        self.etcdctl("snapshot save snapshot.db")

    def restore(self):
        self.stop()
        shutil.rmtree(self.directory / "etcd")
        self.etcdctl("snapshot restore snapshot.db --data-dir etcd")
        self.start()
