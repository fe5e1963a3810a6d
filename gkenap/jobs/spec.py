"""What a researcher asks for: from flags, from a YAML file, or from Python."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path, PurePosixPath
from typing import Any

from gkenap.catalog.offers import CAPACITIES, RESOURCE_NAME, parse_reservation
from gkenap.errors import Problem, refuse_if, suggest
from gkenap.quantities import parse_amount, parse_duration

_DNS_LABEL = r"[a-z0-9]+(?:-+[a-z0-9]+)*"
DNS_NAME = rf"(?![a-z0-9.-]{{254}}){_DNS_LABEL}(?:\.{_DNS_LABEL})*"
_LABEL_VALUE = r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
IMAGE_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
# The grammar by which the kubelet reads an image: registry, path, tag and digest.
_IMAGE = (
    rf"(?:(?i:{DNS_NAME}|\[[0-9a-f:]+\])(?::\d+)?/)?(?![^:@]{{256}}){IMAGE_PART}(?:/{IMAGE_PART})*"
    r"(?::\w[\w.-]{0,127})?(?:@(?:sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}))?"
)
LEAST_MEMORY_MIB = 16
_NAME_RULE = "lower-case letters and digits, with hyphens or dots between them"
_MOST_PODS = 100_000
# Linux refuses to start a program with a longer argument or variable.
_MOST_ARGUMENT_BYTES = 128 * 1024 - 256


@dataclass(frozen=True)
class Job:
    """Each field is the flag of the same name, and a key in a job file."""

    name: str = ""
    compute_type: str | None = None
    compute_class: str | None = None
    node_pool: str | None = None
    image: str | None = None
    base_image: str | None = None
    build_context: str | Path | None = None
    command: str | Sequence[str] | None = None
    """Text is run by `/bin/sh -c`; a list is run as it is."""
    num_nodes: int | None = None
    num_slices: int = 1
    topology: str | None = None
    gke_nap_provisioning: str | None = None
    gke_nap_reservation: str | None = None
    placement_policy: str | None = None
    cpu: str | float | None = None
    memory: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    secret: Mapping[str, str] = field(default_factory=dict)
    """Variable name to `SECRET/KEY`."""
    mount: Sequence[str] = ()
    image_pull_secret: Sequence[str] = ()
    service_account: str | None = None
    team: str | None = None
    queue: str | None = None
    priority: str | None = None
    restarts: int = 0
    time_limit: str | None = None
    """A duration, or `none`. Left out, it is set only where the nodes have an end."""
    expire_after: str = "7d"
    grace_period: str = "30s"

    @property
    def capacity(self) -> str | None:
        return (self.gke_nap_provisioning or "").lower() or ("reservation" if self.gke_nap_reservation else None)

    @property
    def limit_seconds(self) -> int | None:
        return _parse_limit(self.time_limit) if self.time_limit else None


def _parse_limit(text: str) -> int | None:
    return None if text.strip().lower() == "none" else parse_duration(text)


@dataclass(frozen=True)
class Mount:
    scheme: str
    """`gs`, `secret`, or empty for a PersistentVolumeClaim."""
    source: str
    folder: str
    target: str
    read_only: bool


def parse_mount(text: str) -> Mount:
    match = re.fullmatch(r"(?:(gs|secret)://)?([a-z0-9][a-z0-9._-]*)(?:/([^:,]*))?:(/[^:]+?)(?::((?i:ro|rw)))?", text)
    if not match or (match[3] and match[1] != "gs"):
        raise ValueError(
            "is not a mount: write gs://BUCKET[/DIR], secret://NAME or a claim's name, then :/PATH[:ro|:rw]"
        )
    scheme, source, folder, target, mode = match.groups("")
    if scheme != "gs" and not re.fullmatch(DNS_NAME, source):
        raise ValueError(f"names {source}, but a Secret or a claim has {_NAME_RULE}")
    return Mount(scheme, source, folder.strip("/"), str(PurePosixPath(target)), mode.lower() != "rw")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def load_job(path: Path) -> Job:
    from gkenap.sources.scalars import AS_TYPED
    from gkenap.sources.settings_yaml import load_settings

    defaults = {each.name: getattr(Job(), each.name) for each in fields(Job)}
    values: dict[str, Any] = {}
    problems = []
    for key, value in load_settings(path, AS_TYPED).items():
        name, where = str(key).lower().replace("-", "_"), f"{path}: {key}"
        if name not in defaults:
            problems.append(Problem(where, "is not a known key", suggest(name, defaults)))
        elif name in values:
            problems.append(Problem(where, "is given twice, in two spellings", "keep one"))
        elif value is not None:
            try:
                values[name] = _typed(name, value, defaults[name])
            except ValueError as error:
                problems.append(Problem(where, str(error)))
    refuse_if(problems)
    if "build_context" in values:
        values["build_context"] = path.parent / values["build_context"]
    return Job(**values)


def override(job: Job, flags: Mapping[str, Any]) -> Job:
    """A flag replaces the file's value, and also whatever in the file cannot go with it."""
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    capacity = ("gke_nap_provisioning", "gke_nap_reservation")
    reserving = given.get("gke_nap_provisioning", "").lower() == "reservation"
    rivals = {
        "image": ("base_image", "build_context"),
        "base_image": ("image",),
        "compute_type": ("compute_class", "node_pool"),
        "compute_class": ("compute_type", "node_pool", "placement_policy", *capacity),
        "node_pool": ("compute_type", "compute_class", *capacity),
        "gke_nap_provisioning": () if reserving else capacity,
        "gke_nap_reservation": capacity,
    }
    dropped: dict[str, Any] = {rival: None for name in given for rival in rivals.get(name, ())}
    for name, other in (("env", "secret"), ("secret", "env")):
        given[name] = {key: value for key, value in getattr(job, name).items() if key not in flags[other]} | flags[name]
    return replace(job, **dropped | given)


