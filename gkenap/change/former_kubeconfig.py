"""The kubeconfig that a stack used until now. Pulumi's Kubernetes provider reads it once more, to compare it with the
new one, and fails if it is gone. An empty file in its place is enough."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gkenap.change.record import Place
from gkenap.cluster.kubeconfig import is_there
from gkenap.errors import Blocked, Problem


def missing_kubeconfig(was: Place, now: Place) -> str:
    """The absolute path of the former kubeconfig if this run needs a placeholder for it, or else nothing."""
    old = was.connection.kubeconfig
    file = Path(old).expanduser().absolute()
    if not old or old == now.connection.kubeconfig or not _missing_parts(file):
        return ""
    folder = _missing_parts(file)[-1].parent
    if not os.access(folder, os.W_OK) or not folder.is_dir():
        rule = f"was {old}, which Pulumi reads once more in order to change it, and which is not there"
        fix = "put an empty file there for this one `pulumi up`, or run it on a machine that has the file"
        raise Blocked(Problem("cluster.kubeconfig", rule, fix))
    return str(file)


def lay_placeholder(file: Path) -> Callable[[], None]:
    """Makes the empty file and its folders, and returns what removes them again."""
    made = _missing_parts(file)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch(0o600)

    def remove() -> None:
        # Whatever someone has put there meanwhile stays.
        with suppress(OSError):
            if made and not file.stat().st_size:
                file.unlink()
            for folder in made[1:]:
                folder.rmdir()

    return remove


def _missing_parts(file: Path) -> list[Path]:
    """The file and each folder above it that is not there, innermost first."""
    return [path for path in (file, *file.parents) if not is_there(path)]
