"""Runs the real Pulumi engine on the project's own `__main__.py`, against a sandbox."""

import runpy
import shutil
from pathlib import Path

from pulumi import automation as auto
from pulumi.runtime.settings import SETTINGS

ROOT = Path(__file__).resolve().parents[1]


def project_stack(folder: Path, stack_file: Path, name: str) -> auto.Stack:
    """A stack in a copy of the project, since Pulumi writes to the stack file. `Sandbox.env` must be in os.environ."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "Pulumi.yaml", folder)
    shutil.copy(stack_file, folder / f"Pulumi.{name}.yaml")

    def program() -> None:
        # The sandbox has no Python language host, which would set this and then run the file.
        SETTINGS.root_directory = str(folder)
        runpy.run_path(str(ROOT / "__main__.py"), run_name="__main__")

    return auto.create_or_select_stack(name, "gkenap", program, opts=auto.LocalWorkspaceOptions(work_dir=str(folder)))
