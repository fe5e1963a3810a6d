"""One container of a Pod: a local process for a job or a controller, and only a status for anything else."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sandbox import environment
from sandbox.api import Json, dig, now
from sandbox.control_plane import ControlPlane
from sandbox.controllers import Controller, program_of
from sandbox.logs import Log
from sandbox.network import Network
from sandbox.processes import Process, Supervisor, in_background


@dataclass
class Host:
    """What all Pods share."""

    control_plane: ControlPlane
    supervisor: Supervisor
    network: Network
    scratch: Path
    logs: Path
    path: str
    controller_delay: float


class Container:
    def __init__(self, host: Host, pod: Json, spec: Json, is_init: bool, on_exit: Callable[[], None]) -> None:
        self.name: str = spec["name"]
        self.state: Json = {"waiting": {"reason": "ContainerCreating"}}
        self.ready = False
        self.process: Process | None = None
        self.logs: list[Log] = []
        self.is_init = is_init
        self.is_sidecar = is_init and spec.get("restartPolicy") == "Always"
        self._host = host
        self._api = host.control_plane.api
        self._pod = pod
        self._spec = spec
        self._on_exit = on_exit
        self._last_state: Json = {}
        self._oom = False
        self._label = "_".join((pod["metadata"]["namespace"], pod["metadata"]["name"], self.name))
        self._folder = host.scratch / f"{self._label}_{pod['metadata']['uid'][:8]}"
        self._is_job = environment.JOBSET in dig(pod, "metadata.labels", {})
        program = None if self._is_job else program_of(spec)
        self.controller = (
            Controller(program, pod, spec, self._folder, host.control_plane, host.supervisor) if program else None
        )
        self._not_before = time.monotonic() + (host.controller_delay if program else 0)

    @property
    def exit_code(self) -> int | None:
        code: int | None = dig(self.state, "terminated.exitCode")
        return code

    def step(self, pod: Json) -> None:
        """Moves on if it can: starts, turns ready, or notes its exit."""
        self._pod = pod
        if "waiting" in self.state and time.monotonic() >= self._not_before:
            self._try_to_start()
        if "running" in self.state and self.process:
            if self.process.exit_code is not None:
                self._ended(self.process.exit_code)
            elif self.controller and not self.ready:
                self.ready = self.controller.is_ready()

    def stop(self, grace: float) -> None:
        if self.process:
            self.process.stop(grace)
        if "running" in self.state:
            self._terminate((self.process.exit_code or 0) if self.process else 143 if self._is_job else 0)

    def status(self) -> Json:
        return {
            "name": self.name,
            "image": self._spec["image"],
            "imageID": "",
            "ready": self.ready,
            "started": "running" in self.state,
            "restartCount": max(0, len(self.logs) - 1),
            "state": self.state,
            "lastState": self._last_state,
        }

    def _try_to_start(self) -> None:
        image = self._spec["image"]
        if "does-not-exist" in image:
            if self.state["waiting"]["reason"] in ("ErrImagePull", "ImagePullBackOff"):
                self._wait("ImagePullBackOff", f'Back-off pulling image "{image}"', 3600, "BackOff")
            else:
                self._wait("ErrImagePull", f'Failed to pull image "{image}": not found', 1, "Failed")
            return
        try:
            resolve = environment.resolver(self._pod, str(self._host.scratch))
            env = environment.variables(self._api, self._pod, self._spec, resolve)
        except environment.ConfigError as error:
            self._wait("CreateContainerConfigError", str(error), 1, "Failed")
            return
        command, args = ([environment.expand(w, env) for w in self._spec.get(part, ())] for part in ("command", "args"))
        if self.controller:
            self._folder.mkdir(parents=True, exist_ok=True)
            command, args = self.controller.command(args), []
        self.logs.append(Log())
        self.state, self.process = {"running": {"startedAt": now()}}, None
        self.ready = self.controller is None
        # Images are never pulled, so a container that leaves its command to the image has nothing to run.
        if self.controller or (self._is_job and command):
            self._launch([*command, *args], env)
        elif self.is_init and not self.is_sidecar:
            self._terminate(0)

    def _launch(self, command: list[str], env: dict[str, str]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._oom = env.get("SANDBOX_OOM") == "1"
        hostname = self._pod["spec"].get("hostname", self._pod["metadata"]["name"])
        base = {"PATH": self._host.path, "HOME": str(self._folder), "HOSTNAME": hostname, "LANG": "C.UTF-8"}
        file = self._host.logs / f"{self._label}.log" if self.controller else None
        try:
            self.process = self._host.supervisor.start(command, self._folder, base | env, file, self._on_exit)
        except (OSError, ValueError) as error:
            self._ended(128, f"unable to start container process: {error}")
            return
        if self.process.output:
            in_background(partial(self.logs[-1].record, self.process.output))
        else:
            self.logs[-1].write(f"This controller logs to {file}\n".encode())

    def _wait(self, reason: str, message: str, seconds: float, event: str) -> None:
        state = {"waiting": {"reason": reason, "message": message}}
        if state != self.state:
            self._api.event(self._pod, "kubelet", event, message, warning=True)
        self.state, self._not_before = state, time.monotonic() + seconds

    def _ended(self, code: int, start_error: str = "") -> None:
        self._terminate(code, start_error)
        policy = "Always" if self.is_sidecar else self._pod["spec"]["restartPolicy"]
        if (policy == "OnFailure" and code) or (policy == "Always" and (code or self.is_sidecar or not self.is_init)):
            self._last_state = self.state
            pause = min(2 ** (len(self.logs) - 1), 10) + (self._host.controller_delay if self.controller else 0)
            self._wait("CrashLoopBackOff", f"Back-off restarting failed container {self.name}", pause, "BackOff")

    def _terminate(self, code: int, start_error: str = "") -> None:
        reason = "OOMKilled" if code == 137 and self._oom else "Error" if code else "Completed"
        ended = {
            "exitCode": code,
            "reason": reason,
            "startedAt": self.state["running"]["startedAt"],
            "finishedAt": now(),
        }
        self.state = {"terminated": ended | ({"reason": "StartError", "message": start_error} if start_error else {})}
        self.ready = False
        if self.process and self.process.output:
            self.logs[-1].await_end()
        else:
            self.logs[-1].close()
