"""The selectors and tolerations that make NAP create the machine asked for, and Kueue charge its flavor."""

from gkenap import labels
from gkenap.catalog.machines import GPU, TPU
from gkenap.catalog.offers import FLEX_START_SECONDS, parse_reservation
from gkenap.jobs.hardware import START_UP_SECONDS, Hardware
from gkenap.jobs.spec import Job


def node_selector(job: Job, hardware: Hardware) -> dict[str, str]:
    flavor, machine = hardware.flavor, hardware.machine
    if flavor.kind == "class":
        # GKE's admission rejects nearly every other selector beside a class.
        return {labels.COMPUTE_CLASS: flavor.name}
    # NAP checks a type without its family against the default family, and fails.
    selector = {labels.INSTANCE_TYPE: machine.instance_type, labels.MACHINE_FAMILY: machine.family}
    if machine.device == GPU:
        selector[labels.ACCELERATOR] = machine.accelerator
    elif machine.device == TPU:
        selector |= {labels.TPU_ACCELERATOR: machine.accelerator, labels.TPU_TOPOLOGY: hardware.topology}
    if flavor.kind == "pool":
        return selector | {labels.NODE_POOL: flavor.name}
    if machine.device == GPU:
        selector[labels.GPU_DRIVER] = "default"
    if machine.arch != "amd64":
        selector[labels.ARCH] = machine.arch
    if job.placement_policy:
        selector[labels.PLACEMENT_POLICY] = job.placement_policy
    return selector | _capacity_selector(job, hardware)


def _capacity_selector(job: Job, hardware: Hardware) -> dict[str, str]:
    if hardware.capacity == "on-demand":
        return {labels.PROVISIONING: "standard"}
    if hardware.capacity == "spot":
        return {labels.PROVISIONING: "spot", labels.SPOT: "true"}
    if hardware.capacity == "flex-start":
        seconds = None if hardware.flavor.queued else flex_start_seconds(job)
        return {labels.FLEX_START: "true", **({labels.MAX_RUN_DURATION: str(seconds)} if seconds else {})}
    if not job.gke_nap_reservation:
        return {}
    reservation = parse_reservation(job.gke_nap_reservation)
    parts = {
        "name": reservation.name,
        "affinity": "specific",
        "project": reservation.project,
        "blocks": reservation.block,
        "subblocks": reservation.sub_block,
    }
    return {f"cloud.google.com/reservation-{part}": value for part, value in parts.items() if value}


def flex_start_seconds(job: Job) -> int | None:
    """A shorter lease is easier to get."""
    if not job.limit_seconds:
        return None
    least, most = FLEX_START_SECONDS[0], FLEX_START_SECONDS[-1]
    return min(most, max(least, job.limit_seconds + START_UP_SECONDS))


def tolerations(job: Job, hardware: Hardware) -> list[dict[str, str]]:
    flavor, machine = hardware.flavor, hardware.machine
    taints = {machine.device: "present"} if machine.device else {}
    if machine.arch != "amd64":
        taints[labels.ARCH] = machine.arch
    if flavor.kind == "class":
        taints[labels.COMPUTE_CLASS] = flavor.name
    elif flavor.kind == "pool":
        taints[labels.POOL] = flavor.name
    elif machine.device:
        taints[labels.FLAVOR] = flavor.name
    if hardware.capacity == "spot":
        # NAP considers Spot only for a Pod that tolerates `gke-spot`.
        taints |= {labels.PROVISIONING: "spot", labels.SPOT: "true"}
    elif hardware.capacity == "flex-start":
        taints |= {labels.FLEX_START: "true", **({labels.QUEUED: "true"} if flavor.queued else {})}
    elif job.gke_nap_reservation:
        taints[labels.RESERVATION] = parse_reservation(job.gke_nap_reservation).name
    return [{"key": key, "operator": "Equal", "value": value, "effect": "NoSchedule"} for key, value in taints.items()]
