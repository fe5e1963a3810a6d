"""A URL, and ways to name it without its secrets."""

import hashlib
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

from gkenap.errors import Problem, Refused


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

    @property
    def target(self) -> str:
        """The URL to ask for: with its query, which may be a secret, and without its credentials."""
        return self._bare + (f"?{self._parts.query}" if self._parts.query else "")

    @property
    def login(self) -> tuple[bytes, bytes] | None:
        """The user and the password, if the URL has either."""
        user, password = self._parts.username or "", self._parts.password or ""
        return (unquote_to_bytes(user), unquote_to_bytes(password)) if user or password else None
