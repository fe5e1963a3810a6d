"""Sessions of requests that use the system's certificates and proxies, and nothing else of the user's."""

import http.client
import io
import time
from typing import Any

import requests
from requests.adapters import HTTPAdapter


class SystemAdapter(HTTPAdapter):
    """Connects through the proxy that the environment names, and trusts what the system and SSL_CERT_FILE trust."""

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        # Looked up for each request, since a redirect may lead to a host that no_proxy treats differently.
        proxies = requests.utils.get_environ_proxies(request.url or "")
        options["proxies"] = {scheme: proxies[scheme] for scheme in ("http", "https") if scheme in proxies}
        return super().send(request, *args, **options)

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """Name no bundle, where requests would name certifi's. urllib3 then verifies against the system's store."""


class DeadlinePassed(Exception):
    """A server was still sending when its time ran out."""


class DeadlineAdapter(SystemAdapter):
    """Gives all its requests together a number of seconds. The timeout of requests starts anew with every byte."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._deadline = time.monotonic() + seconds

    def get_connection_with_tls_context(self, *args: Any, **options: Any) -> Any:
        deadline = self._deadline

        # The clock is checked below the HTTP parser, so that headers that drip are stopped as well as a body.
        class Response(http.client.HTTPResponse):
            def __init__(self, *args: Any, **options: Any) -> None:
                super().__init__(*args, **options)
                self.fp = io.BufferedReader(_TimedReader(self.fp.detach(), deadline))

        pool: Any = super().get_connection_with_tls_context(*args, **options)
        pool.ConnectionCls = type("Connection", (type(pool).ConnectionCls,), {"response_class": Response})
        return pool


class _TimedReader(io.RawIOBase):
    def __init__(self, stream: io.RawIOBase, deadline: float) -> None:
        self._stream, self._deadline = stream, deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if time.monotonic() > self._deadline:
            raise DeadlinePassed
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()


def open_session(adapter: SystemAdapter) -> requests.Session:
    """A session that sends everything through the adapter."""
    session = requests.Session()
    # Otherwise requests would send a login from ~/.netrc, and let REQUESTS_CA_BUNDLE overrule SSL_CERT_FILE.
    session.trust_env = False
    session.headers["User-Agent"] = "gkenap"
    session.mount("http://", adapter)
    session.mount("https://", adapter)
    return session
