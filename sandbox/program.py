"""Project folders in which the real Pulumi engine runs gkenap's `__main__.py`, against a sandbox."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import yaml
from pulumi import automation as auto
from pulumi.runtime.settings import SETTINGS

from sandbox import tools

ROOT = Path(__file__).resolve().parents[1]
_VENV = Path(sys.prefix)


class Project:
    """A user's checkout with one stack selected, in which `pulumi` is typed.

    Projects with the same `env` and `stack` share that stack's state.
    """

    def __init__(
        self,
        folder: Path,
        env: Mapping[str, str],
        stack: str,
        config: Path | Mapping[str, Any],
        *,
        source: Path = ROOT,
        venv: Path = _VENV,
    ) -> None:
        """`env` is `Sandbox.env`. `config` is a stack file to copy, or what `configure` takes. See also `use`."""
        self.folder, self.stack, self._env = folder, stack, dict(env)
        self.stack_file = folder / f"Pulumi.{stack}.yaml"
        self.use(source=source, venv=venv)
        if isinstance(config, Path):
            self.stack_file.write_bytes(config.read_bytes())
        else:
            self.configure(config)
        self.pulumi("stack", "select", "--create", stack)

    def use(self, *, source: Path = ROOT, venv: Path = _VENV) -> None:
        """Runs the gkenap of that source tree from now on, with that virtual environment's Python and packages."""
        self._source, self._venv = source, venv
        _lay_out(self.folder, source, venv)

    def configure(self, config: Mapping[str, Any]) -> None:
        """Replaces the stack's config, and keeps the passphrase's salt. Keys may be written as `Environment`'s are."""
        saved = yaml.safe_load(self.stack_file.read_bytes()) if self.stack_file.exists() else {}
        keys = {_pulumi_key(key): value for key, value in config.items()}
        self.stack_file.write_text(yaml.safe_dump(saved | {"config": keys}, sort_keys=False))

    def clone(self, folder: Path) -> Self:
        """A second checkout of the same stack, with a copy of every file as it is now."""
        shutil.copytree(self.folder, folder, symlinks=True)
        return type(self)(folder, self._env, self.stack, self.stack_file, source=self._source, venv=self._venv)

    @property
    def env(self) -> dict[str, str]:
        """The whole environment of a shell in this folder."""
        env = os.environ | self._env | {"PYTHONPATH": str(self._source)}
        if tools.has_real_language_host(env["PATH"]):
            # Pulumi would prefer a stand-in on PATH to the real host beside it.
            env["PULUMI_IGNORE_AMBIENT_PLUGINS"] = "true"
        return env

    def start(
        self, *args: str, env: Mapping[str, str] | None = None, stderr: int = subprocess.PIPE
    ) -> "subprocess.Popen[str]":
        """Types `pulumi ARGS` and does not wait, so that the caller can interrupt it. `env` is added."""
        return subprocess.Popen(
            ["pulumi", *args],
            cwd=self.folder,
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        )

    def pulumi(
        self, *args: str, env: Mapping[str, str] | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Types `pulumi ARGS` and waits. There is no terminal, so `up` and `destroy` need `--yes`."""
        with self.start(*args, env=env) as process:
            try:
                stdout, stderr = process.communicate()
            finally:
                process.kill()
        if check and process.returncode:
            error = subprocess.CalledProcessError(process.returncode, process.args, stdout, stderr)
            error.add_note(stdout + stderr)
            raise error
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def outputs(self) -> dict[str, Any]:
        found: dict[str, Any] = json.loads(self.pulumi("stack", "output", "--json", "--show-secrets").stdout)
        return found


def project_stack(folder: Path, stack_file: Path, name: str) -> auto.Stack:
    """An Automation API stack whose program runs in this process. `Sandbox.env` must be in os.environ."""
    _lay_out(folder, ROOT, _VENV)
    shutil.copy(stack_file, folder / f"Pulumi.{name}.yaml")

    def program() -> None:
        # A language host would set this and then run the file.
        SETTINGS.root_directory = str(folder)
        runpy.run_path(str(folder / "__main__.py"), run_name="__main__")

    return auto.create_or_select_stack(name, "gkenap", program, opts=auto.LocalWorkspaceOptions(work_dir=str(folder)))


def _lay_out(folder: Path, source: Path, venv: Path) -> None:
    """Copies the project's files, since Pulumi writes beside them."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("Pulumi.yaml", "__main__.py"):
        shutil.copy(source / name, folder)
    (folder / ".venv").unlink(missing_ok=True)
    (folder / ".venv").symlink_to(venv)


def _pulumi_key(key: str) -> str:
    if key == "project":
        return "gcp:project"
    return key if ":" in key else f"gkenap:{key}"
