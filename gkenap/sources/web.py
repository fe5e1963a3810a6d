"""One HTTP GET, bounded in size and time. Its messages never show a secret of the URL."""

import http.client
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from requests.auth import HTTPBasicAuth

from gkenap.errors import Failed, Problem, Refused
from gkenap.sources import limits
from gkenap.sources.transport import DeadlineAdapter, DeadlinePassed, open_session
from gkenap.sources.url import Url

_STATUS_FIXES = {
    401: "check the credentials in the URL",
    403: "check the credentials in the URL, and that they have not expired",
    404: "check the URL and any version in it",
}


class _Unacceptable(Exception):
    """An answer that trying again would not change. Its arguments are the reason and a fix."""


def get(url: Url, where: str) -> bytes:
    """The body of a complete 200 answer. Raises Refused if the URL is at fault, and Failed if a retry may work."""
    try:
        return _read(url)
    except _Unacceptable as error:
        reason, fix = error.args
    except requests.TooManyRedirects:
        reason, fix = "it redirects without end", "check the URL"
    except DeadlinePassed:
        reason = f"it takes more than {limits.MAX_DOWNLOAD_SECONDS:g} seconds"
        fix = "try again, or download it yourself and use the file"
    except (OSError, ValueError) as error:  # A malformed address in a redirect is a ValueError.
        problem = Problem(where, f"cannot download {url}: {_reason(error)}", "check the network and try again")
        raise Failed(str(problem)) from None
    raise Refused(Problem(where, f"cannot download {url}: {reason}", fix))


def _read(url: Url) -> bytes:
    with (
        open_session(DeadlineAdapter(limits.MAX_DOWNLOAD_SECONDS)) as session,
        session.get(
            url.target,
            auth=HTTPBasicAuth(*url.login) if url.login else None,
            headers={"Accept-Encoding": "identity"},
            hooks={"response": _check_redirect},
            timeout=limits.MAX_SILENCE_SECONDS,
            stream=True,
        ) as response,
    ):
        if response.status_code != 200:
            raise _bad_status(response.status_code)
        _check_size(response.raw.length_remaining or 0)
        body = bytearray()
        for chunk in response.iter_content(65536):
            body += chunk
            _check_size(len(body))
        return bytes(body)


def _check_redirect(response: requests.Response, **_: Any) -> None:
    if not response.is_redirect:
        return
    response.close()  # Otherwise requests reads the redirect's body, however long it is.
    old, new = urlsplit(response.url).scheme, urlsplit(urljoin(response.url, response.headers["Location"])).scheme
    if new not in ("https", old):
        raise _Unacceptable(f"it redirects from {old} to {new}", "use a URL that stays on https")


def _check_size(size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        reason = f"it is larger than {limits.MAX_FILE_BYTES // limits.MIB} MiB"
        raise _Unacceptable(reason, "check that it is a manifest")


def _bad_status(status: int) -> Exception:
    answer = f"the server answered {status} {http.client.responses.get(status, '')}".rstrip()
    if status >= 500 or status in (408, 429):
        return ConnectionError(answer)
    return _Unacceptable(answer, _STATUS_FIXES.get(status, "check the URL"))


def _reason(error: BaseException) -> str:
    """Why a download failed, in the system's words. Those of requests and urllib3 repeat the URL with its query."""
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection closed before the end of the file"
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, TimeoutError):
            return f"the server sent nothing for {limits.MAX_SILENCE_SECONDS:g} seconds"
        if isinstance(cause, OSError) and not isinstance(cause, requests.RequestException):
            return cause.strerror or str(cause)
        cause = cause.__cause__ or cause.__context__
    return f"the answer is not valid HTTP ({type(error).__name__})"
