"""Addresses and HTTP requests on the cluster's own loopback interface."""

import http.client
import itertools
import os
import socket

# Below the kernel's ephemeral range, so that no connection takes a port while its server restarts.
_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_ports = itertools.count(20000 + 1000 * _worker)


def free_port():
    for port in _ports:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)):
                return port


def get(port, path):
    """The status and body of a GET; status 0 if nothing answers."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    except (OSError, http.client.HTTPException) as error:
        return 0, str(error)
    finally:
        connection.close()
