"""Reads a file of bounded size, and turns bytes into text."""

from pathlib import Path

from gkenap.errors import Problem, Refused
from gkenap.sources import limits


def too_large(origin: str) -> Refused:
    return Refused(Problem(origin, f"is larger than {limits.MAX_FILE_BYTES // limits.MIB} MiB", "split it up"))


def read_bytes(path: Path, origin: str) -> bytes:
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
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refused(Problem(f"{origin}:{line}", "is not UTF-8 text", "save the file as UTF-8")) from None
