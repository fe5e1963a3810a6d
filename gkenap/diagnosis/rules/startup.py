"""Pods that have a node, or nearly, and still do not start."""

from datetime import timedelta

from gkenap import labels
from gkenap.catalog.machines import GPU
from gkenap.diagnosis.cause import Found, cause
from gkenap.diagnosis.fields import (
    Json,
    amounts,
    condition,
    created,
    each,
    label,
    mapping,
    message,
    name_of,
    quote,
    text,
)
from gkenap.diagnosis.pods import node_of, phase, statuses
from gkenap.diagnosis.snapshot import Snapshot

DRIVER_INSTALL_TIME = timedelta(minutes=10)
_PULL_ERRORS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")


def _held(s: Snapshot, *reasons: str) -> tuple[Json, Json] | None:
    """A Pod, and the status of its container that waits for one of these reasons."""
    for pod in s.pods if s.state == "Pending" else ():
        for status in statuses(pod):
            if text(status, "state", "waiting", "reason") in reasons:
                return pod, status
    return None


@cause("Pod", "fault", "job owner", "The image cannot be pulled.")
def image_pull(s: Snapshot) -> Found | None:
    if not (held := _held(s, *_PULL_ERRORS)):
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
    evidence = [objection] if blocked else []
    for pod in s.pods if s.state == "Pending" else ():
        # Volumes are mounted before any container is, so one that got further shows that the event is stale.
        reasons = {text(status, "state", "waiting", "reason") for status in statuses(pod)}
        if (
            not evidence
            and node_of(pod)
            and phase(pod) == "Pending"
            and reasons <= {"ContainerCreating", "PodInitializing"}
        ):
            last = s.events(pod, "FailedMount", "FailedAttachVolume", "Pulling", "Pulled")[-1:]
            evidence = [quote(event) for event in last if text(event, "reason").startswith("Failed")]
    if not evidence:
        return None
    fix = f"Create what the message names in namespace {s.namespace}, or correct --mount."
    if "disk type cannot be used" in evidence[0]:
        fix = "Use a claim whose storage class has a disk type that this machine takes, such as hyperdisk-balanced."
    elif "PermissionDenied" in evidence[0]:
        fix = "Have the bucket added to `teams.<team>.buckets`."
    return Found("A volume cannot be mounted.", evidence, fix, "cannot mount a volume")


def lacks_driver(node: Json) -> bool:
    advertised = amounts(node, "status", "allocatable")
    return bool(label(node, labels.ACCELERATOR) and advertised) and not advertised.get(GPU)


def driver_fix(node: Json) -> str:
    if label(node, labels.GPU_DRIVER) in ("", "disabled"):
        return f"GKE installs no driver here: select `{labels.GPU_DRIVER}: default`, or repair your own installer."
    pods = f"kubectl -n kube-system get pods --field-selector spec.nodeName={name_of(node)}"
    return f"A new node takes up to 10 minutes. After that, read the logs of its GPU device plugin: `{pods}`."


@cause("Pod", "fault", "platform admin", "Its GPU node exists but offers no GPUs, for want of a driver.")
def no_gpu_driver(s: Snapshot) -> Found | None:
    if not s.waiting or not s.requests.get(GPU):
        return None
    for node in filter(lacks_driver, s.evidence.all("Node")):
        if all(label(node, key) == value for key, value in s.selector.items()):
            young = s.evidence.now - created(node) < DRIVER_INSTALL_TIME
            summary = f"Node {name_of(node)} has no working GPU driver" + (" yet." if young else ".")
            evidence = [
                f"It is {s.ago(created(node))} old, has {label(node, labels.ACCELERATOR)}, and offers 0 {GPU}",
                f"Its label {labels.GPU_DRIVER} is {label(node, labels.GPU_DRIVER) or 'not set'}",
            ]
            return Found(summary, evidence, driver_fix(node), "its node has no GPU driver")
    return None


@cause("Pod", "wait", "job owner", "A scheduling gate keeps the Pod from the scheduler.")
def gated(s: Snapshot) -> Found | None:
    gates = sorted({text(gate, "name") for pod in s.pods for gate in each(pod, "spec", "schedulingGates")})
    if s.state != "Pending" or not gates:
        return None
    fix = "The controller that set the gate has to remove it."
    return Found(
        f"The scheduler may not place it until the gate {gates[0]} is lifted.", gates[1:], fix, "held by a gate"
    )
