"""The Profile: all that the job helper knows about a cluster, as one versioned, non-secret JSON document."""

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar, cast, get_args, get_origin

from gkenap.catalog.machines import Machine, catalog
from gkenap.errors import Problem, Refused
from gkenap.quantities import Resources

FORMAT = 1
PACKED_FORMAT = 2
_MOST_UNPACKED_BYTES = 64 * 2**20


def region_of(location: str) -> str:
    return "-".join(location.split("-")[:2])


@dataclass(frozen=True)
class ClusterInfo:
    name: str
    location: str = ""
    project: str = ""
    nap: bool = True
    version: str = ""
    """The GKE version, where it is known."""
    zones: list[str] = field(default_factory=list)

    @property
    def region(self) -> str:
        return region_of(self.location)


@dataclass(frozen=True)
class Connection:
    """Either a GKE endpoint, reached with Google's auth plugin, or a context in a kubeconfig."""

    server: str = ""
    certificate_authority_data: str = ""
    kubeconfig: str = ""
    """As the stack file has it, so a relative path starts at the project's folder."""
    context: str = ""


@dataclass(frozen=True)
class Flavor:
    """One kind of hardware with a quota of its own, and the Kueue ResourceFlavor of the same name."""

    name: str
    kind: Literal["general", "machine", "class", "pool"]
    """The CPU-only allowance, a machine type in the limits, a compute class, or a static pool without one."""
    queue: str
    """The LocalQueue that leads to it, in each team's namespace. In an existing namespace, `default` is `gkenap`."""
    machines: list[str]
    """The machine types that may serve it. Empty for the allowance, which takes any general machine."""
    slots: int
    """How many whole-machine Pods, of its smallest machine, may run at once; for the allowance, how many CPUs."""
    quota: Resources
    """What Kueue admits in all."""
    default_request: Resources = field(default_factory=dict)
    """For a class, the Pod that each of its priorities can serve."""
    capacities: list[str] = field(default_factory=list)
    """The capacity types that it is fixed to, in order. Empty when the job chooses."""
    topology: str = ""
    queued: bool = False
    rdma_nics: int = 0
    boot_disk_gib: int = 0
    """The smallest that its nodes may have; 0 if that is not known."""
    max_run_seconds: int = 0
    """For a class that is all flex-start, how long its longest-lived nodes last."""
    usd_hour: float | None = None
    """For a class, the plan's worst case, if every price is known."""


@dataclass(frozen=True)
class Quota:
    guaranteed: Resources
    maximum: Resources
    """With everything borrowed that may be."""
    node_labels: dict[str, str] = field(default_factory=dict)
    node_taints: list[dict[str, str]] = field(default_factory=list)
    """These two are set only for the user's own flavors, which jobs are matched against."""


@dataclass(frozen=True)
class Queue:
    name: str
    cluster_queue: str
    quotas: dict[str, Quota]
    """By flavor."""


@dataclass(frozen=True)
class Team:
    name: str
    namespace: str
    queues: list[Queue]
    service_account: str = ""
    members: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Profile:
    cluster: ClusterInfo
    limits: dict[str, int]
    """Each NAP resource type's maximum: cores, GiB, GPUs or TPU chips."""
    machines: dict[str, Machine]
    """The machines that the stack names."""
    flavors: dict[str, Flavor]
    teams: dict[str, Team]
    priorities: dict[str, int]
    queueing: Literal["generated", "custom", "off"]
    addons: dict[str, str]
    """The version of each add-on that is there; empty for one that someone else installed."""
    daemonset_reserve: Resources = field(default_factory=dict)
    connection: Connection | None = None

    @cached_property
    def all_machines(self) -> Mapping[str, Machine]:
        return {**catalog(), **self.machines}

    def to_dict(self) -> dict[str, Any]:
        data = {"format": FORMAT, **asdict(self)}
        if self.connection is None:
            del data["connection"]
        return data

    def packed(self) -> dict[str, Any]:
        """The form of the stack's output. Pulumi prints outputs after every `up`, and this is one line, not 700."""
        text = json.dumps(self.to_dict(), separators=(",", ":"))
        return {"format": PACKED_FORMAT, "packed": base64.b64encode(zlib.compress(text.encode())).decode()}

    def found_from(self, project_folder: Path) -> "Profile":
        """The Profile with a kubeconfig path that holds in any folder."""
        if not self.connection or not self.connection.kubeconfig:
            return self
        file = project_folder / Path(self.connection.kubeconfig).expanduser()
        return replace(self, connection=replace(self.connection, kubeconfig=str(file)))


def parse_profile(document: str | Mapping[str, Any], where: str) -> Profile:
    """Reads the Profile itself, or the stack's outputs that hold it."""
    fix = "write one with `pulumi stack output profile --json`, or `gkenap plan STACK --json`"
    try:
        data = _loads(document if isinstance(document, str) else json.dumps(document))
        data = data.get("profile", data)
        if data["format"] == PACKED_FORMAT and "packed" in data:
            data = _loads(zlib.decompressobj().decompress(base64.b64decode(data["packed"]), _MOST_UNPACKED_BYTES))
        if data["format"] > FORMAT:
            rule = f"has format {data['format']}, which is newer than this gkenap"
            raise Refused(Problem(where, rule, "upgrade gkenap"))
        return _build(
            Profile,
            data,
            cluster=_build(ClusterInfo, data["cluster"]),
            machines={name: _build(Machine, machine) for name, machine in data["machines"].items()},
            flavors={name: _build(Flavor, flavor) for name, flavor in data["flavors"].items()},
            teams={name: _team(team) for name, team in data["teams"].items()},
            connection=_build(Connection, data["connection"]) if data.get("connection") else None,
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, zlib.error) as error:
        raise Refused(Problem(where, f"is not a gkenap Profile ({type(error).__name__}: {error})", fix)) from error


def _loads(text: str | bytes) -> Any:
    # Pulumi hands whole numbers back as floats.
    return json.loads(text, parse_float=_number, parse_constant=str)


def _number(text: str) -> float:
    value = float(text)
    return int(value) if value.is_integer() else value


def _team(data: Mapping[str, Any]) -> Team:
    queues = [
        _build(Queue, queue, quotas={flavor: _build(Quota, quota) for flavor, quota in queue["quotas"].items()})
        for queue in data["queues"]
    ]
    return _build(Team, data, queues=queues)


_T = TypeVar("_T", Profile, ClusterInfo, Connection, Flavor, Machine, Quota, Queue, Team)


def _build(kind: type[_T], data: Mapping[str, Any], **parsed: Any) -> _T:
    """Unknown keys are ignored: a later release may add some without a new format."""
    known = {each.name: data[each.name] for each in fields(kind) if each.name in data}
    for each in fields(kind):
        if each.name in known.keys() - parsed.keys() and not _conforms(known[each.name], each.type):
            raise TypeError(f"{each.name} of a {kind.__name__} cannot be {known[each.name]!r:.60}")
    return kind(**{**known, **parsed})


def _conforms(value: object, annotation: Any) -> bool:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return value in arguments
    if origin in (list, dict):
        items = value.values() if isinstance(value, dict) else value
        return isinstance(value, origin) and all(_conforms(item, arguments[-1]) for item in cast(Any, items))
    if origin:
        return any(_conforms(value, choice) for choice in arguments)
    return isinstance(value, (int, float) if annotation is float else annotation)
