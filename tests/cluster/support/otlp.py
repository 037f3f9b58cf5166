"""An OTLP receiver for spans and logs, decoding with the OpenTelemetry project's own protobuf classes."""

import gzip
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from support import loopback

PROTOCOLS = ["grpc", "http/protobuf"]
SERVICES = {
    "/v1/traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "/v1/logs": "opentelemetry.proto.collector.logs.v1.LogsService",
}


@dataclass
class Span:
    trace_id: str
    span_id: str
    parent_id: str
    start: int
    end: int
    error: bool
    attributes: dict
    resource: dict


def attributes_of(message):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value") or "string_value") for pair in message.attributes}


def make_certificates(directory):
    """Writes ca.crt, and leaf.crt with leaf.key for 127.0.0.1, which serve for both ends of a connection."""
    directory.mkdir(exist_ok=True)
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    leaf = "-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    for name, flags in (("ca", ""), ("leaf", leaf)):
        command = f"{request} -subj /CN={name} -keyout {name}.key -out {name}.crt {flags}"
        subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)
    return directory


class Receiver:
    """With `certificates` it speaks TLS and demands a client certificate. It keeps its port and data when stopped."""

    def __init__(self, protocol="http/protobuf", certificates=None, grpc_gzip=True):
        self.protocol, self.certificates, self.grpc_gzip = protocol, certificates, grpc_gzip
        self.port, self.server = loopback.free_port(), None
        self.received, self.logs, self.headers = [], [], []
        self.rejecting = False

    def env(self):
        """The variables that send kubewhy here."""
        scheme = "https" if self.certificates else "http"
        values = {"ENDPOINT": f"{scheme}://127.0.0.1:{self.port}", "PROTOCOL": self.protocol}
        if self.certificates:
            files = {"CERTIFICATE": "ca.crt", "CLIENT_CERTIFICATE": "leaf.crt", "CLIENT_KEY": "leaf.key"}
            values |= {key: str(self.certificates / name) for key, name in files.items()}
        return {f"OTEL_EXPORTER_OTLP_{key}": value for key, value in values.items()}

    def spans(self, role=None, name=None):
        """Each span once, by its kubewhy.span and object name. A repeat must equal the first."""
        unique = {}
        for span in list(self.received):
            first = unique.setdefault((span.trace_id, span.span_id), span)
            assert first == span, f"one span id came with differing contents:\n{first}\n{span}"
        return [
            span
            for span in unique.values()
            if role in (None, span.attributes.get("kubewhy.span")) and name in (None, span.attributes.get("k8s.object.name"))
        ]

    def orphans(self):
        """The spans whose parent has not arrived."""
        spans = self.spans()
        known = {(span.trace_id, span.span_id) for span in spans}
        return [span for span in spans if span.parent_id and (span.trace_id, span.parent_id) not in known]

    def report(self):
        return f"{len(self.received)} spans, {len(self.logs)} logs\n" + "\n".join(map(str, self.received[-40:]))

    def accept(self, path, body, headers):
        if self.rejecting:
            return False
        self.headers.append({key.lower(): value for key, value in headers})
        if path == "/v1/logs":
            for resource in ExportLogsServiceRequest.FromString(body).resource_logs:
                self.logs += [log for scope in resource.scope_logs for log in scope.log_records]
            return True
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            for span in (span for scope in resource.scope_spans for span in scope.spans):
                ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
                times = span.start_time_unix_nano, span.end_time_unix_nano
                error = span.status.code == Status.STATUS_CODE_ERROR
                self.received.append(Span(*ids, *times, error, attributes_of(span), attributes_of(resource.resource)))
        return True

    def start(self):
        self.server = self.serve_grpc() if self.protocol == "grpc" else self.serve_http()
        return self

    def stop(self):
        server, self.server = self.server, None
        if isinstance(server, ThreadingHTTPServer):
            server.shutdown()
            server.server_close()
        elif server:
            server.stop(None).wait()

    def serve_grpc(self):
        def service(path):
            def export(body, context):
                if not self.accept(path, body, context.invocation_metadata()):
                    context.abort(grpc.StatusCode.INVALID_ARGUMENT, "rejected")
                return b""

            return grpc.method_handlers_generic_handler(SERVICES[path], {"Export": grpc.unary_unary_rpc_method_handler(export)})

        options = [] if self.grpc_gzip else [("grpc.compression_enabled_algorithms_bitset", 1 << grpc.Compression.NoCompression)]
        server = grpc.server(ThreadPoolExecutor(2), [service(path) for path in SERVICES], options=options)
        address = f"127.0.0.1:{self.port}"
        if self.certificates:
            key, leaf, ca = ((self.certificates / name).read_bytes() for name in ("leaf.key", "leaf.crt", "ca.crt"))
            server.add_secure_port(address, grpc.ssl_server_credentials([(key, leaf)], ca, require_client_auth=True))
        else:
            server.add_insecure_port(address)
        server.start()
        return server

    def serve_http(self):
        receiver = self

        # HTTP/1.0, the default, keeps no connection open, so a stopped receiver is really unreachable.
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
                accepted = self.path in SERVICES and receiver.accept(self.path, body, self.headers.items())
                self.send_response(200 if accepted else 400)
                self.send_header("Content-Type", "application/x-protobuf")
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        if self.certificates:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.certificates / "ca.crt")
            context.load_cert_chain(self.certificates / "leaf.crt", self.certificates / "leaf.key")
            context.verify_mode = ssl.CERT_REQUIRED
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server
