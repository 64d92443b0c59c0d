"""A loopback HTTP server that notes what it is asked, and answers as a test tells it to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class MockServer:
    def __init__(mock):
        mock.requests, mock.headers = [], {}
        # From the path and the JSON body to a status and a body.
        mock.answer = lambda path, body: (200, {})

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
                mock.requests.append((self.path, self.headers, body))
                status, reply = mock.answer(self.path, body)
                self.send_response(status)
                for name, value in {"Location": f"{mock.url}/elsewhere", **mock.headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

            do_GET = do_CONNECT = do_POST

            def log_message(self, *arguments):
                pass

        mock.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        mock.port = mock.server.server_port
        mock.url = f"http://127.0.0.1:{mock.port}"
        threading.Thread(target=mock.server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()
