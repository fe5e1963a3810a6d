"""Turns a manifest `source`, which is a file, a directory or a URL, into Kubernetes objects."""

import os
import re
import stat
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from gkenap.errors import Problem, Refused, refuse_if
from gkenap.sources import store
from gkenap.sources.download import Downloads
from gkenap.sources.files import decode, read_bytes
from gkenap.sources.kube_yaml import Document, parse_manifest
from gkenap.sources.template import render
from gkenap.sources.url import Url

_TEMPLATE = ".tftpl"
_SUFFIXES = (".yaml", ".yml", ".json", _TEMPLATE)
_SCHEME = re.compile(r"\s*([a-zA-Z][a-zA-Z0-9+.-]*)://")
OnEmpty = Callable[[str], None]


def load_source(
    source: str,
    *,
    base: Path,
    template_vars: Mapping[str, Any],
    sha256: str | None,
    downloads: Downloads,
    where: str,
    on_empty: OnEmpty = lambda _: None,
) -> list[Document]:
    """The source's objects in order. Relative paths start at `base`, and origins are shown relative to it.

    `on_empty` is given each file that has no object, unless it is a template that chose to render none.
    """
    if scheme := _SCHEME.match(source):
        if scheme[1].lower() not in ("http", "https"):
            raise Refused(Problem(where, f"{scheme[1]}:// sources are not supported", "use a path or an https URL"))
        url = Url(source, where)
        data = downloads.fetch(source, sha256=sha256, where=where)
        return _parse(data, str(url), template_vars, _is_template(url.path) or bool(template_vars), on_empty)
    if not source.strip() or "\0" in source:
        raise Refused(Problem(where, f"{source!r} is not a path", "name a file, a directory or a URL"))
    path = base / source
    shown = os.path.relpath(path, base)
    try:
        if stat.S_ISDIR(path.stat().st_mode):
            if sha256 is not None:
                raise Refused(Problem(where, f"sha256 pins one file, and {shown} is a directory", "remove sha256"))
            return _load_directory(path, base, template_vars, where, on_empty)
    except (FileNotFoundError, NotADirectoryError):
        raise Refused(Problem(where, f"there is no file or directory {shown}", _how_to_find(path, base))) from None
    except OSError as error:
        raise Refused(Problem(where, f"{shown} cannot be read: {error.strerror}")) from None
    data = _read(path, shown)
    if sha256 is not None:
        store.check_pin(data, store.parse_pin(sha256, where), shown, where)
    return _parse(data, shown, template_vars, _is_template(path.name) or bool(template_vars), on_empty)


def _load_directory(
    folder: Path, base: Path, variables: Mapping[str, Any], where: str, on_empty: OnEmpty
) -> list[Document]:
    names = sorted(path.name for path in folder.iterdir())
    files = [folder / name for name in names if is_manifest(name) and not (folder / name).is_dir()]
    if not files:
        raise Refused(_no_manifests(folder, base, where))
    documents: list[Document] = []
    problems: list[Problem] = []
    for path in files:
        shown = os.path.relpath(path, base)
        try:
            documents += _parse(_read(path, shown), shown, variables, _is_template(path.name), on_empty)
        except Refused as error:
            problems += error.problems
    refuse_if(problems)
    return documents


def _read(path: Path, shown: str) -> bytes:
    # Opening a pipe would wait for ever.
    if path.is_fifo():
        raise Refused(Problem(shown, "is a pipe, not a file"))
    return read_bytes(path, shown)


def _parse(
    data: bytes, origin: str, variables: Mapping[str, Any], is_template: bool, on_empty: OnEmpty
) -> list[Document]:
    text = decode(data, origin)
    rendered = render(text, variables, origin) if is_template else text
    # Say so when line numbers are no longer those of the file.
    moved = rendered.count("\n") != text.count("\n")
    documents = parse_manifest(rendered, f"{origin} (rendered)" if moved else origin)
    if not documents and rendered == text:
        on_empty(origin)
    return documents


def _is_template(name: str) -> bool:
    return name.lower().endswith(_TEMPLATE)


def is_manifest(name: str) -> bool:
    """Whether a file of this name is read when its directory is a source."""
    return name.lower().endswith(_SUFFIXES) and not name.startswith(".")


def _no_manifests(folder: Path, base: Path, where: str) -> Problem:
    shown = os.path.relpath(folder, base)
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if any(map(is_manifest, names)):
            rule = f"the directory {shown} has manifests only in subfolders, which are not read"
            return Problem(where, rule, f"give each subfolder its own entry, such as {os.path.relpath(parent, base)}")
    return Problem(where, f"the directory {shown} has no manifests", f"add files that end in {', '.join(_SUFFIXES)}")


def _how_to_find(path: Path, base: Path) -> str:
    try:
        near = get_close_matches(path.name, [sibling.name for sibling in path.parent.iterdir()], n=1, cutoff=0.8)
    except OSError:
        near = []
    if near and near[0] != path.name:
        return f"did you mean {os.path.relpath(path.with_name(near[0]), base)}?"
    return f"check the path; a relative one starts at {base.absolute()}"
