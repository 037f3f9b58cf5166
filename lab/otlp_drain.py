"""An OTLP/HTTP endpoint on loopback that accepts everything and only counts the bytes."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class OtlpDrain:
    def __init__(self) -> None:
        self.received = 0
        drain = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self) -> None:
                drain.received += len(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response_only(200)
                self.send_header("Content-Type", "application/x-protobuf")
                self.send_header("Content-Length", "0")
                self.end_headers()

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.environment = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
