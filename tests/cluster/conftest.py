"""Fixtures for the tests on a real cluster. scripts/test runs them; to run a few by hand:

    lab/cluster up
    KUBEWHY=target/debug/kubewhy lab/cluster run .venv/bin/pytest tests/cluster -k failover

FULL=1 runs the reliability tests at full size. SCREENSHOTS=DIR keeps the browser's screenshots.
"""

import pytest

from scene import NODE
from support.crd import Crd
from support.daemon import Daemon, Process
from support.namespace import Namespace, has_node
from support.otlp import Receiver, make_certificates

WITNESSES = pytest.StashKey[list]()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Shows what each process printed, and each receiver got, under a failed test."""
    report = yield
    if report.failed and report.when != "teardown":
        report.sections += [(type(witness).__name__, witness.report()) for witness in item.stash.get(WITNESSES, [])]
    return report


@pytest.fixture
def witnesses(request):
    """Whatever is added here has its report() shown if the test fails."""
    return request.node.stash.setdefault(WITNESSES, [])


@pytest.fixture(scope="session")
def node():
    """For tests that need controllers and running pods."""
    if not has_node():
        pytest.skip("needs a node, and this cluster has only an API server")
    return NODE


@pytest.fixture
def namespace():
    with Namespace() as fresh:
        yield fresh


@pytest.fixture
def crd(namespace, request):
    """Describes a custom kind, which is not installed yet; see Crd for the options."""

    def describe(*args, **options):
        described = Crd(namespace, *args, **options)
        request.addfinalizer(described.uninstall)
        return described

    return describe


@pytest.fixture
def widgets(crd):
    return crd().install()


@pytest.fixture
def background(tmp_path, witnesses, request):
    """Starts any kubewhy command, and kills it after the test."""

    def start(*args, program=Process, stdout=None, **options):
        process = program(tmp_path / f"kubewhy-{len(witnesses)}", *args, **options).start(stdout)
        witnesses.append(process)
        request.addfinalizer(process.kill)
        return process

    return start


@pytest.fixture
def daemon(namespace, background):
    """Starts `kubewhy run` on the test's namespace and waits until it is ready; see Daemon for the options."""

    def start(*args, **options):
        return background("-n", namespace.name, *args, program=Daemon, **options).ready()

    return start


@pytest.fixture
def receiver(tmp_path, witnesses, request):
    """Starts an OTLP receiver. Give its env() to the daemon."""

    def start(protocol="http/protobuf", tls=False, **options):
        certificates = make_certificates(tmp_path / f"tls-{len(witnesses)}") if tls else None
        started = Receiver(protocol, certificates, **options).start()
        witnesses.append(started)
        request.addfinalizer(started.stop)
        return started

    return start
