"""A model on loopback that answers every request with the fix for `project/src/Orders.java`."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWER = """```java
int width(String id) {
    String customer = customerOf(id);
    return customer == null ? 0 : customer.length();
}
```"""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        choice = {"message": {"content": ANSWER}, "text": ANSWER, "finish_reason": "stop"}
        # Each client reads its own provider's field.
        body = {
            "choices": [choice],
            "content": [{"type": "text", "text": ANSWER}],
            "message": {"content": ANSWER},
        }
        data = json.dumps(body).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: object) -> None:
        """A failing page shows its own output, which says more."""


def start() -> str:
    """Serves until the process ends, and returns the address."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