def _typed(name: str, value: Any, default: Any) -> Any:
    if name == "num_nodes" or isinstance(default, int):
        if not re.fullmatch(r"-?\d{1,9}", str(value).strip()):
            raise ValueError(f"{value!r} must be a whole number")
        return int(value)
    if isinstance(default, dict):
        if not isinstance(value, dict):
            raise ValueError("must be a mapping of names to values")
        return {str(key): _text(each, f"{key}: ") for key, each in value.items()}
    if isinstance(value, list) and (name == "command" or isinstance(default, tuple)):
        return [_text(each) for each in value]
    if isinstance(default, tuple):
        return [_text(value)]
    return _text(value)


def _text(value: Any, prefix: str = "") -> str:
    if not isinstance(value, str):
        raise ValueError(f"{prefix}must be text, and YAML read it as {value!r}: put it in quotes")
    return value


def spec_problems(job: Job) -> Iterator[Problem]:
    """What is wrong with the request on any cluster."""
    if not job.name:
        yield Problem("--name", "is required", "name the job")
    elif not re.fullmatch(r"[a-z]([a-z0-9-]*[a-z0-9])?", job.name):
        nearest = re.sub(r"[^a-z0-9]+", "-", job.name.lower()).strip("-") or "job"
        rule = f"{job.name!r} must be lower-case letters, digits and hyphens, from a letter to a letter or digit"
        yield Problem("--name", rule, f"use {nearest if nearest[0].isalpha() else 'job-' + nearest}")
    yield from _image_problems(job)
    if not job.command or (isinstance(job.command, str) and not job.command.strip()):
        yield Problem("--command", "is required", "give --command 'TEXT', or the program and its arguments after --")
    for name, least in (("num_nodes", 1), ("num_slices", 1), ("restarts", 0)):
        if (value := getattr(job, name)) is not None and not least <= value <= _MOST_PODS:
            yield Problem(flag(name), f"is {value}, and must be from {least} to {_MOST_PODS}", f"use {least} or more")
    if job.capacity and job.capacity not in CAPACITIES:
        yield Problem(
            "--gke-nap-provisioning", f"{job.capacity} is not a capacity type", suggest(job.capacity, CAPACITIES)
        )
    elif (job.capacity == "reservation") != bool(job.gke_nap_reservation):
        rule = "goes with `--gke-nap-provisioning reservation`, which requires it"
        yield Problem("--gke-nap-reservation", rule, "give both, or neither")
    yield from _value_problems(job)
    yield from _environment_problems(job)


