"""Pods that have a node, or nearly, and still do not start."""

from collections.abc import Iterator

from gkenap.diagnosis.cause import Found, cause
from gkenap.diagnosis.fields import condition, created, label, message, name_of, quote
from gkenap.diagnosis.nodes import SETUP_TIME, lacks_driver
from gkenap.diagnosis.pods import PULL_ERRORS, node_of, phase, rank, statuses
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels
from gkenap.kube.fields import Json, mapping, mappings_at, text
from gkenap.kube.resources import GPU

_MOUNT_ERRORS = ("FailedMount", "FailedAttachVolume")
_SETUP_ERROR = "FailedCreatePodSandBox"


def _held(s: Snapshot, *reasons: str) -> tuple[Json, Json] | None:
    """A Pod, and the status of its container that waits for one of these reasons."""
    for pod in s.pods if s.state == "Pending" else ():
        for status in statuses(pod):
            if text(status, "state", "waiting", "reason") in reasons:
                return pod, status
    return None


def _stalled(s: Snapshot, *reasons: str) -> Iterator[tuple[Json, Json]]:
    """Pods whose latest step failed with such an event. Volumes come first, then the network, then the images."""
    for pod in s.pods if s.state == "Pending" else ():
        waits = {text(status, "state", "waiting", "reason") for status in statuses(pod)}
        if node_of(pod) and phase(pod) == "Pending" and waits <= {"ContainerCreating", "PodInitializing"}:
            last = s.events(pod, *_MOUNT_ERRORS, _SETUP_ERROR, "Pulling", "Pulled")[-1:]
            yield from ((pod, event) for event in last if text(event, "reason") in reasons)


@cause("Pod", "fault", "job owner", "The image cannot be pulled.")
def image_pull(s: Snapshot) -> Found | None:
    if not (held := _held(s, *PULL_ERRORS)):
        return None
    pod, status = held
    # The status soon says only that the kubelet is backing off; the registry's answer stays in an event.
    answers = [quote(event) for event in s.events(pod, "Failed") if "pull" in message(event)]
    fix = (
        "Check the name and tag. For a private image, give --image-pull-secret, "
        "or have roles/artifactregistry.reader granted to the nodes' service account."
    )
    evidence = [quote(mapping(status, "state", "waiting")), *answers[:1]]
    return Found(f"Image {text(status, 'image')} cannot be pulled.", evidence, fix, "cannot pull the image")


@cause("Pod", "fault", "job owner", "A container cannot be set up, as when a Secret or one of its keys is missing.")
def container_config(s: Snapshot) -> Found | None:
    if not (held := _held(s, "CreateContainerConfigError", "CreateContainerError", "RunContainerError")):
        return None
    fix = f"Create what the message names in namespace {s.namespace}, or correct the job."
    summary = f"Container {text(held[1], 'name')} cannot be set up."
    return Found(summary, [quote(mapping(held[1], "state", "waiting"))], fix, "cannot set up the container")


@cause("Pod", "fault", "job owner", "A volume is missing, unbound, in another zone, or will not mount.")
def volume(s: Snapshot) -> Found | None:
    objection = message(condition(s.waiting, "PodScheduled", "False"))
    # A new node can mend a volume's zone, but not a missing claim.
    blocked = "persistentvolumeclaim" in objection.lower() or (s.stuck and "volume node affinity conflict" in objection)
    evidence = [objection] if blocked else [quote(event) for _, event in _stalled(s, *_MOUNT_ERRORS)][:1]
    if not evidence:
        return None
    fix = f"Create what the message names in namespace {s.namespace}, or correct --mount."
    if "disk type cannot be used" in evidence[0]:
        fix = "Use a claim whose storage class has a disk type that this machine takes, such as hyperdisk-balanced."
    elif "PermissionDenied" in evidence[0]:
        fix = "Have the bucket added to `teams.<team>.buckets`."
    return Found("A volume cannot be mounted.", evidence, fix, "cannot mount a volume")


@cause("Pod", "fault", "platform admin", "Its node cannot set the Pod up, as when it has no IP address to give.")
def pod_setup_failed(s: Snapshot) -> Found | None:
    for pod, event in _stalled(s, _SETUP_ERROR):
        node = node_of(pod)
        if "no IP addresses available" in message(event):
            fix = f"Its Pod range is full, or has leaked. Move Pods off it, or replace it: `kubectl drain {node}`."
            return Found(f"Node {node} has no IP address for {rank(pod)}.", [quote(event)], fix, "no IP address")
        fix = f"The kubelet keeps trying. If it lasts, check the node's network agent: `kubectl describe node {node}`."
        return Found(f"Node {node} cannot set up {rank(pod)}.", [quote(event)], fix, "its node cannot set it up")
    return None


def driver_fix(node: Json) -> str:
    if label(node, labels.GPU_DRIVER) in ("", "disabled"):
        return f"GKE installs no driver here: select `{labels.GPU_DRIVER}: default`, or repair your own installer."
    pods = f"kubectl -n kube-system get pods --field-selector spec.nodeName={name_of(node)}"
    return f"Read the logs of its GPU device plugin: `{pods}`."


def _driverless(s: Snapshot, *, young: bool) -> Json:
    """A node that the waiting Pod could use, if it offered its GPUs."""
    for node in filter(lacks_driver, s.evidence.all("Node")) if s.waiting and s.requests.get(GPU) else ():
        selected = all(label(node, key) == value for key, value in s.selector.items())
        if selected and young == (s.evidence.now - created(node) < SETUP_TIME):
            return node
    return {}


def _driver_facts(s: Snapshot, node: Json) -> list[str]:
    return [
        f"It is {s.ago(created(node))} old, has {label(node, labels.ACCELERATOR)}, and offers 0 {GPU}",
        f"Its label {labels.GPU_DRIVER} is {label(node, labels.GPU_DRIVER) or 'not set'}",
    ]


@cause("Pod", "fault", "platform admin", "Its GPU node has offered no GPUs for over 10 minutes, for want of a driver.")
def no_gpu_driver(s: Snapshot) -> Found | None:
    if not (node := _driverless(s, young=False)):
        return None
    summary = f"Node {name_of(node)} has no working GPU driver."
    return Found(summary, _driver_facts(s, node), driver_fix(node), "its node has no GPU driver")


@cause("Pod", "wait", "nobody", "Its GPU node is under 10 minutes old, and has no driver yet.")
def driver_pending(s: Snapshot) -> Found | None:
    if not (node := _driverless(s, young=True)):
        return None
    summary = f"Node {name_of(node)} is new, and has no GPU driver yet."
    fix = "Wait. It is a fault (no-gpu-driver) once the node is 10 minutes old."
    return Found(summary, _driver_facts(s, node), fix, "waiting for the GPU driver")


@cause("Pod", "wait", "job owner", "A scheduling gate keeps the Pod from the scheduler.")
def gated(s: Snapshot) -> Found | None:
    gates = sorted({text(gate, "name") for pod in s.pods for gate in mappings_at(pod, "spec", "schedulingGates")})
    if s.state != "Pending" or not gates:
        return None
    fix = "The controller that set the gate has to remove it."
    return Found(
        f"The scheduler may not place it until the gate {gates[0]} is lifted.", gates[1:], fix, "held by a gate"
    )
