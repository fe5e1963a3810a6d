"""The Compute Engine workload policies that a stack makes, without which GKE creates no pool of some machines.

A policy says only what shape a pool has, so one serves every pool of that shape.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from gkenap.catalog import tpu
from gkenap.catalog.machines import Machine
from gkenap.config.model import StackConfig
from gkenap.kube.resources import TPU
from gkenap.plan.context import mode_of
from gkenap.profile import StoredFlavor

POLICY_TYPE = "HIGH_THROUGHPUT"
# Larger slices come in hundreds of shapes, and each would be a resource that counts against the project's quota.
MOST_CHIPS_IN_EVERY_SHAPE = 1024
_MOST_NAME_PREFIX = 40


@dataclass(frozen=True, order=True)
class WorkloadPolicy:
    """A resource policy in the cluster's project and region."""

    name: str
    topology: str
    """Its accelerator topology: a TPU slice, or an NVLink domain such as 1x72."""


def policy_topology(machine: Machine, slice_topology: str = "") -> str:
    """The topology of the policy that a pool of these machines needs; empty if it needs none."""
    when = machine.family_facts.workload_policy
    if when == "never":
        return ""
    if machine.device != TPU:
        gpus = machine.accelerator_facts.domain_nodes * machine.accelerator_count
        return f"1x{gpus}" if gpus else ""
    return slice_topology if slice_topology and (when == "always" or tpu.hosts(machine, slice_topology) > 1) else ""


def policy_for(config: StackConfig, machine: Machine, slice_topology: str = "") -> WorkloadPolicy | None:
    """The stack's policy for a pool of these machines. None if it needs none, or the stack can create nothing."""
    topology = policy_topology(machine, slice_topology)
    if not topology or mode_of(config) == "kubeconfig":
        return None
    cluster = config.cluster
    # Clusters in two zones of a region may have one name, and policies are regional.
    digest = hashlib.sha256(f"{cluster.location}/{cluster.name}".encode()).hexdigest()[:6]
    return WorkloadPolicy(f"{cluster.name[:_MOST_NAME_PREFIX]}-{topology}-{digest}", topology)


def listed_policies(config: StackConfig, machine: Machine, nodes: int) -> list[WorkloadPolicy]:
    """The policies for whatever jobs may ask of that many listed machines."""
    shapes = _slices_within(machine, nodes * machine.accelerator_count) if machine.device == TPU else [""]
    return [policy for shape in shapes if (policy := policy_for(config, machine, shape))]


def needed_policies(flavors: Iterable[StoredFlavor], chosen: Iterable[WorkloadPolicy | None]) -> list[WorkloadPolicy]:
    """All that the stack creates, each once: those of its listed machines, and those chosen for classes and pools."""
    listed = {WorkloadPolicy(name, shape) for flavor in flavors for shape, name in flavor.workload_policies.items()}
    return sorted(listed | {policy for policy in chosen if policy})


def _slices_within(machine: Machine, chips: int) -> list[str]:
    shapes = [shape for shape in tpu.topologies(machine) if tpu.chips(shape) <= chips]
    usual = {tpu.chips(shape): shape for shape in reversed(shapes)}
    return [shape for shape in shapes if tpu.chips(shape) <= MOST_CHIPS_IN_EVERY_SHAPE or shape in usual.values()]
