"""A server that answers with $WORD, its weights' note, its process id and what it was sent.

A request of "slow" is answered in two parts, the second once the file $GATE exists.
"""

import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

WEIGHTS = os.environ.get("MUSTER_WEIGHTS_DIR")
NOTE = Path(WEIGHTS, "note").read_text() if WEIGHTS else "-"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.answer(200 if self.path == "/health" else 404, self.path.encode())

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        start = f"{os.environ.get('WORD')} {NOTE} {os.getpid()} ".encode()
        if body != b"slow":
            self.answer(500 if body == b"fail" else 200, start + body)
            return
        self.answer(200, start, more=len(body))
        while not Path(os.environ["GATE"]).exists():
            time.sleep(0.02)
        self.wfile.write(body)

    def answer(self, status, body, more=0):
        self.send_response_only(status)
        self.send_header("Content-Length", len(body) + more)
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer.request_queue_size = 128
server = ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler)
print("listening with", os.environ.get("WORD"), flush=True)
server.serve_forever()
