"""Pods that have a node, or nearly, and still do not start."""

import re
from collections.abc import Iterator

from gkenap.diagnosis.cause import Explanation, cause
from gkenap.diagnosis.obstacles import SETUP_TIME, events_in_order, is_overdue
from gkenap.diagnosis.pods import rank
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels
from gkenap.kube.events import Event
from gkenap.kube.fields import mapping, text
from gkenap.kube.launcher import LAUNCHER
from gkenap.kube.nodes import Node
from gkenap.kube.objects import Notice
from gkenap.kube.pods import Pod
from gkenap.kube.resources import GPU
from gkenap.kube.start_errors import MOUNT_ERRORS, FailedPull, ImageFault, failed_pulls, is_outage, lacks_config
from gkenap.kube.topology import GATE

_BEING_CREATED = {"ContainerCreating", "PodInitializing"}
_SETUP_ERROR = "FailedCreatePodSandBox"
_CONTAINER_ERRORS = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
# The kubelet is not yet in step with the API server, or the runtime is still busy with its last try.
_PASSING = re.compile(
    r"failed to sync \w+ cache|object \S+ not registered|services have not yet been read"
    r"|context deadline exceeded$|failed to reserve container name"
)
_IMAGE_FAULTS: dict[ImageFault | None, tuple[str, str]] = {
    "missing": ("does not exist", "Correct the name or the tag in --image, or push the image."),
    "name": ("is not a valid name", "Correct --image. A name is in lower case, as in REGISTRY/PATH:TAG."),
    "platform": (
        "is not built for this machine's architecture",
        "Build it for that architecture, or choose a --compute-type of the image's.",
    ),
    "denied": (
        "is private, or does not exist",
        "Check the name in --image. For a private image, give --image-pull-secret, "
        "or have roles/artifactregistry.reader granted to the nodes' service account.",
    ),
    None: ("cannot be pulled", "Check the name and tag in --image, and for a private image --image-pull-secret."),
}


def _pulls(s: Snapshot) -> Iterator[tuple[Pod, FailedPull]]:
    for pod in s.pods if s.state == "Pending" else ():
        if any(pod.waiting_reasons):
            yield from ((pod, pull) for pull in failed_pulls(pod, events_in_order(s, pod)))


def _pull_facts(pull: FailedPull) -> list[str]:
    return [pull.state.quote, "" if pull.answer in pull.state.message else pull.answer]


def _is_passing(pull: FailedPull) -> bool:
    return not pull.fault and is_outage(pull.answer)


@cause("Pod", "fault", "platform admin")
def launcher_image(s: Snapshot) -> Explanation | None:
    """The image of the launcher, which every job needs, cannot be pulled."""
    for pod, pull in _pulls(s):
        # A closed network looks like an outage that does not end.
        if pull.container == LAUNCHER and (not _is_passing(pull) or is_overdue(s, pod)):
            summary = f"The launcher's image, {pull.image}, {_IMAGE_FAULTS[pull.fault][0]}."
            fix = (
                "Set `jobs.launcher_image` to a copy of busybox that the nodes can pull, as in Artifact Registry, "
                "and run `pulumi up`. Then submit the job again."
            )
            return Explanation(summary, _pull_facts(pull), fix, "cannot pull the launcher's image")
    return None


@cause("Pod", "fault", "job owner")
def image_pull(s: Snapshot) -> Explanation | None:
    """The image does not exist, is private, is for another architecture, or cannot be pulled for another reason."""
    for _, pull in _pulls(s):
        if not _is_passing(pull):
            what, fix = _IMAGE_FAULTS[pull.fault]
            if "no space left on device" in pull.answer:
                what = "does not fit on its node's disk"
                fix = "Use a smaller --image, or have `cluster_autoscaling.autoprovisioning_disk_size_gb` raised."
            return Explanation(f"Image {pull.image} {what}.", _pull_facts(pull), fix, "cannot pull the image")
    return None


@cause("Pod", "wait", "nobody")
def registry_down(s: Snapshot) -> Explanation | None:
    """The image's registry is down, out of reach or throttling, and the kubelet keeps trying."""
    for _, pull in _pulls(s):
        lasting = (
            "the platform admin can set `jobs.launcher_image` to a copy in Artifact Registry"
            if pull.container == LAUNCHER
            else "check the registry's name in --image, or copy the image to Artifact Registry"
        )
        fix = f"Wait. The kubelet tries again at least every 5 minutes. If it lasts, {lasting}."
        summary = f"The registry of {pull.image} is not serving it just now."
        return Explanation(summary, _pull_facts(pull), fix, "waiting for the image's registry")
    return None


def _unmade(s: Snapshot, *, passing: bool) -> Iterator[tuple[str, Notice]]:
    """The name and state of each container that the kubelet failed to make, for a passing or a lasting reason."""
    for pod in s.pods if s.state == "Pending" else ():
        for status in pod.container_statuses:
            state = Notice(mapping(status, "state", "waiting"))
            if state.reason in _CONTAINER_ERRORS and passing == bool(_PASSING.search(state.message)):
                yield text(status, "name"), state


