"""Containers' output, served as a kubelet serves it."""

import threading
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import IO


class Log:
    """The output of one run of one container."""

    def __init__(self) -> None:
        self._lines: list[tuple[datetime, bytes]] = []
        self._open = True
        self._grown = threading.Condition()

    def write(self, line: bytes) -> None:
        with self._grown:
            self._lines.append((datetime.now(UTC), line))
            self._grown.notify_all()

    def close(self) -> None:
        with self._grown:
            self._open = False
            self._grown.notify_all()

    def await_end(self) -> None:
        """Waits for the last line, but not for a daemon that has left its process group and holds the pipe open."""
        with self._grown:
            self._grown.wait_for(lambda: not self._open, timeout=5)

    def record(self, output: IO[bytes]) -> None:
        with output:
            for line in output:
                self.write(line)
        self.close()

    def read(self, options: dict[str, str]) -> Iterator[bytes]:
        """Takes the query parameters of a Pod's log subresource."""
        since = datetime.min.replace(tzinfo=UTC)
        if "sinceTime" in options:
            since = datetime.fromisoformat(options["sinceTime"])
        elif "sinceSeconds" in options:
            since = datetime.now(UTC) - timedelta(seconds=int(options["sinceSeconds"]))
        position = max(0, len(self._lines) - int(options.get("tailLines", len(self._lines))))
        budget = int(options.get("limitBytes", 2**62))
        stamped, more = options.get("timestamps") == "true", True
        while more and budget:
            with self._grown:
                more = self._open and options.get("follow") == "true"
                if more and position == len(self._lines):
                    self._grown.wait()
                batch, position = self._lines[position:], len(self._lines)
            chunk = b"".join(
                (f"{time:%Y-%m-%dT%H:%M:%S.%f}000Z ".encode() if stamped else b"") + line
                for time, line in batch
                if time >= since
            )[:budget]
            budget -= len(chunk)
            yield chunk