def _image_problems(job: Job) -> Iterator[Problem]:
    if bool(job.image) == bool(job.base_image):
        yield Problem("--image", "exactly one of --image and --base-image is required", "give one")
    elif bool(job.base_image) != bool(job.build_context):
        yield Problem("--build-context", "goes with --base-image, which requires it", "give both, or use --image")
    elif not re.fullmatch(_IMAGE, image := job.image or job.base_image or "", re.ASCII):
        fix = "write it as [HOST/]PATH[:TAG][@sha256:DIGEST], with the path in lower case"
        yield Problem("--image" if job.image else "--base-image", f"{image!r} is not an image name", fix)
    if job.build_context and not Path(job.build_context).is_dir():
        yield Problem("--build-context", f"{job.build_context} is not a folder", "give the folder with your code")


def _value_problems(job: Job) -> Iterator[Problem]:
    checks: list[tuple[str, Any, Any]] = [
        ("gke_nap_reservation", job.gke_nap_reservation, _check_reservation),
        ("time_limit", job.time_limit, _parse_limit),
        *((name, getattr(job, name), parse_duration) for name in ("expire_after", "grace_period")),
        ("cpu", job.cpu, _check_cpu),
        ("memory", job.memory, _check_memory),
        *(("mount", text, parse_mount) for text in job.mount),
        *(("image_pull_secret", name, _check_name) for name in job.image_pull_secret),
        ("service_account", job.service_account, _check_name),
        ("placement_policy", job.placement_policy, _check_policy),
        ("priority", job.priority or None, _check_label),
    ]
    targets = {"/dev/shm"}
    for name, value, check in checks:
        try:
            parsed = None if value is None else check(value)
        except ValueError as error:
            yield Problem(flag(name), f"{value!r} {str(error).removeprefix(repr(value) + ' ')}")
            continue
        if isinstance(parsed, Mount):
            if parsed.target in targets:
                yield Problem("--mount", f"{parsed.target} is mounted twice", "give each mount its own path")
            targets.add(parsed.target)


def _check_cpu(value: object) -> None:
    if not parse_amount("cpu", value):
        raise ValueError("must be above zero")


def _check_memory(value: object) -> None:
    if parse_amount("memory", value) < LEAST_MEMORY_MIB:
        raise ValueError(f"is less than {LEAST_MEMORY_MIB} MiB: give a unit, as in 512Mi or 16Gi")


def _check_name(value: str) -> None:
    if not re.fullmatch(DNS_NAME, value):
        raise ValueError(f"must be {_NAME_RULE}")


def _check_policy(value: str) -> None:
    if not re.fullmatch(RESOURCE_NAME, value):
        raise ValueError("must be at most 63 lower-case letters, digits and hyphens, starting with a letter")


def _check_label(value: str) -> None:
    if not re.fullmatch(_LABEL_VALUE, value):
        raise ValueError("must be at most 63 letters and digits, with hyphens, underscores or dots between them")


def _check_reservation(value: str) -> None:
    project = parse_reservation(value).project
    if project and not re.fullmatch(_LABEL_VALUE, project):
        raise ValueError(
            f"is in the project {project}, which a node selector cannot hold: give the reservation's name alone "
            "if that is the cluster's project, or else have it put in a compute class"
        )


def _environment_problems(job: Job) -> Iterator[Problem]:
    for option, names in (("--env", job.env), ("--secret", job.secret)):
        for name in names:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]*", name):
                yield Problem(option, f"{name!r} is not a variable's name", "use letters, digits and underscores")
    for name, reference in job.secret.items():
        # The value is not repeated: it may be the secret itself, given by mistake.
        if not re.fullmatch(rf"{DNS_NAME}/(?!\.\.|\.$)[\w.-]{{1,253}}", reference, re.ASCII):
            yield Problem("--secret", f"{name} must refer to a Kubernetes Secret", f"write {name}=SECRET/KEY")
        if name in job.env:
            yield Problem("--secret", f"{name} is also set by --env", "keep one")
    command = [job.command] if isinstance(job.command, str) else list(job.command or [])
    for option, texts in (("--command", command), ("--env", list(job.env.values()))):
        if any(re.search("[\0\ud800-\udfff]", text) for text in texts):
            yield Problem(option, "has a NUL, or bytes that are not UTF-8, which a Pod cannot carry", "encode them")
        elif any(len(text.encode()) > _MOST_ARGUMENT_BYTES for text in texts):
            yield Problem(option, "is longer than the 128 KiB that Linux passes to a program", "ship it as a file")
