"""Reads a Cluster Toolkit blueprint, and hands each module that has a counterpart here to its converter."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gkenap.errors import Problem, Refused
from gkenap.project.apply_module import carry_manifests
from gkenap.project.carried import NO_EQUIVALENT, ImportResult, Settings
from gkenap.project.cluster_module import carry_existing_cluster, carry_new_cluster
from gkenap.project.expressions import Resolver
from gkenap.project.staging import Staging
from gkenap.sources.scalars import PULUMI
from gkenap.sources.settings_yaml import load_settings
from gkenap.sources.yaml_reader import read_yaml

_CLUSTERS = {"gke-cluster": carry_new_cluster, "pre-existing-gke-cluster": carry_existing_cluster}
_APPLY = "kubectl-apply"
_OTHER_MODULES = {
    "gke-node-pool": "put its machine type in `cluster_autoscaling.limits`, or the pool in `node_pools`",
    "gke-job-template": "submit jobs with `gkenap job submit`",
    "vpc": "a new cluster gets a VPC of its own, unless `cluster.network` names one",
    "pre-existing-vpc": "name it in `cluster.network`",
    "service-account": "the nodes and each team get accounts of their own",
    "cloud-storage-bucket": "create the bucket yourself, and name it in a team's `buckets`",
}
_OTHER_KEYS = {
    "terraform_backend": "`pulumi login` chooses where state is kept",
    "terraform_backend_defaults": "`pulumi login` chooses where state is kept",
    "outputs": "the stack's outputs are fixed",
}


@dataclass(frozen=True)
class _Module:
    id: str
    type: str
    """The last part of its source, which may be a path or a git address."""
    body: dict[str, Any]


def parse_variable(text: str) -> tuple[str, Any]:
    """The name and value in a `--var NAME=VALUE`. Whatever YAML would respell, as it does 1.30, stays text."""
    name, equals, value = text.partition("=")
    if not equals or not re.fullmatch(r"[\w-]+", name) or re.search("[\ud800-\udfff]", value):
        raise Refused(Problem("--var", f"{text!r} is not NAME=VALUE", "write it as region=us-central1"))
    if value.startswith(("[", "{")):
        return name, read_yaml(value, f"--var {name}", PULUMI)[0].value
    typed = PULUMI.resolve(value)
    if isinstance(typed, int) and str(typed).lower() == value:  # A boolean is an int too.
        return name, typed
    return name, value or None


def import_blueprint(path: Path, variables: Mapping[str, Any]) -> ImportResult:
    """The config and files that a blueprint amounts to. `variables` override its `vars`. Nothing is written."""
    blueprint = load_settings(path)
    carried = ImportResult()
    resolver = Resolver(path, {**_typed(blueprint.get("vars"), dict, f"{path}: vars"), **variables})
    modules = list(_modules(blueprint, path, carried))
    clusters = [module for module in modules if module.type in _CLUSTERS]
    if not clusters and not any(module.type == _APPLY for module in modules):
        rule = f"has no {', '.join(_CLUSTERS)} or {_APPLY} module under deployment_groups"
        raise Refused(Problem(str(path), rule, "give the blueprint itself; a deployment file's values go in --var"))

    staging = Staging(path)
    other_clusters = [module.id for module in clusters[1:]]
    for module in modules:
        uses = module.body.get("use") or []
        if module.id in other_clusters:
            carried.leave(module.id, "a stack has one cluster, and the first was taken")
        elif module.type in _CLUSTERS:
            _CLUSTERS[module.type](_settings(module, resolver, carried))
        elif module.type != _APPLY:
            carried.leave(f"{module.id} ({module.type})", _OTHER_MODULES.get(module.type, NO_EQUIVALENT))
        elif any(name in other_clusters for name in (uses if isinstance(uses, list) else [uses])):
            carried.leave(module.id, "is for another cluster")
        else:
            carry_manifests(_settings(module, resolver, carried), staging)

    for name in resolver.variables:
        if name not in resolver.used:
            carried.leave(f"vars.{name}", "nothing that came over uses it")
    if not clusters:
        carried.config = {"cluster": {"existing": True}, **carried.config}
        carried.notes.append("The blueprint has no cluster module, so the stack is for a cluster that exists.")
    for name in ("kueue", "jobset"):
        if name not in carried.config:
            carried.notes.append(
                f"gkenap installs {name} by default: set `install: false` or `existing: true` to stop it."
            )
    return carried


def _modules(blueprint: dict[str, Any], path: Path, carried: ImportResult) -> Iterator[_Module]:
    _leave_others(blueprint, "", ("blueprint_name", "vars", "deployment_groups"), carried)
    seen = set()
    for number, group in enumerate(_typed(blueprint.get("deployment_groups"), list, f"{path}: deployment_groups")):
        prefix = f"deployment_groups[{number}]"
        group = _typed(group, dict, f"{path}: {prefix}")
        _leave_others(group, f"{prefix}.", ("group", "modules"), carried)
        for index, body in enumerate(_typed(group.get("modules"), list, f"{path}: {prefix}.modules")):
            where = f"{path}: {prefix}.modules[{index}]"
            body = _typed(body, dict, where)
            if body.get("id") is None or not isinstance(body.get("source"), str):
                raise Refused(Problem(where, "needs an `id` and a `source`", "add them"))
            if (name := str(body["id"])) in seen:
                raise Refused(Problem(where, f"has the id {name}, as an earlier module does", "rename one"))
            seen.add(name)
            yield _Module(name, body["source"].partition("?")[0].strip().rstrip("/").rpartition("/")[2], body)


def _settings(module: _Module, resolver: Resolver, carried: ImportResult) -> Settings:
    _leave_others(module.body, f"{module.id}.", ("id", "source", "kind", "use", "settings"), carried)
    values = module.body.get("settings")
    # Toolkit's documentation shows the manifests directly under `settings`.
    if module.type == _APPLY and isinstance(values, list):
        values = {"apply_manifests": values}
    settings = Settings(values, module.id, resolver, carried)
    settings.inherit()
    return settings


def _leave_others(mapping: Mapping[str, Any], prefix: str, known: tuple[str, ...], carried: ImportResult) -> None:
    for key in mapping:
        if key not in known:
            carried.leave(prefix + key, _OTHER_KEYS.get(key, NO_EQUIVALENT))


def _typed(value: Any, kind: type, where: str) -> Any:
    if value is not None and not isinstance(value, kind):
        raise Refused(Problem(where, f"must be a {'mapping' if kind is dict else 'list'}", "check its indentation"))
    return value or kind()
