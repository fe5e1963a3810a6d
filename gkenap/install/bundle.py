"""Everything that `up` puts into the cluster, in order."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from gkenap.config.load import HIDDEN, Stack
from gkenap.errors import Problem, Refused, refuse_if
from gkenap.install.classes import compute_class
from gkenap.install.controllers import JOBSET_PROBE, release_items
from gkenap.install.daemon_sets import node_problems
from gkenap.install.entries import check_entries, entry_items, names_without_objects
from gkenap.install.gpu_addons import gpu_addon_items
from gkenap.install.normalize import applied_form, by_identity, scoped
from gkenap.install.objects import (
    CRD,
    HELM_RELEASE,
    JOBSET_GROUP,
    KUEUE_GROUP,
    NAMESPACE,
    SECRET,
    Item,
    Json,
    Key,
    defined_type,
    each,
    key_of,
    label_value,
)
from gkenap.install.order import Order, install_order
from gkenap.install.queues import queue_objects
from gkenap.install.teams import profile_objects, team_objects
from gkenap.plan.addons import operator_owns_device_plugin
from gkenap.plan.build import Plan, plan_stack
from gkenap.plan.context import LiveCluster, mode_of
from gkenap.sources.download import Downloads

BUILT_IN_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
_PUBLIC_FIELDS = ("apiVersion", "kind", "metadata")


@dataclass(frozen=True)
class Bundle:
    items: dict[Key, Item]
    order: Order
    served: dict[tuple[str, str], list[str]]
    """The versions of each kind whose CRD is among the items."""
    empty_files: dict[str, str]
    """The manifest files that have no object, each with the label that its entry gives to objects."""
    remake: Callable[[Plan], "Bundle"] = field(compare=False, repr=False)
    """Makes the same stack's bundle for an amended plan."""

    def versions(self, key: Key) -> list[str]:
        return self.served.get(key.type, [])

    def in_order(self) -> Iterator[Item]:
        """The Kubernetes objects: no gates and no Helm releases."""
        keys = (key for stage in self.order.stages for key in stage)
        return (self.items[key] for key in keys if key in self.items and key.type != HELM_RELEASE)


def plan_and_bundle(stack: Stack, downloads: Downloads, live: LiveCluster | None = None) -> tuple[Plan, Bundle]:
    try:
        plan = plan_stack(stack, live, downloads)
    except Refused as refused:
        raise refused.along_with(lambda: check_entries(stack, downloads)) from None
    bundle = make_bundle(stack, plan, downloads)
    doubts = _unprovided(bundle) if mode_of(stack.config) == "new" else []
    empty = [f"{file} has no objects." for file in bundle.empty_files]
    return replace(plan, notes=[*plan.notes, *doubts, *empty]), bundle


def make_bundle(stack: Stack, plan: Plan, downloads: Downloads) -> Bundle:
    secret_queues = "kueue" in stack.secret_keys
    entries, empty_files = entry_items(stack, downloads)
    if plan.config.kueue.config_path and not plan.kueue_config:
        empty_files["kueue.config_path"] = "kueue-config"
    own = [
        *_generated(plan),
        *(Item(doc.body, doc.origin, "kueue-config", secret=secret_queues) for doc in plan.kueue_config),
        *gpu_addon_items(plan, stack.folder, secret_values="nvidia_gpu_operator" in stack.secret_keys),
        *entries,
    ]
    with_queues = {item.key.namespace or "default" for item in own if item.key.type == (KUEUE_GROUP, "LocalQueue")}
    releases = [item for addon in ("kueue", "jobset") for item in release_items(plan, addon, downloads, with_queues)]
    items = by_identity(scoped([*releases, *own]))
    served = {
        defined_type(item.body): [
            str(version.get("name")) for version in each(item.body, "spec", "versions") if version.get("served")
        ]
        for key, item in items.items()
        if key.type == CRD
    }
    refuse_if([*node_problems(plan, own), *_version_problems(items.values(), served)])
    probes = [Item(JOBSET_PROBE, "jobset", "jobset")] if plan.profile.addons.get("jobset") else []
    order = install_order(items, probes, names_without_objects(stack.config))
    backends = {key for gate in order.gates.values() for key in gate.backends}
    return Bundle(
        {key: applied_form(item, stack.name, serves_webhook=key in backends) for key, item in items.items()},
        order,
        served,
        {file: label_value(entry) for file, entry in empty_files.items()},
        partial(make_bundle, stack, downloads=downloads),
    )


def _version_problems(items: Iterable[Item], served: dict[tuple[str, str], list[str]]) -> Iterator[Problem]:
    spelled = {(group, kind.lower()): kind for group, kind in served}
    for item in items:
        versions = served.get(item.key.type)
        if versions is None and (kind := spelled.get((item.key.group, item.key.kind.lower()))):
            yield Problem(item.origin, f"{item.key.kind} is not a kind of {item.key.group}", f"write {kind}")
        if versions and item.body["apiVersion"].rpartition("/")[2] not in versions:
            rule = f"{item.key} is {item.body['apiVersion']}, but its CRD in this stack serves {', '.join(versions)}"
            yield Problem(item.origin, rule, "use one of those, or install a release that has this one")


def _unprovided(bundle: Bundle) -> list[str]:
    """What a new cluster will lack. These are not refused, since an operator may create it as it runs."""
    namespaces = {*BUILT_IN_NAMESPACES, *(key.name for key in bundle.items if key.type == NAMESPACE)}
    missing: dict[str, str] = {}
    for key, item in bundle.items.items():
        if key.namespace and key.namespace not in namespaces and not item.depends_on:
            missing.setdefault(f"the namespace {key.namespace}", item.origin)
        if key.group in (KUEUE_GROUP, JOBSET_GROUP) and key.type not in bundle.served and not item.depends_on:
            missing.setdefault(f"the CRD for {key.kind}", item.origin)
    return [f"{origin} needs {what}, which nothing in the stack creates." for what, origin in missing.items()]


def _generated(plan: Plan) -> Iterator[Item]:
    def items(source: str, origin: str, bodies: Iterable[Json]) -> Iterator[Item]:
        return (Item(body, origin, source, generated=True) for body in bodies)

    gke_runs_gpus = not operator_owns_device_plugin(plan.config)
    classes = (compute_class(planned, gke_runs_gpus=gke_runs_gpus) for planned in plan.classes)
    yield from items("compute_classes", "compute_classes", classes)
    yield from items("teams", "teams", team_objects(plan))
    yield from items("profile", "the Profile", profile_objects(plan.profile))
    if plan.profile.queueing == "generated":
        yield from items(
            "queues", "the generated queues (kueue.config_path replaces them)", queue_objects(plan.profile)
        )


def is_kept(item: Item) -> bool:
    """Whether it stays when it leaves the stack. Deleting these would delete objects that are not ours."""
    key = item.key
    return key.type == CRD or (key.type == NAMESPACE and (item.from_addon or key.name in BUILT_IN_NAMESPACES))


def secret_fields(item: Item) -> list[str]:
    if item.secret:
        return [name for name in item.body if name not in _PUBLIC_FIELDS]
    return [name for name in ("data", "stringData") if name in item.body and key_of(item.body).type == SECRET]


def redacted(item: Item) -> Json:
    def hide(value: object) -> object:
        return dict.fromkeys(value, HIDDEN) if isinstance(value, dict) else HIDDEN

    return {**item.body, **{name: hide(item.body[name]) for name in secret_fields(item)}}
