"""Reads a file of bounded size, turns bytes into text, and words the refusals that all readers share."""

from pathlib import Path

from gkenap.errors import Problem, Refused
from gkenap.sources import limits


def too_large(origin: str) -> Refused:
    """The refusal of a file over the size limit."""
    return Refused(Problem(origin, f"is larger than {limits.MAX_FILE_BYTES // limits.MIB} MiB", "split it up"))


def too_deep(where: str) -> Refused:
    """The refusal of a document over the nesting limit."""
    return Refused(Problem(where, f"is nested more than {limits.MAX_DEPTH} levels deep"))


def too_many_values(where: str) -> Refused:
    """The refusal of a file over the limit on keys and values."""
    return Refused(Problem(where, f"has more than {limits.MAX_VALUES:,} keys and values", "split the file up"))


def not_finite(where: str) -> Refused:
    """The refusal of a number that JSON cannot hold."""
    return Refused(Problem(where, "JSON has no infinity and no NaN", "quote the value if it is text"))


def read_bytes(path: Path, origin: str) -> bytes:
    """The file's content, refused if it is over the size limit. Messages call the file `origin`."""
    try:
        with path.open("rb") as file:
            # A pipe or a device has no size to ask for, so read one byte too many instead.
            data = file.read(limits.MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise Refused(Problem(origin, "there is no such file", "check the path")) from None
    except OSError as error:
        raise Refused(Problem(origin, f"cannot be read: {error.strerror}")) from None
    if len(data) > limits.MAX_FILE_BYTES:
        raise too_large(origin)
    return data


def decode(data: bytes, origin: str) -> str:
    """The text of UTF-8 bytes, without a byte order mark."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refused(Problem(f"{origin}:{line}", "is not UTF-8 text", "save the file as UTF-8")) from None
