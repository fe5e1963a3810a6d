"""Where the job helper's calls to Google's REST APIs end, so that they never leave the machine."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sandbox.processes import in_background


class GoogleApi(ThreadingHTTPServer):
    """Answers as Google does to a user who may read neither the cluster's description nor its logs."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Denial)
        url = f"http://127.0.0.1:{self.server_address[1]}/"
        self.env = {f"CLOUDSDK_API_ENDPOINT_OVERRIDES_{service}": url for service in ("CONTAINER", "LOGGING")}
        in_background(self.serve_forever)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Denial(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        error = {"code": 403, "status": "PERMISSION_DENIED", "message": "The caller does not have permission"}
        body = json.dumps({"error": error}).encode()
        self.send_response(403)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass
