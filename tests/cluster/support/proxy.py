"""A TCP proxy on loopback, to cut one client off from the API server."""

import select
import socket
import socketserver
import threading
from contextlib import suppress

from kube import Api
from support import loopback


class Proxy(socketserver.ThreadingTCPServer):
    """Once cut, it swallows all bytes and closes nothing, as a partitioned network does."""

    daemon_threads = allow_reuse_address = True

    def __init__(self):
        api = Api().connection
        self.upstream, self.is_cut = (api.host, api.port), False
        super().__init__(("127.0.0.1", loopback.free_port()), Relay)
        self.url = f"https://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def cut(self):
        self.is_cut = True

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        client = self.request
        with suppress(OSError), socket.create_connection(self.server.upstream) as upstream:
            while not self.server.is_cut:
                for source in select.select([client, upstream], [], [])[0]:
                    data = source.recv(65536)
                    if self.server.is_cut:
                        break
                    if not data:
                        return
                    (upstream if source is client else client).sendall(data)
            while client.recv(65536):
                pass
