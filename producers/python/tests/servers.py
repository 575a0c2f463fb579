"""The processes and loopback servers that tests start."""

import contextlib
import gzip
import json
import socket
import subprocess
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from chainwatch import Client


def eventually(what, condition, patience=30):
    give_up = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < give_up, f"still waiting for {what}"
        time.sleep(0.1)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def serve(answer, port=0):
    """Serves answer(request, body), which returns a status, headers and a body. Yields the URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, reply = answer(self, gzip.decompress(body) if self.headers["Content-Encoding"] else body)
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(reply)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply)

        do_GET = do_POST

        def log_message(self, *args):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def running(command, health, log, **options):
    """Runs a server until the block ends."""

    def healthy():
        assert process.poll() is None, log.read_text()
        with contextlib.suppress(OSError), urllib.request.urlopen(health):
            return True

    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out, **options) as process:
        try:
            eventually(command[0], healthy, 180)
            yield
        finally:
            process.terminate()


class System:
    """A real `chainwatch up`."""

    def __init__(self, program, data, url):
        self.program, self.data, self.url = program, data, url
        self.token = self.run("token", "create", "--role=emit").strip()

    def run(self, *args):
        return subprocess.run([self.program, *args, f"--data={self.data}"], check=True, stdout=subprocess.PIPE, text=True).stdout

    def client(self, **settings):
        return Client(self.url, self.token, **{"enforce": True, "deadline": 20, **settings})

    def query(self, sql):
        return [json.loads(line) for line in self.run("query", "--json", sql).splitlines()]

    def stored(self, mark, count=1, kind="reply"):
        """Returns the events and delivered alerts of the sessions that hold mark, once they have count events of a kind."""
        sessions = f"session IN (SELECT session FROM events WHERE position(concat(session, text, args), '{mark}') > 0)"

        def events():
            rows = self.query(f"SELECT * FROM events WHERE {sessions} ORDER BY log_offset")
            return sum(row["kind"] == kind for row in rows) >= count and rows

        def judged():
            [found] = self.query(
                f"SELECT toUInt32(count()) AS events, toUInt32(sum(alerts)) AS raised, "
                "(SELECT groupArray(map('rule', toString(rule), "
                f"'severity', toString(severity))) FROM alerts WHERE {sessions}) AS stored FROM findings WHERE {sessions}"
            )
            return found["events"] >= len(rows) and len(found["stored"]) >= found["raised"] and found

        rows = eventually(f"{count} of {kind}", events)
        return rows, [alert for alert in eventually("the findings", judged)["stored"] if alert["severity"] != "info"]