@cause("Pod", "fault", "job owner")
def container_config(s: Snapshot) -> Explanation | None:
    """A container cannot be set up, as when a Secret or one of its keys is missing."""
    for name, state in _unmade(s, passing=False):
        fix = "Correct what the message names, in the job's command, image or securityContext."
        if lacks_config(state.message):
            fix = f"Correct --secret, or create what the message names in namespace {s.namespace}."
        return Explanation(f"Container {name} cannot be set up.", [state.quote], fix, "cannot set up the container")
    return None


@cause("Pod", "wait", "nobody")
def container_pending(s: Snapshot) -> Explanation | None:
    """The kubelet ran out of time to set a container up, and tries again."""
    for name, state in _unmade(s, passing=True):
        fix = "Wait. A slow bucket mount or a busy node causes this. If it lasts, run `gkenap doctor`."
        return Explanation(f"Container {name} is taking long to set up.", [state.quote], fix, "starting")
    return None


def _setup_failures(s: Snapshot) -> Iterator[tuple[Pod, Event]]:
    """Pods whose latest step was a failure to set up their network, which comes after volumes and before images."""
    for pod in s.pods if s.state == "Pending" else ():
        if pod.node_name and pod.phase == "Pending" and _BEING_CREATED.issuperset(pod.waiting_reasons):
            last = s.events(pod, *MOUNT_ERRORS, _SETUP_ERROR, "Pulling", "Pulled")[-1:]
            yield from ((pod, event) for event in last if event.reason == _SETUP_ERROR)


@cause("Pod", "fault", "platform admin")
def pod_setup_failed(s: Snapshot) -> Explanation | None:
    """Its node cannot set the Pod up, as when it has no IP address to give."""
    for pod, event in _setup_failures(s):
        node = pod.node_name
        if "no IP addresses available" in event.message:
            fix = f"Its Pod range is full, or has leaked. Move Pods off it, or replace it: `kubectl drain {node}`."
            return Explanation(f"Node {node} has no IP address for {rank(pod)}.", [event.quote], fix, "no IP address")
        fix = f"The kubelet keeps trying. If it lasts, check the node's network agent: `kubectl describe node {node}`."
        return Explanation(f"Node {node} cannot set up {rank(pod)}.", [event.quote], fix, "its node cannot set it up")
    return None


def driver_fix(node: Node) -> str:
    """The advice for a GPU node with no driver, by whether GKE is meant to install one."""
    if node.label(labels.GPU_DRIVER) in ("", "disabled"):
        return f"GKE installs no driver here: select `{labels.GPU_DRIVER}: default`, or repair your own installer."
    pods = f"kubectl -n kube-system get pods --field-selector spec.nodeName={node.name}"
    return f"Read the logs of its GPU device plugin: `{pods}`."


def _driverless(s: Snapshot, *, young: bool) -> Node | None:
    """A node that the waiting Pod could use, if it offered its GPUs."""
    for node in s.evidence.nodes if s.waiting and s.requests.get(GPU) else ():
        if node.lacks_gpu_driver and s.selects(node) and young == (s.evidence.now - node.created < SETUP_TIME):
            return node
    return None


def _driver_facts(s: Snapshot, node: Node) -> list[str]:
    return [
        f"It is {s.ago(node.created)} old, has {node.label(labels.ACCELERATOR)}, and offers 0 {GPU}",
        f"Its label {labels.GPU_DRIVER} is {node.label(labels.GPU_DRIVER) or 'not set'}",
    ]


@cause("Pod", "fault", "platform admin")
def no_gpu_driver(s: Snapshot) -> Explanation | None:
    """The job's GPU node has offered no GPUs for over 10 minutes, for want of a driver."""
    if not (node := _driverless(s, young=False)):
        return None
    summary = f"Node {node.name} has no working GPU driver."
    return Explanation(summary, _driver_facts(s, node), driver_fix(node), "its node has no GPU driver")


@cause("Pod", "wait", "nobody")
def driver_pending(s: Snapshot) -> Explanation | None:
    """The job's GPU node is under 10 minutes old, and has no driver yet."""
    if not (node := _driverless(s, young=True)):
        return None
    summary = f"Node {node.name} is new, and has no GPU driver yet."
    fix = "Wait. It is a fault (no-gpu-driver) once the node is 10 minutes old."
    return Explanation(summary, _driver_facts(s, node), fix, "waiting for the GPU driver")


@cause("Pod", "wait", "job owner")
def gated(s: Snapshot) -> Explanation | None:
    """A scheduling gate keeps the Pod from the scheduler."""
    gates = sorted({gate for pod in s.pods for gate in pod.scheduling_gates} - {GATE})
    if s.state != "Pending" or not gates:
        return None
    fix = "The controller that set the gate has to remove it."
    return Explanation(
        f"The scheduler may not place it until the gate {gates[0]} is lifted.", gates[1:], fix, "held by a gate"
    )


# This module's rules, each outranking those after it.
RANKING = (launcher_image, image_pull, container_config, pod_setup_failed, no_gpu_driver, driver_pending, gated)
FALLBACKS = (registry_down, container_pending)
