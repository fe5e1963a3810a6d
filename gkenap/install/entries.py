"""The entries of `apply_manifests`, and what they must leave room for."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from gkenap.config.load import HIDDEN, Stack
from gkenap.config.model import Manifest
from gkenap.errors import Problem, Refused, refuse_if
from gkenap.install.objects import Item, dig, each, key_of, merged
from gkenap.plan.addons import operator_owns_device_plugin
from gkenap.plan.build import Plan
from gkenap.quantities import parse_resources
from gkenap.sources.download import Downloads
from gkenap.sources.kube_yaml import Document, parse_manifest
from gkenap.sources.source import load_source
from gkenap.sources.template import render

# What the allowance for GKE's own DaemonSets has to spare.
_SPARE = {"cpu": 100, "memory": 256}
_ON_JOBS_NODES = (
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "cloud.google.com/gke-accelerator",
    "cloud.google.com/gke-gpu",
)


def entry_items(stack: Stack, downloads: Downloads) -> list[Item]:
    items: list[Item] = []
    problems: list[Problem] = []
    for index, entry in enumerate(stack.config.apply_manifests):
        # Only `up` can decrypt an entry whose content or source is itself a secret.
        readable = entry.enable and HIDDEN not in (entry.content, entry.source)
        try:
            documents = _documents(stack, entry, downloads, f"apply_manifests[{index}]") if readable else []
        except Refused as refused:
            problems += refused.problems
            continue
        name = entry_name(entry, documents)
        for document in documents:
            item = Item(document.body, document.origin, name, tuple(entry.depends_on), entry.wait_for_rollout)
            if entry.namespace and not key_of(item.body).namespace:
                item = replace(item, body=merged(item.body, {"metadata": {"namespace": entry.namespace}}))
            # Pulumi says only that some value under the key is secret, so whatever could hold one is.
            from_config = bool(entry.content or entry.template_vars)
            items.append(replace(item, secret=from_config and "apply_manifests" in stack.secret_keys))
    refuse_if(problems)
    return items


def entry_name(entry: Manifest, documents: Sequence[Document]) -> str:
    if entry.name:
        return entry.name
    if basename := PurePosixPath(urlsplit(entry.source or "").path).name:
        for suffix in (".tftpl", ".yaml", ".yml", ".json"):
            basename = basename[: -len(suffix)] if basename.lower().endswith(suffix) else basename
        return basename
    # From an identity, not the content: editing the content renames nothing.
    first = min((str(key_of(document.body)) for document in documents), default="")
    return f"gkenap-raw-{hashlib.sha256(first.encode()).hexdigest()[:7]}"


def _documents(stack: Stack, entry: Manifest, downloads: Downloads, where: str) -> list[Document]:
    if entry.source and entry.content is None:
        variables = entry.template_vars
        return load_source(
            entry.source,
            base=stack.folder,
            template_vars=variables,
            sha256=entry.sha256,
            downloads=downloads,
            where=where,
        )
    if entry.content is None or entry.source:
        raise Refused(Problem(where, "needs exactly one of `source` and `content`", "give one"))
    if entry.sha256:
        raise Refused(Problem(f"{where}.sha256", "pins a source, and this entry has inline content", "remove it"))
    origin = f"{where}.content"
    text = render(entry.content, entry.template_vars, origin) if entry.template_vars else entry.content
    return parse_manifest(text, origin)


def _meets_jobs(pod: object) -> bool:
    """False for a DaemonSet that picks nodes by a label that jobs' nodes may lack. `inspect` sees it if they do not."""
    required = dig(pod, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    tests = [test for term in each(required, "nodeSelectorTerms") for test in each(term, "matchExpressions")]
    keys = [test.get("key") for test in tests if test.get("operator") in ("In", "Exists")]
    selector = dig(pod, "nodeSelector")
    return all(
        str(key).startswith(_ON_JOBS_NODES) for key in [*keys, *(selector if isinstance(selector, dict) else [])]
    )


def node_problems(plan: Plan, items: Sequence[Item]) -> Iterator[Problem]:
    """The user's DaemonSets must leave jobs the room that the quotas promise, and bring a driver if GKE does not."""
    daemon_sets = [item for item in items if item.key.type == ("apps", "DaemonSet") and not item.from_addon]
    if operator_owns_device_plugin(plan.config) and not any("driver-installer" in d.key.name for d in daemon_sets):
        yield Problem(
            "nvidia_gpu_operator.values.devicePlugin.enabled",
            "is true, which also ends GKE's driver installation, and nothing else here installs a driver",
            "add Google's nvidia-driver-installer DaemonSet to apply_manifests, or leave the plugin to GKE",
        )
    requested: Counter[str] = Counter()
    for item in daemon_sets:
        pod = dig(item.body, "spec", "template", "spec")
        for container in each(pod, "containers") if _meets_jobs(pod) else []:
            try:
                sizes = [parse_resources(dig(container, "resources", part)) for part in ("limits", "requests")]
            except (ValueError, AttributeError):
                yield Problem(item.origin, "a container's resources are not quantities", "write them as 500m or 1Gi")
                continue
            requested.update(sizes[0] | sizes[1])
    reserve = plan.profile.daemonset_reserve
    if any(requested[name] > reserve[name] + spare for name, spare in _SPARE.items()):
        yield Problem(
            "cluster_autoscaling.daemonset_reserve",
            f"is too small: your DaemonSets take {requested['cpu']}m CPU and {requested['memory']} MiB of a node, "
            "so a job that takes a whole machine would never fit",
            f"set it to {{cpu_millis: {requested['cpu']}, memory_mib: {requested['memory']}}}",
        )
