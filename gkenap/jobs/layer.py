"""Packs a folder of code into one image layer whose bytes depend only on the files' names, content and exec bits."""

import os
import stat
import tarfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from gkenap.errors import Failed, Problem, Refused
from gkenap.jobs.dockerignore import DockerIgnore
from gkenap.sources import limits
from gkenap.sources.files import decode, read_bytes

WORKDIR = "/workspace"
_FLAG = "--build-context"


@dataclass(frozen=True)
class Layer:
    """A packed build context."""

    path: Path
    """An uncompressed tar file."""
    files: int
    """Files and symbolic links."""
    size: int
    """The bytes in those files."""
    left_out: tuple[str, ...]
    """What is never shipped, whatever `.dockerignore` says: `.git`, `.env`, `.env.*`, sockets, pipes and devices."""


def pack(context: Path, destination: Path) -> Layer:
    """Write the layer to the file `destination`."""
    try:
        if not context.is_dir():
            raise Refused(Problem(_FLAG, f"{context} is not a folder", "name the folder that holds your code"))
        entries, left_out = _select(context, destination)
    except OSError as error:
        fix = "make it readable, or add it to .dockerignore"
        raise Refused(Problem(_FLAG, f"{error.filename} cannot be read: {error.strerror}", fix)) from None
    files = sum(not stat.S_ISDIR(status.st_mode) for status in entries.values())
    if not files:
        raise Refused(Problem(_FLAG, f"{context} has no files to ship", "check the folder and its .dockerignore"))
    size = _checked_size(entries)
    try:
        with tarfile.open(destination, "w", format=tarfile.PAX_FORMAT, encoding="utf-8") as tar:
            for name in sorted(entries, key=lambda name: name.split("/")):
                _add(tar, context, name, entries[name])
    except OSError as error:
        raise Failed(f"cannot pack {context}: {error}") from None
    return Layer(destination, files, size, tuple(sorted(left_out)))


def _select(context: Path, destination: Path) -> tuple[dict[str, os.stat_result], list[str]]:
    rules = context / ".dockerignore"
    ignore = DockerIgnore(decode(read_bytes(rules, str(rules)), str(rules)) if rules.is_file() else "", str(rules))
    own_name = os.path.relpath(destination.resolve(), context.resolve())
    entries = {"": context.stat()}
    left_out = []
    folders = [""]
    while folders:
        folder = folders.pop()
        with os.scandir(context / folder) as listing:
            children = list(listing)
        for child in children:
            name = f"{folder}/{child.name}" if folder else child.name
            is_folder = child.is_dir(follow_symlinks=False)
            if child.name in (".git", ".env") or child.name.startswith(".env."):
                left_out.append(name)
            elif name == own_name or ignore.ignores(name):
                if is_folder and ignore.may_keep_below(name) and os.access(child.path, os.R_OK | os.X_OK):
                    folders.append(name)
            elif is_folder or child.is_symlink() or child.is_file():
                if is_folder:
                    folders.append(name)
                # A file that `!` rescued from an ignored folder brings its parents along.
                while name not in entries:
                    entries[name] = (context / name).lstat()
                    name = name.rpartition("/")[0]
            else:
                left_out.append(name)
        if len(entries) > limits.MAX_CONTEXT_ENTRIES:
            rule = f"{context} has more than {limits.MAX_CONTEXT_ENTRIES:,} files and folders"
            raise Refused(Problem(_FLAG, rule, "add data and virtual environments to .dockerignore"))
    return entries, left_out


def _checked_size(entries: dict[str, os.stat_result]) -> int:
    sizes: Counter[str] = Counter()
    for name, status in entries.items():
        if stat.S_ISREG(status.st_mode):
            sizes[name.partition("/")[0]] += status.st_size
    if sizes.total() > limits.MAX_CONTEXT_BYTES:
        largest = ", ".join(f"{name} ({size // limits.MIB:,} MiB)" for name, size in sizes.most_common(3))
        rule = f"the files come to more than {limits.MAX_CONTEXT_BYTES // limits.MIB:,} MiB; the largest are {largest}"
        raise Refused(Problem(_FLAG, rule, "add data and checkpoints to .dockerignore, and read them from a bucket"))
    return sizes.total()


def _add(tar: tarfile.TarFile, context: Path, name: str, status: os.stat_result) -> None:
    # A new TarInfo belongs to root and dates from 1970.
    info = tarfile.TarInfo(f"{WORKDIR}/{name}".strip("/"))
    if stat.S_ISDIR(status.st_mode):
        info.type, info.mode = tarfile.DIRTYPE, 0o755
        tar.addfile(info)
    elif stat.S_ISLNK(status.st_mode):
        target = os.readlink(context / name)  # noqa: PTH115 (a Path would tidy the target's text)
        info.type, info.mode, info.linkname = tarfile.SYMTYPE, 0o777, target
        tar.addfile(info)
    else:
        info.size, info.mode = status.st_size, 0o755 if status.st_mode & 0o111 else 0o644
        with (context / name).open("rb") as file:
            tar.addfile(info, file)
