"""Runs a command in an empty network namespace, where all that it can reach is one server of ours."""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
from collections.abc import Mapping, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

ADDRESS = ("127.0.0.1", 8080)
"""Where the command finds the server. Each namespace is new, so the port is always free."""

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def run(
    command: Sequence[str], folder: Path, env: Mapping[str, str], handler: type[BaseHTTPRequestHandler]
) -> subprocess.CompletedProcess[str]:
    """The handler runs in this process, on a socket that is opened in the namespace and handed out of it."""
    ours, theirs = socket.socketpair()
    inside = [sys.executable, "-I", __file__, str(theirs.fileno()), *command]
    launch = [shutil.which("unshare") or "unshare", "--map-root-user", "--net"]
    pipe = subprocess.PIPE
    with theirs:
        process = subprocess.Popen(
            [*launch, *inside], cwd=folder, env=env, pass_fds=[theirs.fileno()], stdout=pipe, stderr=pipe, text=True
        )
    with process, ours, ThreadingHTTPServer(ADDRESS, handler, bind_and_activate=False) as server:
        if not (handed := socket.recv_fds(ours, 1, 1)[1]):
            raise OSError(f"No network namespace: that needs root or user namespaces.\n{process.communicate()[1]}")
        server.socket.close()
        server.socket = socket.socket(fileno=handed[0])
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            stdout, stderr = process.communicate(timeout=300)
        finally:
            process.kill()
            server.shutdown()
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def _enter(channel: int, command: list[str]) -> None:
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    with socket.create_server(ADDRESS, backlog=128) as listener, socket.socket(fileno=channel) as parent:
        socket.send_fds(parent, [b"."], [listener.fileno()])
    os.execv(command[0], command)


if __name__ == "__main__":
    _enter(int(sys.argv[1]), sys.argv[2:])
