"""The files of a new project, and writing them all or not at all."""

import os
import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from gkenap.config.schema import SCHEMA_FILE, schema_text
from gkenap.errors import Problem, Refused, refuse_if
from gkenap.sources.kube_yaml import dump_manifests

PULUMI_YAML: str = """\
name: gkenap
description: A GKE cluster with node auto-provisioning, Kueue and JobSet
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: .venv
"""

MAIN_PY = '''\
"""The Pulumi program. All its settings are in Pulumi.<stack>.yaml."""

from gkenap.components.program import run

run()
'''


def stack_file(stack: str) -> str:
    """The name of a stack's file, refused if the stack's name is not a valid one."""
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?", stack):
        rule = f"{stack!r} must be up to 63 letters and digits, with hyphens, dots or underscores between them"
        raise Refused(Problem("--stack", rule, "use a name such as dev or prod"))
    return f"Pulumi.{stack}.yaml"


def project_files(stack: str, keys: Mapping[str, Any], requirement: str) -> dict[str, bytes]:
    """Each file's content, by its path in the project. `keys` is the stack file's `config:` mapping."""
    texts = {
        "Pulumi.yaml": PULUMI_YAML,
        stack_file(stack): f"# yaml-language-server: $schema={SCHEMA_FILE}\n"
        + dump_manifests([{"config": dict(keys)}]),
        SCHEMA_FILE: schema_text(),
        "__main__.py": MAIN_PY,
        "requirements.txt": requirement + "\n",
        ".gitignore": ".venv/\n__pycache__/\n",
    }
    return {name: text.encode() for name, text in texts.items()}


def write_project(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write all the files or none, and overwrite nothing."""
    refuse_if(
        Problem(str(folder / name), "already exists", "choose another folder, or move it away")
        for name in files
        if os.path.lexists(folder / name)
    )
    try:
        with ExitStack() as undo:
            for name, content in files.items():
                path = folder / name
                for parent in reversed(path.parents):
                    if not parent.is_dir():
                        parent.mkdir()
                        undo.callback(parent.rmdir)
                with path.open("xb") as file:
                    undo.callback(path.unlink)
                    file.write(content)
            undo.pop_all()
    except OSError as error:
        rule = "is not a folder" if isinstance(error, FileExistsError) else f"cannot be written: {error.strerror}"
        raise Refused(Problem(str(error.filename or folder), rule, "choose another folder")) from None
