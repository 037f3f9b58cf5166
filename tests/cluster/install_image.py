"""Builds the Dockerfile with buildah, on base images made from this machine, so that no registry is needed.

By default the build image's `cargo` compiles nothing: it hands over $KUBEWHY, since a second cold compile does not fit
in a CI run. Every other step of the Dockerfile is real. COLD_BUILD=PROFILE (release or quick) uses the real cargo.
"""

import os
import re
import shutil
from pathlib import Path

from chart_tools import ROOT, run
from support.daemon import binary

REPOSITORY, TAG = "localhost/kubewhy", "test"
CA_ROOTS = "/etc/ssl/certs/ca-certificates.crt"
PREBUILT_CARGO = '#!/bin/sh\nmkdir -p "target/$PROFILE" && cp /toolchain/kubewhy "target/$PROFILE/"\n'


def write_runtime_root(root):
    """What a distroless image holds: the C library and CA roots, and no shell."""
    for path in [CA_ROOTS, *re.findall(r"(/\S+) \(0x", run("ldd", binary()))]:
        copy = root / path.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)


def write_build_root(root):
    """Next to nothing: the programs come from this machine's /usr, which is mounted for the build."""
    (root / "tmp").mkdir(parents=True)
    for link in ("bin", "lib", "lib64"):
        (root / link).symlink_to(f"usr/{link}")


def toolchain_mounts(directory, compiles):
    if compiles:
        cargo_home = os.environ.get("CARGO_HOME", Path.home() / ".cargo")
        return [f"{run('rustc', '--print', 'sysroot').strip()}:/toolchain:ro", f"{cargo_home}:/cargo"]
    (directory / "bin").mkdir(parents=True)
    (directory / "bin/cargo").write_text(PREBUILT_CARGO)
    (directory / "bin/cargo").chmod(0o755)
    shutil.copy(binary(), directory / "kubewhy")
    return [f"{directory}:/toolchain:ro"]


def build_and_load(directory):
    """Leaves REPOSITORY:TAG on the node."""
    profile = os.environ.get("COLD_BUILD")

    def buildah(*args):
        return run("buildah", "--storage-driver=vfs", f"--root={directory}/store", f"--runroot={directory}/run", *args).strip()

    def base_image(name, write_root, *env):
        write_root(directory / name)
        container = buildah("from", "scratch")
        buildah("copy", container, directory / name, "/")
        buildah("config", *(f"--env={variable}" for variable in env), container)
        buildah("commit", "--rm", container, f"localhost/{name}")
        return f"localhost/{name}"

    tools = ["PATH=/toolchain/bin:/usr/bin", "CARGO_HOME=/cargo", "CARGO_NET_OFFLINE=true"]
    arguments = {
        "BUILD_IMAGE": base_image("build", write_build_root, *tools),
        "RUNTIME_IMAGE": base_image("runtime", write_runtime_root),
        "PROFILE": profile or "quick",
    }
    mounts = ["/usr:/usr:ro", "/etc/alternatives:/etc/alternatives:ro", *toolchain_mounts(directory / "toolchain", profile)]
    flags = [f"--build-arg={name}={value}" for name, value in arguments.items()] + [f"--volume={mount}" for mount in mounts]
    image = f"{REPOSITORY}:{TAG}"
    buildah("bud", "--isolation=chroot", "--pull-never", f"--tag={image}", *flags, ROOT)
    buildah("push", image, f"docker-archive:{directory}/image.tar:{image}")
    run(ROOT / "lab/cluster", "load", directory / "image.tar")
    shutil.rmtree(directory)
