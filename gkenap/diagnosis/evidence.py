"""Everything that was read, from a cluster or from files. Rules see nothing else."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from gkenap.diagnosis.fields import event_subject, name_of, namespace_of
from gkenap.kube.fields import NEVER, Json, mappings_at, number, text
from gkenap.profile import Profile

CONTROLLERS = {"kueue": "Kueue", "jobset": "JobSet"}
AUTOSCALER_STATUS = "cluster-autoscaler-status"


def controller_home(addon: str) -> tuple[str, str]:
    """The namespace and name of its Deployment."""
    return f"{addon}-system", f"{addon}-controller-manager"


@dataclass
class Evidence:
    now: datetime = NEVER
    objects: list[Json] = field(default_factory=list)
    """Kubernetes objects, events among them."""
    searched: set[str] = field(default_factory=set)
    """What was listed, as `Kind` or `Kind/namespace`. Only there does absence mean that an object does not exist."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each source that is missing could not be read."""
    subject: Json = field(default_factory=dict)
    """The kind, namespace and name of the job or Pod that this is about."""
    profile: Profile | None = None
    cluster: Json = field(default_factory=dict)
    """GKE's description of the cluster."""
    operations: list[Json] = field(default_factory=list)
    logs: list[Json] = field(default_factory=list)
    """Entries of the autoscaler's visibility log."""
    probes: Json = field(default_factory=dict)
    """What `doctor` tried: the error of `login` and of `webhooks`, empty if it worked, and the `missing_tools`."""

    def all(self, kind: str) -> list[Json]:
        return self._by_kind.get(kind, [])

    def find(self, kind: str, name: str, namespace: str = "") -> Json:
        return self._by_name.get((kind, namespace, name), {})

    def covers(self, kind: str, namespace: str = "") -> bool:
        return kind in self.searched or f"{kind}/{namespace}" in self.searched

    def lacks(self, kind: str, name: str, namespace: str = "") -> bool:
        return self.covers(kind, namespace) and not self.find(kind, name, namespace)

    def events_of(self, body: Json) -> list[Json]:
        """Without those of an earlier object of the same name."""
        uid = text(body, "metadata", "uid")
        found = self._events.get((text(body, "kind"), namespace_of(body), name_of(body)), [])
        return [event for event in found if not uid or text(event_subject(event), "uid") in ("", uid)]

    @property
    def version(self) -> str:
        """The control plane's. The Profile's is only a least version, so it proves nothing."""
        return text(self.cluster, "currentMasterVersion")

    @property
    def nap(self) -> bool | None:
        if self.cluster:
            return text(self.cluster, "autoscaling", "enableNodeAutoprovisioning") == "True"
        return self.profile.cluster.nap if self.profile else None

    @cached_property
    def limits(self) -> dict[str, int]:
        """The live NAP limits, or else the planned ones."""
        if not self.cluster:
            return self.profile.limits if self.profile else {}
        live = mappings_at(self.cluster, "autoscaling", "resourceLimits")
        return {text(limit, "resourceType"): number(limit, "maximum") for limit in live}

    @property
    def limits_source(self) -> str:
        return "the cluster's live settings" if self.cluster else "the Profile, since the live settings were not read"

    @property
    def gcloud_target(self) -> tuple[str, str]:
        """The cluster's name and its --location flag, for a command to paste."""
        location = text(self.cluster, "location") or text(self.cluster, "zone") or "LOCATION"
        return text(self.cluster, "name") or "CLUSTER", f"--location={location}"

    def pool(self, name: str) -> Json:
        return next((pool for pool in mappings_at(self.cluster, "nodePools") if pool.get("name") == name), {})

    @cached_property
    def _by_kind(self) -> dict[str, list[Json]]:
        found = defaultdict(list)
        for (kind, _, _), body in self._by_name.items():
            found[kind].append(body)
        return found

    @cached_property
    def _by_name(self) -> dict[tuple[str, str, str], Json]:
        """An object that was read twice counts once."""
        return {
            (text(body, "kind"), namespace_of(body), name_of(body) or str(index)): body
            for index, body in enumerate(self.objects)
        }

    @cached_property
    def _events(self) -> dict[tuple[str, str, str], list[Json]]:
        found = defaultdict(list)
        for event in self.all("Event"):
            about = event_subject(event)
            found[text(about, "kind"), text(about, "namespace") or namespace_of(event), text(about, "name")].append(
                event
            )
        return found
