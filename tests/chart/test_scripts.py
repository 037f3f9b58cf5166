"""What the scripts that set up the tests must not do to the machine."""

import pytest

from chart_tools import ROOT, attempt

POLICY = "usr/sbin/policy-rc.d"


def cluster(command, directory):
    return attempt("env", f"LAB_DIR={directory}", ROOT / "lab/cluster", command)


@pytest.mark.parametrize("command", ["up", "down"])
def test_cluster_refuses_a_directory_that_is_not_its_own(command, tmp_path):
    (tmp_path / "kubeconfig").write_text("mine")
    done = cluster(command, tmp_path)
    assert done.returncode == 1 and "not a lab cluster's" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("files", [[], [".lab-cluster", "tls.key"], ["tokens.csv", "audit.yaml", "containerd.toml"]])
def test_cluster_deletes_an_empty_directory_or_its_own(files, tmp_path):
    directory = tmp_path / "lab"
    directory.mkdir()
    for name in files:
        (directory / name).touch()
    assert cluster("down", directory).returncode == 0 and not directory.exists()
    assert cluster("down", directory).returncode == 0


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def apt_install(directory, status):
    """With an apt-get that prints what a package would be told about its service, and exits with `status`."""
    root = directory / "root"
    ask = f'{root / POLICY} etcd start; echo "policy $?"; cat {root}/run/systemd/system-preset/*; exit {status}'
    write_script(directory / "bin/apt-get", f'[ "$1" = install ] || exit 0\n{ask}')
    done = attempt("env", f"DPKG_ROOT={root}", f"PATH={directory}/bin:/usr/bin:/bin", ROOT / "scripts/apt-install", "etcd-server")
    assert done.returncode == status, done.stderr
    return set(done.stdout.splitlines()), [str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()]


@pytest.mark.parametrize("status", [0, 100])
def test_services_are_held_back_only_while_packages_install(status, tmp_path):
    told, left = apt_install(tmp_path, status)
    assert told == {"policy 101", "disable containerd.service", "disable etcd.service", "disable prometheus*"}
    assert left == []


def test_the_machines_own_service_policy_is_kept(tmp_path):
    write_script(tmp_path / "root" / POLICY, "exit 104")
    told, left = apt_install(tmp_path, 0)
    assert "policy 104" in told and left == [POLICY]
