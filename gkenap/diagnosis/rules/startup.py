"""Pods that have a node, or nearly, and still do not start."""

from collections.abc import Iterator
from datetime import timedelta

from gkenap.diagnosis.cause import Explanation, cause
from gkenap.diagnosis.pods import PULL_ERRORS, rank
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels
from gkenap.kube.events import Event
from gkenap.kube.fields import Json, mapping, text
from gkenap.kube.nodes import Node
from gkenap.kube.objects import Notice
from gkenap.kube.pods import Pod
from gkenap.kube.resources import GPU

SETUP_TIME = timedelta(minutes=10)
"""The age by which a new node should be ready, with its GPU driver."""
_MOUNT_ERRORS = ("FailedMount", "FailedAttachVolume")
_BEING_CREATED = {"ContainerCreating", "PodInitializing"}
_SETUP_ERROR = "FailedCreatePodSandBox"


def _held(s: Snapshot, *reasons: str) -> tuple[Pod, Json] | None:
    """A Pod, and the status of its container that waits for one of these reasons."""
    for pod in s.pods if s.state == "Pending" else ():
        for status in pod.container_statuses:
            if text(status, "state", "waiting", "reason") in reasons:
                return pod, status
    return None


def _stalled(s: Snapshot, *reasons: str) -> Iterator[tuple[Pod, Event]]:
    """Pods whose latest step failed with such an event. Volumes come first, then the network, then the images."""
    for pod in s.pods if s.state == "Pending" else ():
        if pod.node_name and pod.phase == "Pending" and _BEING_CREATED.issuperset(pod.waiting_reasons):
            last = s.events(pod, *_MOUNT_ERRORS, _SETUP_ERROR, "Pulling", "Pulled")[-1:]
            yield from ((pod, event) for event in last if event.reason in reasons)


@cause("Pod", "fault", "job owner")
def image_pull(s: Snapshot) -> Explanation | None:
    """The image cannot be pulled."""
    if not (held := _held(s, *PULL_ERRORS)):
        return None
    pod, status = held
    # The status soon says only that the kubelet is backing off; the registry's answer stays in an event.
    answers = [event.quote for event in s.events(pod, "Failed") if "pull" in event.message]
    fix = (
        "Check the name and tag. For a private image, give --image-pull-secret, "
        "or have roles/artifactregistry.reader granted to the nodes' service account."
    )
    evidence = [Notice(mapping(status, "state", "waiting")).quote, *answers[:1]]
    return Explanation(f"Image {text(status, 'image')} cannot be pulled.", evidence, fix, "cannot pull the image")


@cause("Pod", "fault", "job owner")
def container_config(s: Snapshot) -> Explanation | None:
    """A container cannot be set up, as when a Secret or one of its keys is missing."""
    if not (held := _held(s, "CreateContainerConfigError", "CreateContainerError", "RunContainerError")):
        return None
    fix = f"Create what the message names in namespace {s.namespace}, or correct the job."
    summary = f"Container {text(held[1], 'name')} cannot be set up."
    return Explanation(
        summary, [Notice(mapping(held[1], "state", "waiting")).quote], fix, "cannot set up the container"
    )


@cause("Pod", "fault", "job owner")
def volume(s: Snapshot) -> Explanation | None:
    """A volume is missing, unbound, in another zone, or will not mount."""
    objection = s.waiting.condition("PodScheduled", "False").message
    # A new node can mend a volume's zone, but not a missing claim.
    blocked = "persistentvolumeclaim" in objection.lower() or (s.stuck and "volume node affinity conflict" in objection)
    evidence = [objection] if blocked else [event.quote for _, event in _stalled(s, *_MOUNT_ERRORS)][:1]
    if not evidence:
        return None
    fix = f"Create what the message names in namespace {s.namespace}, or correct --mount."
    if "disk type cannot be used" in evidence[0]:
        fix = "Use a claim whose storage class has a disk type that this machine takes, such as hyperdisk-balanced."
    elif "PermissionDenied" in evidence[0]:
        fix = "Have the bucket added to `teams.<team>.buckets`."
    return Explanation("A volume cannot be mounted.", evidence, fix, "cannot mount a volume")


@cause("Pod", "fault", "platform admin")
def pod_setup_failed(s: Snapshot) -> Explanation | None:
    """Its node cannot set the Pod up, as when it has no IP address to give."""
    for pod, event in _stalled(s, _SETUP_ERROR):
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
    gates = sorted({gate for pod in s.pods for gate in pod.scheduling_gates})
    if s.state != "Pending" or not gates:
        return None
    fix = "The controller that set the gate has to remove it."
    return Explanation(
        f"The scheduler may not place it until the gate {gates[0]} is lifted.", gates[1:], fix, "held by a gate"
    )


# This module's rules, each outranking those after it.
RANKING = (image_pull, container_config, volume, pod_setup_failed, no_gpu_driver, driver_pending, gated)
