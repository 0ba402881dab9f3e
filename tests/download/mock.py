"""A server on loopback that answers as the three venues do, and fails on demand."""

import json
import random
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from download.markets import END, invent
from download.routes import ROUTES, Refusal

import pmbip

#: Each venue's whole series, and the freq to ask for.
CASES = [("kalshi:KXGAME", None), ("kalshi:KXGAME", "trade"), ("polymarket:games", None), ("manifold:games", None)]
FAULTS = ("429", "429 with a wait", "500", "503", "hang up", "cut short", "bad JSON", "stall")


class Mock(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self, seed=0):
        self.games, self.now, self.rng = invent(), END, random.Random(seed)
        self.page_size, self.has_short_pages, self.cursor_epoch = 12, False, 0
        #: Given a request's path and query, `fault` may name one of FAULTS or a status; `edit` may change its reply.
        self.fault, self.edit = lambda path, query: None, lambda path, reply: reply
        self.log, self.headers_seen = [], set()

    def base_url(self, target):
        return f"{self.url}/{re.search('kalshi|polymarket|manifold', target.lower())[0]}"

    def download(self, target, folder, **options):
        return pmbip.download(target, folder, self.base_url(target), **options)

    def paths(self, pattern=""):
        return [path for path, *_ in self.log if re.search(pattern, path)]

    def listed(self):
        return [game for game in self.games if game[0].opens <= self.now]

    def page(self, rows, key, cursor, limit):
        """Page in order of `key`, by a cursor that keeps its place as rows come and go."""
        rows = sorted(rows, key=key)
        epoch, place, n_pages = json.loads(cursor) if cursor else (self.cursor_epoch, None, 0)
        if epoch != self.cursor_epoch:
            raise Refusal(400, "invalid cursor")
        rows = [row for row in rows if place is None or key(row) > place]
        size = min(int(limit), self.page_size)
        size = self.rng.randint(0, size) if self.has_short_pages else size
        place = key(rows[:size][-1]) if rows[:size] else place
        return rows[:size], json.dumps([epoch, place, n_pages + 1]) if len(rows) > size else None

    def answer(self, path, query):
        for pattern, route in ROUTES.items():
            if match := re.fullmatch(pattern, path):
                return self.edit(path, route(self, *map(unquote, match.groups()), **query))
        raise Refusal(404, "not found")

    def handle_error(self, request, client_address):
        """Clients are killed in the middle of requests."""


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        mock, address = self.server, urlsplit(self.path)
        query, headers = dict(parse_qsl(address.query, keep_blank_values=True)), {}
        mock.headers_seen |= {name.lower() for name in self.headers}
        try:
            status, reply = 200, mock.answer(address.path, query)
        except Refusal as refusal:
            status, reply = refusal.args[0], {"error": {"code": "refused", "message": refusal.args[1]}}
        except TypeError as error:  # A route's signature is its list of parameters.
            status, reply = 400, {"msg": str(error)}
        mock.log.append((address.path, query, status, reply))
        body, fault = json.dumps(reply, indent=1).encode(), mock.fault(address.path, query) or ""
        if fault[:3].isdigit():
            status, body = int(fault[:3]), b'{"error": "a fault"}'
            headers = {"Retry-After": 90} if "wait" in fault else {"Location": f"{mock.url}/elsewhere"}
        self.close_connection = fault in ("hang up", "cut short", "stall")
        if fault == "stall":
            self.rfile.read()
        elif fault != "hang up":
            body = body[:-1] if fault == "bad JSON" else body
            self.send_response_only(status)
            for name, value in (
                headers | {"Content-Length": len(body), "Date": self.date_time_string(mock.now)}
            ).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body[:-1] if fault == "cut short" else body)


@contextmanager
def serving():
    with Mock() as mock:
        thread = threading.Thread(target=mock.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield mock
        finally:
            mock.shutdown()
            thread.join()
