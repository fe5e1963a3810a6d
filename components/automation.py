"""Previews, brings up and destroys a stack from Python, through Pulumi's Automation API."""

import json
import os
import re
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
from pulumi.runtime._grpc_settings import _GRPC_CHANNEL_OPTIONS

from gkenap.change.check import strangers_stack
from gkenap.change.kept import KEPT
from gkenap.change.losses import CONFIRM
from gkenap.change.record import stored_record
from gkenap.components.checks import CALLER
from gkenap.components.program import build, configured_stack
from gkenap.config.load import PROJECT_KEY, Stack, find_stack_file, load_stack, parse_config
from gkenap.config.model import StackConfig
from gkenap.errors import Blocked, Failed, GkenapError, Problem
from gkenap.profile import Profile, parse_profile
from gkenap.sources.settings_yaml import load_settings

# gRPC shares a process's connections by address, failed ones too. A run whose engine got the port of an earlier,
# failed run's would be refused without a try. Pulumi has no public setting for its channels.
_GRPC_CHANNEL_OPTIONS.append(("grpc.use_local_subchannel_pool", 1))


@dataclass(frozen=True)
class Progress:
    """One step of a run: what is done to which resource, and how far it is."""

    action: str
    """Pulumi's word: create, update, delete, replace, and so on."""
    type: str
    name: str
    state: Literal["started", "done", "failed"]


OnProgress = Callable[[Progress], None]
_CHECK_TYPES = ("pulumi-python:dynamic/gkenap:ChangeCheck", "pulumi-python:dynamic/gkenap:Survey")
_REFUSAL = re.compile(r"(?:has a problem:|gkenap\.errors\.Blocked:)\s+(.*)", re.DOTALL)
_PROBLEM = re.compile(r"^(\S.*?): (.*)(?:\n\s+fix: (.*))?", re.MULTILINE)


