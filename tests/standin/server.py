"""The socket side of the stand-in: listening, logging and faults."""

import socket
import struct
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .messages import Reply, Request
from .robots import ROBOTS
from .routes import route

TOKEN = "ghp_" + "standin0" * 4
# The scopes that a kind of token has. The token of GitHub Actions (`ghs_`) has none to check.
ALL_SCOPES = ("read:org", "read:project", "repo")
GH_CLI_SCOPES = ("gist", "read:org", "repo")


class StandIn:
    """A context manager that serves `repos` on loopback. Any attribute may change meanwhile.

    `pages` maps a path, with or without its query, to what is served in place of the usual page.
    `intercept(request, respond)` gives the Reply to send; `respond()` gives the usual one.

    The API takes `token` alone. Its schema `lacks` the given `Type.field`s and `Type`s, as an older
    server's does. With `cuts_batches`, a query for several timelines gets them short, and no error.
    A classic token has the given `scopes`, and one that starts with `gho_` has those of `gh auth
    token`. One that starts with `ghs_` is that of Actions: it sees no team and no project event.

    The REST API needs no token. It answers 404 unless `rest_enabled`. `rest_quota` is how many more
    requests it answers before it refuses them, or None for no limit.
    """

    def __init__(
        self,
        *repos,
        header="react",
        listing="react",
        layout="late",
        robots=ROBOTS,
        page_size=60,
        origin="https://github.com",
        port=0,
        pages=None,
        intercept=None,
        tls=None,
        token=TOKEN,
        scopes=None,
        lacks=(),
        cuts_batches=False,
        rest_enabled=True,
        rest_quota=None,
    ):
        if not {header, listing} <= {"react", "rails"} or layout not in {"late", "earlier"}:
            raise ValueError("header and listing are react or rails; layout is late or earlier")
        self.repos = list(repos)
        self.header = header
        self.listing = listing
        self.layout = layout
        self.robots = robots
        self.page_size = page_size
        self.origin = origin
        self.port = port
        self.pages = dict(pages or {})
        self.intercept = intercept
        self.tls = tls  # an ssl.SSLContext, to serve HTTPS
        self.token = token
        self.scopes = scopes
        self.lacks = lacks
        self.cuts_batches = cuts_batches
        self.rest_enabled = rest_enabled
        self.rest_quota = rest_quota
        self.requests = []  # appending to a list and copying it are atomic

    @property
    def url(self):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    @property
    def granted_scopes(self):
        return self.scopes or (GH_CLI_SCOPES if self.token.startswith("gho_") else ALL_SCOPES)

    @property
    def has_actions_token(self):
        return self.token.startswith("ghs_")

    @property
    def points(self):
        return sum(request.points for request in self.requests.copy())

    def paths(self):
        return [request.path for request in self.requests.copy()]

    def respond(self, request):
        page = self.pages.get(request.path, self.pages.get(request.route))
        if page is None:
            return route(self, request)
        return page if isinstance(page, Reply) else Reply(body=page)

    def __enter__(self):
        for repo in self.repos:
            repo.is_served = True
            for item in repo.items.values():
                item["is_served"] = True
        self._server = _Server(self)
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, kind, exception, traceback):
        self._server.stop()
        if kind and not issubclass(kind, Exception):
            return  # a skip, or Ctrl-C
        # A bug in here or in an intercept must not pass for a fault that the crawler survived.
        if self._server.errors:
            raise self._server.errors[0]


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, site):
        self.site = site
        self.errors = []
        self.connections = set()
        self.stopping = threading.Event()
        super().__init__(("127.0.0.1", site.port), _Handler)
        if site.tls:
            self.socket = site.tls.wrap_socket(self.socket, server_side=True)

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self.connections.discard(request)
        super().close_request(request)

    def handle_error(self, request, client_address):
        if not isinstance(error := sys.exception(), ConnectionError):
            self.errors.append(error)

    def stop(self):
        self.stopping.set()
        # This wakes the loop that accepts, which would otherwise sleep until its next poll.
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.shutdown()
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, time.monotonic(), body)
        self.server.site.requests.append(request)
        reply = self.reply_to(request)
        if self.server.stopping.wait(reply.delay) or reply.reset:
            self.reset()
        else:
            request.status = reply.status
            self.send(reply)

    do_POST = do_GET

    def reply_to(self, request):
        site = self.server.site
        try:
            if intercept := site.intercept:
                return intercept(request, lambda: site.respond(request))
            return site.respond(request)
        except Exception as error:
            self.server.errors.append(error)
            return Reply(500, body=repr(error))

    def send(self, reply):
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        headers = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(body)}
        headers["Date"] = self.date_time_string()
        headers |= {name.title(): value for name, value in reply.headers.items()}
        self.send_response_only(reply.status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: reply.cut])
        if reply.cut is not None:
            self.close_connection = True

    def reset(self):
        # With no time to linger, closing sends RST.
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.connection.close()
        self.close_connection = True

    def log_message(self, *args):
        pass
