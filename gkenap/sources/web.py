"""One bounded HTTP GET, and ways to name a URL without its secrets."""

import base64
import hashlib
import http.client
import queue
import threading
import time
import urllib.error
import urllib.request
from string import punctuation
from typing import Any
from urllib.parse import SplitResult, quote, unquote, urlsplit

from gkenap.errors import Failed, Problem, Refused
from gkenap.sources import limits

_STATUS_FIXES = {
    401: "check the credentials in the URL",
    403: "check the credentials in the URL, and that they have not expired",
    404: "check the URL and any version in it",
}


class Url:
    """An http(s) URL. Its `str` is safe to show: it has no credentials and no query."""

    def __init__(self, url: str, where: str) -> None:
        try:
            self._parts = urlsplit(url.strip())
            # A `/`, `?` or `#` in a password ends the host early, and the start of the password is taken for a port.
            valid = self._parts.scheme in ("http", "https") and self._parts.hostname and self._parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            fix = "write https://HOST/PATH, and percent-encode special characters in a password"
            raise Refused(Problem(where, "is not a valid http(s) URL", fix))
        self.path = self._parts.path
        self._bare = SplitResult(self._parts.scheme, self._parts.netloc.rpartition("@")[2], self.path, "", "").geturl()

    def __str__(self) -> str:
        return self._bare + ("?..." if self._parts.query else "")

    @property
    def key(self) -> str:
        """A name that is safe to commit. The query may choose the content, so its hash is part of the name."""
        query = self._parts.query
        return self._bare + (f"?sha256-{hashlib.sha256(query.encode()).hexdigest()[:16]}" if query else "")

    def request(self) -> urllib.request.Request:
        parts = self._parts
        target = quote(self._bare + (f"?{parts.query}" if parts.query else ""), safe=punctuation)
        request = urllib.request.Request(target, headers={"User-Agent": "gkenap"})
        if parts.username or parts.password:
            login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
            request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(login.encode()).decode())
        return request


class _Unacceptable(Exception):
    """An answer that trying again would not change. Its arguments are the reason and a fix."""


class _Redirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(
        self, req: urllib.request.Request, fp: Any, code: int, msg: str, headers: Any, newurl: str
    ) -> urllib.request.Request | None:
        fp.close()  # Otherwise urllib reads the redirect's body, however long it is.
        old, new = urlsplit(req.full_url), urlsplit(newurl)
        if new.scheme not in ("https", old.scheme):
            raise _Unacceptable(f"it redirects from {old.scheme} to {new.scheme}", "use a URL that stays on https")
        request = super().redirect_request(req, fp, code, msg, headers, newurl)
        if request and old[:2] == new[:2] and (login := req.get_header("Authorization")):
            request.add_unredirected_header("Authorization", login)
        return request


def get(url: Url, where: str) -> bytes:
    """The body of a complete 200 answer. Raises Refused if the URL is at fault, and Failed if a retry may work."""
    # Socket timeouts restart with every byte and do not cover DNS, so only another thread can enforce a total time.
    outcome: queue.SimpleQueue[bytes | Exception] = queue.SimpleQueue()

    def work() -> None:
        try:
            outcome.put(_read(url))
        except Exception as error:
            outcome.put(error)

    threading.Thread(target=work, daemon=True).start()
    try:
        result = outcome.get(timeout=limits.MAX_DOWNLOAD_SECONDS)
    except queue.Empty:
        result = _too_slow()
    if isinstance(result, bytes):
        return result
    if isinstance(result, _Unacceptable):
        raise Refused(Problem(where, f"cannot download {url}: {result.args[0]}", result.args[1]))
    raise Failed(str(Problem(where, f"cannot download {url}: {_reason(result)}", "check the network and try again")))


def _read(url: Url) -> bytes:
    deadline = time.monotonic() + limits.MAX_DOWNLOAD_SECONDS
    try:
        response = urllib.request.build_opener(_Redirects).open(url.request(), timeout=limits.MAX_SILENCE_SECONDS)
    except urllib.error.HTTPError as error:
        error.close()
        raise _bad_status(error.code) from None
    with response:
        if response.status != 200:
            raise _bad_status(response.status)
        body = bytearray()
        # `length` is the announced number of bytes still to come, if there is one.
        while len(body) + (response.length or 0) <= limits.MAX_FILE_BYTES:
            if time.monotonic() > deadline:
                raise _too_slow()
            if not (chunk := response.read1(65536)):
                if response.length:
                    raise http.client.IncompleteRead(b"")
                return bytes(body)
            body += chunk
    raise _Unacceptable(f"it is larger than {limits.MAX_FILE_BYTES // limits.MIB} MiB", "check that it is a manifest")


def _too_slow() -> _Unacceptable:
    rule = f"it takes more than {limits.MAX_DOWNLOAD_SECONDS:g} seconds"
    return _Unacceptable(rule, "try again, or download it yourself and use the file")


def _bad_status(status: int) -> Exception:
    answer = f"the server answered {status} {http.client.responses.get(status, '')}".rstrip()
    if status >= 500 or status in (408, 429):
        return ConnectionError(answer)
    return _Unacceptable(answer, _STATUS_FIXES.get(status, "check the URL"))


def _reason(error: BaseException) -> str:
    if isinstance(error, urllib.error.URLError) and isinstance(error.reason, BaseException):
        error = error.reason
    if isinstance(error, TimeoutError):
        return f"the server sent nothing for {limits.MAX_SILENCE_SECONDS:g} seconds"
    if isinstance(error, http.client.IncompleteRead):
        return "the connection closed before the end of the file"
    if isinstance(error, OSError):
        return error.strerror or str(error)
    # The text of other errors can repeat the URL with its query.
    return f"the answer is not valid HTTP ({type(error).__name__})"