class Preview(dict[str, int]):
    """A dictionary of how many resources each action would touch. It is empty when nothing would change."""

    summary: list[str]
    """The lines that say how limits, guarantees and cost would change."""
    steps: list[Progress]
    """Each resource that would be touched."""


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
        """`config` has a stack file's keys without their prefix. Relative paths in it start at `folder`.

        `env` has variables for Pulumi and its providers, such as `PULUMI_BACKEND_URL`. `on_progress` is called as each
        resource starts, ends or fails. If it raises, the run goes on without it, and then raises that error, unless it
        has one of its own.
        """
        parsed = config if isinstance(config, StackConfig) else parse_config(config)
        self.stack = Stack(name, parsed, Path(folder).resolve())
        self._env, self._on_progress = dict(env or {}), on_progress
        self._file: Path | None = None
        script = getattr(sys.modules["__main__"], "__file__", "")
        self._origin = f"{Path(script).resolve()} in {self.stack.folder}"

    @classmethod
    def from_file(
        cls, stack: str | Path, *, env: Mapping[str, str] | None = None, on_progress: OnProgress | None = None
    ) -> Self:
        """The stack of that name or file: the one that `pulumi up` manages in its folder. The file is not changed."""
        loaded = load_stack(stack)
        environment = cls(loaded.name, loaded.config, folder=loaded.folder, env=env, on_progress=on_progress)
        environment._file = find_stack_file(stack).resolve()
        environment._origin = str(loaded.folder)
        return environment

    def preview(self, *, delete_jobs: bool = False) -> Preview:
        """What `up` would do with the same argument."""
        # A preview saves nothing, yet the engine would serialize the whole state at each step of it.
        with self._workspace(PULUMI_SKIP_CHECKPOINTS=True, **{CONFIRM: delete_jobs}) as stack:
            preview = Preview(_changes(stack.preview(on_event=self._report).change_summary))
        preview.summary, preview.steps = self._summary, self._started
        return preview

    def up(self, *, delete_jobs: bool = False) -> Profile:
        """Applies the config, and returns the Profile.

        It raises `Blocked` if that would lose jobs or data. `delete_jobs` accepts those losses.
        """
        with self._workspace(**{CONFIRM: delete_jobs}) as stack:
            return self._profile(stack.up(on_event=self._report, show_secrets=False).outputs)

    def refresh(self) -> dict[str, int]:
        """Reads the live resources into Pulumi's state, and returns how many differed, by action."""
        with self._workspace() as stack:
            self._require_own(stack)
            return _changes(stack.refresh(on_event=self._report, show_secrets=False).summary.resource_changes or {})

    def profile(self) -> Profile:
        """The Profile of the stack as it was last brought up."""
        with self._workspace() as stack:
            self._require_own(stack)
            return self._profile(stack.outputs())

    def destroy(self, *, delete_jobs: bool = False) -> list[str]:
        """Tears the stack down, and returns a line on each store that stays. `delete_jobs` is as for `up`."""
        with self._workspace(**{CONFIRM: delete_jobs}) as stack:
            self._require_own(stack)
            stack.destroy(on_event=self._report, show_secrets=False)
        return self._kept

    def _require_own(self, stack: auto.Stack) -> None:
        """Refuses a stranger's stack of the same name, for the calls that run no program and so no change check."""
        resources = (stack.export_stack().deployment or {}).get("resources", [])
        for props in (each["inputs"] for each in resources if each["type"] in _CHECK_TYPES):
            record, config = stored_record(props), self.stack.config
            named = config.cluster.name, config.cluster.location or "", config.project or ""
            if record and props.get("origin") != self._origin:
                theirs = record.place.cluster
                if (theirs.name, theirs.location, theirs.project) != named:
                    raise Blocked(strangers_stack(record, config.cluster.name))

    def _profile(self, outputs: Mapping[str, auto.OutputValue]) -> Profile:
        if "profile" not in outputs:
            raise Failed(f"stack {self.stack.name} has no Profile: bring it up first")
        profile = parse_profile(outputs["profile"].value, f"the output of stack {self.stack.name}")
        return profile.found_from(self.stack.folder)

    @contextmanager
    def _workspace(self, **switches: bool) -> Iterator[auto.Stack]:
        """The Pulumi stack, in a scratch folder for this one call, since Pulumi rewrites the stack file."""
        raised: list[GkenapError] = []
        self._errors: list[str] = []
        self._summary: list[str] = []
        self._kept: list[str] = []
        self._started: list[Progress] = []
        self._progress_error: Exception | None = None

        def program() -> None:
            try:
                platform = build(configured_stack(self.stack.folder) if self._file else self.stack)
                self._summary = platform.check.steps.summary
            except GkenapError as error:
                raised.append(error)
                raise pulumi.RunError(str(error)) from None

        if not shutil.which("pulumi"):
            raise Failed("pulumi is not on PATH: install it from https://www.pulumi.com/docs/install/")
        # The live checks run in a process of their own, which must have gkenap too.
        project = self._project()
        env = {
            "PULUMI_PYTHON_CMD": sys.executable,
            **self._env,
            **self._local_backend(project),
            CALLER: self._origin,
            **{name: "true" for name, on in switches.items() if on},
        }
        with TemporaryDirectory(prefix="gkenap-") as scratch:
            self._write_project(Path(scratch), project)
            try:
                options = auto.LocalWorkspaceOptions(work_dir=scratch, env_vars=env)
                yield auto.create_or_select_stack(self.stack.name, project["name"], program, opts=options)
            except auto.CommandError as error:
                if raised:
                    raise raised[0] from None
                if problems := _problems_in(self._errors):
                    raise Blocked(*problems) from None
                raise Failed("\n".join(dict.fromkeys(self._errors)) or str(error).strip()) from None
        if self._progress_error:
            self._progress_error.add_note(f"This came from on_progress. The run of stack {self.stack.name} succeeded.")
            raise self._progress_error

    def _project(self) -> dict[str, Any]:
        beside = self.stack.folder / "Pulumi.yaml"
        own = load_settings(beside) if self._file and beside.exists() else {}
        # `main` makes Pulumi start its providers in the stack's folder, where a relative kubeconfig is.
        project = {"name": "gkenap", "runtime": "python", "main": str(self.stack.folder)}
        return project | {key: own[key] for key in ("name", "backend", "config") if key in own}

    def _local_backend(self, project: Mapping[str, Any]) -> dict[str, str]:
        """A relative `file://` backend, made absolute. Pulumi would look for it in the scratch folder, and lose it."""
        env = os.environ | self._env
        url = env.get("PULUMI_BACKEND_URL") or (project.get("backend") or {}).get("url") or _logged_in_backend(env)
        if not url.startswith("file://") or url.startswith(("file:///", "file://~")):
            return {}
        path, mark, query = url.removeprefix("file://").partition("?")
        return {"PULUMI_BACKEND_URL": f"file://{(self.stack.folder / path).resolve().as_posix()}{mark}{query}"}

    def _write_project(self, scratch: Path, project: Mapping[str, Any]) -> None:
        (scratch / "Pulumi.yaml").write_text(yaml.safe_dump(project), encoding="utf-8")
        stack_file = scratch / f"Pulumi.{self.stack.name.rpartition('/')[2]}.yaml"
        if self._file:
            shutil.copyfile(self._file, stack_file)
        elif self.stack.config.project:
            stack_file.write_text(
                yaml.safe_dump({"config": {PROJECT_KEY: self.stack.config.project}}), encoding="utf-8"
            )

    def _report(self, event: auto.EngineEvent) -> None:
        if (diagnostic := event.diagnostic_event) and diagnostic.severity == "error":
            about = f"{diagnostic.urn.rpartition('::')[2]}: " if diagnostic.urn else ""
            self._errors.append(about + diagnostic.message.strip())
        if diagnostic and diagnostic.message.startswith(KEPT):
            self._kept.append(diagnostic.message.strip())
        steps: dict[Literal["started", "done", "failed"], Any] = {
            "started": event.resource_pre_event,
            "done": event.res_outputs_event,
            "failed": event.res_op_failed_event,
        }
        for state, step in steps.items():
            if step and step.metadata.op != auto.OpType.SAME:
                name = step.metadata.urn.split("::", 3)[3]
                progress = Progress(step.metadata.op.value, step.metadata.type, name, state)
                self._started += [progress] if state == "started" else []
                self._tell(progress)

    def _tell(self, progress: Progress) -> None:
        if self._on_progress and not self._progress_error:
            try:
                self._on_progress(progress)
            except Exception as error:  # Pulumi would swallow it, and print the event with the resource's inputs.
                self._progress_error = error


def _logged_in_backend(env: Mapping[str, str]) -> str:
    """The URL that was last given to `pulumi login`."""
    home = env.get("PULUMI_CREDENTIALS_PATH") or env.get("PULUMI_HOME") or Path.home() / ".pulumi"
    file = Path(home, "credentials.json")
    return str(json.loads(file.read_bytes()).get("current", "")) if file.is_file() else ""


def _problems_in(errors: list[str]) -> list[Problem]:
    """The problems of a live refusal, which comes from another process as the text of an error."""
    text = next((match[1] for error in errors if (match := _REFUSAL.search(error))), "")
    return [Problem(*found) for found in _PROBLEM.findall(text.replace(f"{CONFIRM}=true", "delete_jobs=True"))]


def _changes(summary: Mapping[Any, int]) -> dict[str, int]:
    counts = {str(getattr(action, "value", action)): count for action, count in summary.items()}
    return {action: count for action, count in counts.items() if action != "same" and count}
