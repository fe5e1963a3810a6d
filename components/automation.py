"""Previews, brings up and destroys a stack from Python, through Pulumi's Automation API."""

import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Self

import pulumi
import yaml
from pulumi import automation as auto

from gkenap.cluster.occupants import CONFIRM
from gkenap.components.program import build, configured_stack
from gkenap.config.load import PROJECT_KEY, Stack, find_stack_file, load_stack, parse_config
from gkenap.config.model import StackConfig
from gkenap.errors import Failed, GkenapError
from gkenap.profile import Profile, parse_profile
from gkenap.sources.settings_yaml import load_settings


@dataclass(frozen=True)
class Progress:
    action: str
    """Pulumi's word: create, update, delete, replace, and so on."""
    type: str
    name: str
    state: Literal["started", "done", "failed"]


OnProgress = Callable[[Progress], None]


class Environment:
    """One stack. Its state lives wherever `pulumi login`, PULUMI_BACKEND_URL or its project's file says."""

    def __init__(
        self,
        name: str,
        config: StackConfig | Mapping[str, Any],
        *,
        folder: str | Path = ".",
        env: Mapping[str, str] | None = None,
        on_progress: OnProgress | None = None,
    ) -> None:
        """`config` has a stack file's keys without their prefix. Relative paths in it start at `folder`."""
        parsed = config if isinstance(config, StackConfig) else parse_config(config)
        self.stack = Stack(name, parsed, Path(folder).resolve())
        self._env, self._on_progress = dict(env or {}), on_progress
        self._file: Path | None = None

    @classmethod
    def from_file(
        cls, stack: str | Path, *, env: Mapping[str, str] | None = None, on_progress: OnProgress | None = None
    ) -> Self:
        """The same stack that `pulumi up` manages in the file's folder. The file is not changed."""
        loaded = load_stack(stack)
        environment = cls(loaded.name, loaded.config, folder=loaded.folder, env=env, on_progress=on_progress)
        environment._file = find_stack_file(stack).resolve()
        return environment

    def preview(self) -> dict[str, int]:
        """How many resources each action would touch. Empty when nothing would change."""
        # A preview saves nothing, yet a self-managed backend would serialize the whole state at each step of it.
        with self._workspace(PULUMI_SKIP_CHECKPOINTS=True) as stack:
            return _changes(stack.preview(on_event=self._report).change_summary)

    def up(self, *, delete_jobs: bool = False) -> Profile:
        """`delete_jobs` confirms removing teams or queues that still have jobs or volumes."""
        with self._workspace(**{CONFIRM: delete_jobs}) as stack:
            return self._profile(stack.up(on_event=self._report, show_secrets=False).outputs)

    def refresh(self) -> dict[str, int]:
        with self._workspace() as stack:
            return _changes(stack.refresh(on_event=self._report, show_secrets=False).summary.resource_changes or {})

    def profile(self) -> Profile:
        with self._workspace() as stack:
            return self._profile(stack.outputs())

    def destroy(self, *, delete_jobs: bool = False) -> None:
        with self._workspace(**{CONFIRM: delete_jobs}) as stack:
            stack.destroy(on_event=self._report, show_secrets=False)

    def _profile(self, outputs: Mapping[str, auto.OutputValue]) -> Profile:
        if "profile" not in outputs:
            raise Failed(f"stack {self.stack.name} has no Profile: bring it up first")
        return parse_profile(outputs["profile"].value, f"the output of stack {self.stack.name}")

    @contextmanager
    def _workspace(self, **switches: bool) -> Iterator[auto.Stack]:
        """A scratch folder for each call: Pulumi rewrites the stack file that it is given."""
        raised: list[GkenapError] = []
        self._errors: list[str] = []

        def program() -> None:
            try:
                build(configured_stack(self.stack.folder) if self._file else self.stack)
            except GkenapError as error:
                raised.append(error)
                raise pulumi.RunError(str(error)) from None

        if not shutil.which("pulumi"):
            raise Failed("pulumi is not on PATH: install it from https://www.pulumi.com/docs/install/")
        # The live checks run in a process of their own, which must have gkenap too.
        env = {
            "PULUMI_PYTHON_CMD": sys.executable,
            **self._env,
            **{name: "true" for name, on in switches.items() if on},
        }
        with TemporaryDirectory(prefix="gkenap-") as scratch:
            project = self._write_project(Path(scratch))
            try:
                options = auto.LocalWorkspaceOptions(work_dir=scratch, env_vars=env)
                yield auto.create_or_select_stack(self.stack.name, project, program, opts=options)
            except auto.CommandError as error:
                if raised:
                    raise raised[0] from None
                raise Failed("\n".join(dict.fromkeys(self._errors)) or str(error).strip()) from None

    def _write_project(self, scratch: Path) -> str:
        beside = self.stack.folder / "Pulumi.yaml"
        own = load_settings(beside) if self._file and beside.exists() else {}
        project = {"name": "gkenap", "runtime": "python"} | {
            key: own[key] for key in ("name", "backend", "config") if key in own
        }
        (scratch / "Pulumi.yaml").write_text(yaml.safe_dump(project), encoding="utf-8")
        stack_file = scratch / f"Pulumi.{self.stack.name.rpartition('/')[2]}.yaml"
        if self._file:
            shutil.copyfile(self._file, stack_file)
        elif self.stack.config.project:
            stack_file.write_text(
                yaml.safe_dump({"config": {PROJECT_KEY: self.stack.config.project}}), encoding="utf-8"
            )
        return str(project["name"])

    def _report(self, event: auto.EngineEvent) -> None:
        if (diagnostic := event.diagnostic_event) and diagnostic.severity == "error":
            about = f"{diagnostic.urn.rpartition('::')[2]}: " if diagnostic.urn else ""
            self._errors.append(about + diagnostic.message.strip())
        steps: dict[Literal["started", "done", "failed"], Any] = {
            "started": event.resource_pre_event,
            "done": event.res_outputs_event,
            "failed": event.res_op_failed_event,
        }
        for state, step in steps.items():
            if step and self._on_progress and step.metadata.op != auto.OpType.SAME:
                name = step.metadata.urn.split("::", 3)[3]
                self._on_progress(Progress(step.metadata.op.value, step.metadata.type, name, state))


def _changes(summary: Mapping[Any, int]) -> dict[str, int]:
    counts = {str(getattr(action, "value", action)): count for action, count in summary.items()}
    return {action: count for action, count in counts.items() if action != "same" and count}
