"""A Kubernetes object's identity, and what is known about it beside its body."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

Json = dict[str, Any]

KUEUE_GROUP = "kueue.x-k8s.io"
JOBSET_GROUP = "jobset.x-k8s.io"
RBAC_GROUP = "rbac.authorization.k8s.io"
ADMISSION_GROUP = "admissionregistration.k8s.io"
CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
NAMESPACE = ("", "Namespace")
SECRET = ("", "Secret")
VOLUME_TYPES = (("", "PersistentVolumeClaim"), ("", "PersistentVolume"))
LOCAL_QUEUE = (KUEUE_GROUP, "LocalQueue")
CLUSTER_QUEUE = (KUEUE_GROUP, "ClusterQueue")
QUEUE_TYPES = (LOCAL_QUEUE, CLUSTER_QUEUE, (KUEUE_GROUP, "Cohort"), (KUEUE_GROUP, "ResourceFlavor"))
HELM_RELEASE = ("helm.sh", "Release")
WEBHOOK_GATE = ("gkenap", "WebhookGate")
PROBE_POD = {"restartPolicy": "Never", "containers": [{"name": "probe", "image": "probe"}]}
CONTROLLERS = {("apps", "Deployment"), ("apps", "StatefulSet"), ("apps", "DaemonSet"), ("", "Pod")}


class Key(NamedTuple):
    """What makes an object the same object to Kubernetes: no file, position or API version."""

    group: str
    kind: str
    namespace: str
    name: str

    @property
    def type(self) -> tuple[str, str]:
        return self.group, self.kind

    def __str__(self) -> str:
        kind = f"{self.kind}.{self.group}" if self.group else self.kind
        return "/".join(part for part in (kind, self.namespace, self.name) if part)


@dataclass(frozen=True)
class Item:
    body: Json
    origin: str
    """Where the user can find it: `file:line`, or a config key."""
    source: str
    """The name of its entry or add-on."""
    depends_on: tuple[str, ...] = ()
    wait: bool = True
    from_addon: bool = False
    generated: bool = False
    """Made from the stack's config, not read from a manifest."""
    secret: bool = False
    """It was made from secret config, so its whole content is secret."""

    @property
    def key(self) -> Key:
        return key_of(self.body)

    @property
    def is_platform(self) -> bool:
        """Whether it is part of the platform itself. No controller changes the fields that the stack gives these."""
        return self.from_addon or self.generated or self.source == "kueue-config" or self.key.type == CRD


def key_of(body: Mapping[str, Any]) -> Key:
    metadata = body["metadata"]
    return Key(body["apiVersion"].rpartition("/")[0], body["kind"], metadata.get("namespace") or "", metadata["name"])


def new_object(api_version: str, kind: str, name: str, namespace: str = "", /, **fields: Any) -> Json:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    if labels := fields.pop("labels", None):
        metadata["labels"] = labels
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def dig(data: Any, *path: str) -> Any:
    """The value at a path, or None. Users' objects can have anything anywhere."""
    for part in path:
        data = data.get(part) if isinstance(data, dict) else None
    return data


def each(data: Any, *path: str) -> list[Json]:
    """The mappings in the list at a path."""
    found = dig(data, *path)
    return [entry for entry in found if isinstance(entry, dict)] if isinstance(found, list) else []


def strings(data: Any, *path: str) -> list[str]:
    found = dig(data, *path)
    return [entry for entry in found if isinstance(entry, str)] if isinstance(found, list) else []


def defined_type(crd: Json) -> tuple[str, str]:
    """The group and kind that a CRD defines."""
    return str(dig(crd, "spec", "group")), str(dig(crd, "spec", "names", "kind"))


def pod_templates(body: Json) -> Iterator[Json]:
    """Whatever has `spec.containers`, at any depth: a Pod, or the templates of any kind of workload."""
    pending = [] if key_of(body).type == CRD else [body]
    while pending:
        value = pending.pop()
        if each(value, "spec", "containers"):
            yield value
        elif isinstance(value, dict | list):
            pending.extend(value.values() if isinstance(value, dict) else value)


def label_value(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text)[:63].strip("-_.")


def merged(base: Mapping[str, Any], override: Mapping[str, Any]) -> Json:
    """Mappings merge, and anything else replaces, as in Helm's values."""
    result = dict(base)
    for key, value in override.items():
        both = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both else value
    return result


def selects(selector: Any, labels: Any, *, complete: bool = True) -> bool:
    """With labels that are not `complete`, a test of an unknown label passes: waiting needlessly is the safe error."""
    match_labels = dig(selector, "matchLabels")
    equal = match_labels.items() if isinstance(match_labels, dict) else []
    tests = [*each(selector, "matchExpressions"), *({"key": k, "operator": "In", "values": [v]} for k, v in equal)]
    for test in tests:
        value = dig(labels, str(test.get("key")))
        listed = value in strings(test, "values")
        passes = {"In": listed, "NotIn": not listed, "Exists": value is not None, "DoesNotExist": value is None}
        if not passes.get(str(test.get("operator")), True) and (complete or value is not None):
            return False
    return True
