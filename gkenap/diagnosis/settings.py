"""Which job flag or stack key decides each thing about a Pod's nodes, so that advice names the one that works."""

from dataclasses import asdict, dataclass, replace

from gkenap.diagnosis import pools, sizing
from gkenap.diagnosis.class_pools import rules_with_fixed_pools
from gkenap.diagnosis.evidence import Evidence
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels, node_pools
from gkenap.kube.fields import dig, mappings_at, strings, text

_OF_CPUS = "`cluster_autoscaling.autoprovisioning_cpu_max` and `autoprovisioning_memory_max`"
_AND_CPUS = ", with `autoprovisioning_cpu_max` and `autoprovisioning_memory_max` if those are set"


@dataclass(frozen=True)
class Settings:
    """The name of each setting, as a phrase. The defaults are for a job whose nodes NAP creates from its flags."""

    machine: str = "--compute-type"
    capacity: str = "--gke-nap-provisioning"
    reservation: str = "--gke-nap-reservation"
    topology: str = "--topology"
    placement: str = "--placement-policy"
    zones: str = "`cluster.zones`"
    limits: str = _OF_CPUS
    priorities: str = ""
    migration: str = ""
    fallbacks: str = "use a --compute-class with fallbacks, another --gke-nap-provisioning or a --gke-nap-reservation"
    """How to get other machines to fall back on, as a clause."""
    reservation_name: str = "NAME"
    are_flags: bool = True
    """Whether the job's owner chooses the machines. Those of a class or a pool are the platform admin's."""

    def fill(self, advice: str) -> str:
        """The advice, with the settings in place of their names in braces."""
        return advice.format_map(asdict(self))


def settings_of(s: Snapshot) -> Settings:
    """The settings behind the waiting Pod's nodes."""
    if len(static := pools.static(s)) == 1:
        return _of_pool(s.evidence, static[0])
    if s.class_name:
        return settings_of_class(s.evidence, s.class_name)
    settings = Settings(reservation_name=s.selector.get(labels.RESERVATION) or "NAME")
    if accelerator := sizing.accelerator_of(s.selector):
        limits = f"`cluster_autoscaling.limits[].autoprovisioning_max_count` for {accelerator}{_AND_CPUS}"
        return replace(settings, limits=limits)
    return settings


def is_stack_class(evidence: Evidence, name: str) -> bool:
    """Whether the class comes from `compute_classes`. One that nothing is known of is taken to."""
    if evidence.profile:
        return name in evidence.profile.flavors and evidence.profile.flavors[name].kind == "class"
    live = evidence.find("ComputeClass", name)
    return not live or bool(live.label(labels.OWNER))


def settings_of_class(evidence: Evidence, name: str) -> Settings:
    """A class's keys in the stack file, or the fields of a ComputeClass that someone wrote."""
    ours, rules = is_stack_class(evidence, name), mappings_at(evidence.find("ComputeClass", name), "spec", "priorities")
    reserved = {text(one, "name") for rule in rules for one in mappings_at(rule, "reservations", "specific")}

    def key(in_stack: str, in_object: str) -> str:
        return f"`compute_classes.{name}.{in_stack}`" if ours else f"`spec.{in_object}` of ComputeClass {name}"

    return Settings(
        machine=key("priorities[].machine_type", "priorities[].machineType"),
        capacity=key("priorities[].capacity", "priorities[].spot"),
        reservation=key("priorities[].reservation", "priorities[].reservations"),
        topology=key("topology", "priorities[].tpu.topology"),
        placement=key("priorities[].placement_policy", "priorities[].placement"),
        zones=key("zones", "priorities[].location.zones"),
        limits=f"`compute_classes.{name}.max_count`{_AND_CPUS}" if ours else "`cluster_autoscaling.limits`",
        priorities=key("priorities", "priorities"),
        migration=key("active_migration", "activeMigration.optimizeRulePriority"),
        fallbacks=f"have other machines or capacity types added to {key('priorities', 'priorities')}",
        reservation_name=reserved.pop() if len(reserved) == 1 else "NAME",
        are_flags=False,
    )


def is_stack_pool(evidence: Evidence, name: str) -> bool:
    """Whether the pool comes from `node_pools`. Those of the stack's classes are taken to."""
    # No stack may use such a name, even for a pool that NAP has let go of.
    if pools.is_naps(evidence, name) or node_pools.is_naps(name) or name == labels.SYSTEM_POOL:
        return False
    if not evidence.profile or name in evidence.profile.flavors:
        return True
    classes = (one.name for one in evidence.all("ComputeClass") if is_stack_class(evidence, one.name))
    return any(name in strings(rule, "nodepools") for one in classes for rule in rules_with_fixed_pools(evidence, one))


def _of_pool(evidence: Evidence, name: str) -> Settings:
    ours = is_stack_pool(evidence, name)

    def key(in_stack: str) -> str:
        return f"`node_pools.{name}.{in_stack}`" if ours else f"the {in_stack.replace('_', ' ')} of node pool {name}"

    return Settings(
        machine=key("machine_type"),
        capacity=key("capacity"),
        reservation=key("reservation"),
        topology=key("topology"),
        placement=key("placement_policy"),
        zones=key("zones"),
        fallbacks="use a --compute-class with fallbacks",
        are_flags=False,
    )


def how_to_enlarge(evidence: Evidence, name: str) -> str:
    """How to let a node pool have more nodes, as a clause."""
    if name == labels.SYSTEM_POOL:
        return "raise `cluster.system_pool.max_nodes` and run `pulumi up`"
    if pools.is_naps(evidence, name):
        return "select the hardware in place of the pool, as --compute-type does, so that NAP can add another"
    pool = evidence.pool(name)
    fixed = bool(pool) and not dig(pool, "autoscaling", "enabled")
    if not is_stack_pool(evidence, name):
        command = "resize" if fixed else "update"
        return (
            f"enlarge the pool, which is not the stack's, with `gcloud container clusters {command} --node-pool={name}`"
        )
    if not pool:
        return f"raise `node_pools.{name}.max_nodes`, or `nodes` if its size is fixed, and run `pulumi up`"
    return f"raise `node_pools.{name}.{'nodes' if fixed else 'max_nodes'}` and run `pulumi up`"
