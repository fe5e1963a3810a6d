import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        page = self.server.pages.get(self.path, b"HTTP/1.0 404 No\r\n\r\n")
        with contextlib.suppress(ConnectionError):
            if callable(page):
                page(self.wfile.write, self.server.closing)
            else:
                ok = b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % len(page)
                self.wfile.write(page if page.startswith(b"HTTP/") else ok + page)


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Starts loopback servers, with an empty cache. A page is a body, a raw answer, or a function that writes one."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("GKENAP_MIRROR", raising=False)
    with contextlib.ExitStack() as stack:

        def start(tls=None):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
            server.pages, server.requests, server.closing = {}, [], threading.Event()
            threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
            stack.callback(server.shutdown)
            stack.callback(server.closing.set)
            return server

        yield start


@pytest.fixture
def server(serve):
    return serve()
