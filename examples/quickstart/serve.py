"""Serves the trained model over HTTP: POST {"prompt": "The keeper"}, and the text is streamed back.

All it knows of Muster is two variables: the port, and the folder that has the weights.
"""

from __future__ import annotations

import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from gpt import GPT

MODEL = GPT.load(Path(os.environ.get("MUSTER_WEIGHTS_DIR", "trained")) / "model.pt")
LENGTH = 200


def read_prompt(body: bytes) -> str:
    request = json.loads(body)
    prompt = request.get("prompt") if isinstance(request, dict) else None
    if not isinstance(prompt, str) or not prompt:
        raise ValueError('send {"prompt": "some text"}')
    if unknown := set(prompt) - set(MODEL.vocabulary):
        raise ValueError(f"the model has never seen {''.join(sorted(unknown))!r}")
    return prompt


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.begin(200 if self.path == "/health" else 404)

    def do_POST(self) -> None:
        try:
            text = read_prompt(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        except ValueError as error:
            self.begin(400)
            self.wfile.write(f"{error}\n".encode())
            return
        self.begin(200)
        self.wfile.write(text.encode())
        for _ in range(LENGTH):
            text = MODEL.sample(text, length=1)
            self.wfile.write(text[-1].encode())

    def begin(self, status: int) -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "8000"))), Handler)
    print(f"serving on port {server.server_port}", flush=True)
    server.serve_forever()
