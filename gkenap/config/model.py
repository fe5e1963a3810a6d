"""The stack config's shape. A field's docstring is its description in the JSON Schema and in docs/config.md."""

from typing import Annotated, Any, Literal

from pydantic import Field

from gkenap.catalog.offers import Capacity
from gkenap.config.values import (
    Amount,
    Count,
    Dollars,
    Duration,
    Email,
    GkeVersion,
    Image,
    KmsKey,
    Label,
    LabelKey,
    Location,
    Maximum,
    Member,
    Name,
    Namespace,
    NetworkName,
    ProjectId,
    ReleaseVersion,
    ReservationPath,
    Section,
    Sha256,
    Text,
    Word,
    Zone,
    any_case,
    matching,
    not_bool,
)
from gkenap.kube.durations import exact_duration
from gkenap.kube.launcher import LAUNCHER_IMAGE, MAX_GRACE_SECONDS

KEY_PREFIX = "gkenap:"
"""What our keys start with in a stack file."""
CLOUD_PLATFORM_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
DiskType = Annotated[Literal["pd-standard", "pd-balanced", "pd-ssd", "hyperdisk-balanced"], any_case]
_REGISTRY = r"[a-z0-9][a-z0-9.-]*(:\d+)?(/[a-z0-9][a-z0-9._-]*)*"
PolicyName = Annotated[
    Text, matching(r"(?!none$)[^A-Z/]+|.*/.*", "must name a resource policy; leave the key out for none")
]
DiskSize = Annotated[int, Field(ge=10, le=65536), not_bool]


class Network(Section):
    """An existing VPC and subnetwork for the cluster."""

    name: NetworkName
    """The VPC's name or path."""
    subnetwork: NetworkName
    """The nodes' subnetwork. It needs Cloud NAT, or another way to the add-ons' registries."""
    pods_range: Text | None = None
    """A secondary range's name. GKE makes one if it is left out."""
    services_range: Text | None = None
    """The same, for Services."""


class SystemPool(Section):
    """The node pool that runs the controllers and GKE's own Pods."""

    machine_type: Word = "e2-standard-4"
    """Also the type of the pool that GKE starts with and that is then removed."""
    min_nodes: Count = 1
    """Over all zones."""
    max_nodes: Count = 3
    """Over all zones. The limits keep room for this many."""
    zones: list[Zone] = []
    """The cluster's zones if left out."""


class Cluster(Section):
    """The cluster that the stack creates or uses."""

    name: Name
    """Changing it, `location` or `network` replaces a cluster that the stack creates."""
    location: Location | None = None
    """A region or zone. Required unless `kubeconfig` or `context` is given."""
    zones: list[Zone] = []
    """Where NAP may create nodes. Accelerators are in few zones, so set it."""
    existing: bool = False
    """Use the GKE cluster of this name and location, with its live NAP limits, and create none."""
    kubeconfig: Text | None = None
    """The path of a kubeconfig: use any cluster through it, and create nothing on Google Cloud."""
    context: Text | None = None
    """A context in `kubeconfig`, or else in your usual kubeconfig."""
    version: GkeVersion | None = None
    """The least control plane version. Newer features are refused."""
    release_channel: Annotated[Literal["rapid", "regular", "stable", "extended"], any_case] = "regular"
    """GKE's release channel."""
    deletion_protection: bool = True
    """Refuse `pulumi destroy`. To lift it, set it to false and run `pulumi up`."""
    network: Network | None = None
    """Your own network, in place of a new VPC with NAT."""
    system_pool: SystemPool = SystemPool()
    """The nodes that run Kueue, JobSet and GKE's own Pods."""
    security_group: (
        Annotated[Word, matching(r"gke-security-groups@\S+", "must be gke-security-groups@DOMAIN")] | None
    ) = None
    """The Google group that holds the teams' groups. By default `gke-security-groups@` and their domain."""
    secrets_key: KmsKey | None = None
    """The path of a Cloud KMS key in the cluster's region, with which GKE encrypts Kubernetes Secrets."""
    labels: dict[LabelKey, Label] = {}
    """Google Cloud labels on the cluster."""


class Limit(Section):
    """One machine type that NAP may create, and how much of it."""

    autoprovisioning_machine_type: Word
    """A machine type that jobs may ask for."""
    autoprovisioning_max_count: Count
    """GPUs or TPU chips; machines, for a type that has none."""
    autoprovisioning_resource_type: Word | None = None
    """GKE's name for the accelerator. It is looked up; if given, it must agree."""
    queued_provisioning: bool = False
    """These machines come by flex-start, all of a job's at once, through a Kueue admission check."""


class CpuAllowance(Section):
    """The quota for CPU-only jobs on machines that `limits` does not list."""

    cpu: Amount | None = None
    """CPUs that jobs may request. By default 64, or all that `autoprovisioning_cpu_max` leaves."""
    memory_gib: Amount | None = None
    """By default 256, or all that `autoprovisioning_memory_max` leaves."""


class DaemonSetReserve(Section):
    """The room kept on every node for the user's own DaemonSets."""

    cpu_millis: Amount = 0
    """Millicores."""
    memory_mib: Amount = 0
    """MiB."""


class Autoscaling(Section):
    """The settings of node auto-provisioning (NAP), under Cluster Toolkit's names."""

    enabled: bool = True
    """False switches NAP off, which leaves only `node_pools`."""
    limits: list[Limit] | None = None
    """What NAP may create. Write `[]` for CPU-only work alone."""
    autoprovisioning_cpu_max: Maximum | None = None
    """vCPUs in the whole cluster. Derived if left out."""
    autoprovisioning_memory_max: Maximum | None = None
    """GiB in the whole cluster. Derived if left out."""
    autoprovisioning_disk_size_gb: DiskSize = 100
    """Boot disk size."""
    autoprovisioning_disk_type: DiskType = "pd-balanced"
    """A machine that cannot boot from it gets its family's default."""
    autoprovisioning_auto_upgrade: bool = True
    """Must stay true, since the cluster is on a release channel."""
    autoprovisioning_auto_repair: bool | None = None
    """On, unless queued provisioning or a class's flex-start priority needs it off."""
    service_account_email: Email | None = None
    """The nodes' account. A least-privilege one is made if it is left out."""
    oauth_scopes: list[Text] = []
    """The nodes' scopes. Empty means `cloud-platform`, which leaves the decision to IAM."""
    cpu_allowance: CpuAllowance = CpuAllowance()
    """Quota for CPU-only jobs on general machines that `limits` does not list."""
    daemonset_reserve: DaemonSetReserve = DaemonSetReserve()
    """Room to keep on every node for DaemonSets of your own."""


class Priority(Section):
    """One choice of machine and capacity type in a compute class."""

    machine_type: Word | None = None
    """One machine type."""
    machine_family: Word | None = None
    """Any machine of a family, such as `n2`. The limits allow for its largest."""
    min_cores: Count | None = None
    """With `machine_family`: the fewest vCPUs."""
    accelerator_count: Count | None = None
    """With `machine_family`: accelerators on each machine. By default the fewest."""
    node_pool: Name | None = None
    """One of `node_pools`; or, with `machine_type`, a pool that is already in the cluster."""
    capacity: Annotated[Capacity, any_case] | None = None
    """By default `on-demand`, or `reservation` if one is named."""
    reservation: ReservationPath | None = None
    """`NAME` or `projects/P/reservations/NAME`, with `/reservationBlocks/B/reservationSubBlocks/S` if wanted."""
    zones: list[Zone] = []
    """The class's zones if left out."""
    disk_type: DiskType | None = None
    """Boot disk type."""
    disk_size_gb: DiskSize | None = None
    """Boot disk size."""
    max_run_duration: Duration | None = None
    """For flex-start: from 10m to 7d."""
    placement_policy: PolicyName | None = None
    """The name of an existing resource policy. The stack makes the one that A4X or multi-host TPU7x needs."""


class ComputeClass(Section):
    """An ordered list of machine choices, which GKE tries in turn."""

    priorities: Annotated[list[Priority], Field(min_length=1, max_length=1000)]
    """What GKE tries, in order."""
    max_count: Count | None = None
    """As `autoprovisioning_max_count`, and added to the limits. Required unless all priorities are `node_pools`."""
    zones: list[Zone] = []
    """NAP's zones if left out."""
    topology: Word | None = None
    """For TPUs, the slice's shape. By default a single host."""
    rdma: bool = False
    """Give the nodes and their jobs their RDMA NICs; on TPU v6e and TPU7x, the NICs between slices."""
    active_migration: bool = False
    """Move Pods to a better priority when it returns. This evicts running jobs."""


class NodePool(Section):
    """A node pool that the stack declares, as opposed to one that NAP creates."""

    machine_type: Word
    """The pool's machine type."""
    nodes: Count | None = None
    """A fixed size, over all its zones."""
    min_nodes: Amount = 0
    """With `max_nodes`."""
    max_nodes: Count | None = None
    """Autoscale up to this many."""
    capacity: Annotated[Capacity, any_case] | None = None
    """By default `on-demand`, or `reservation` if one is named."""
    reservation: ReservationPath | None = None
    """As in a priority."""
    queued_provisioning: bool = False
    """With flex-start: all of a job's nodes at once. Not for a pool in a class."""
    compute_class: Name | None = None
    """The class whose jobs it serves. Without one, it has a quota of its own."""
    zones: list[Zone] = []
    """By default the cluster's first zone."""
    topology: Word | None = None
    """For a multi-host TPU slice, its shape."""
    disk_type: DiskType | None = None
    """By default one that the machine boots from."""
    disk_size_gb: DiskSize = 100
    """Boot disk size."""
    placement_policy: PolicyName | None = None
    """The name of an existing resource policy. The stack makes the one that A4X or multi-host TPU7x needs."""
    rdma: bool = False
    """As in a class. Always on for A4X Max."""
    gpudirect: bool = False
    """Give the nodes and their jobs GPUDirect-TCPX on A3 High, or TCPXO on A3 Mega."""


class Bucket(Section):
    """A Cloud Storage bucket that a team's jobs may use."""

    name: Annotated[Word, matching(r"(gs://)?[a-z0-9][a-z0-9._-]{1,220}[a-z0-9]/?", "must be a bucket's name")]
    """An existing Cloud Storage bucket, with uniform bucket-level access."""
    access: Annotated[Literal["read", "write"], any_case] = "read"
    """What the team's jobs may do with its objects."""

    @property
    def bare_name(self) -> str:
        return self.name.removeprefix("gs://").rstrip("/")


class TeamSettings(Section):
    """A team's members, namespace, share of the quota and buckets."""

    members: list[Member] = []
    """`user:`, `group:` or `serviceAccount:`, and an email address."""
    share: Annotated[float, Field(ge=0, le=1e6), not_bool] | None = None
    """Its weight in dividing what `quotas` leave. By default 1, or 0 if it has `quotas`."""
    quotas: dict[Word, Amount] = {}
    """Guarantees by machine type, class, pool or `cpu-only`, in the unit of their limit."""
    borrow: bool = True
    """Whether it may use what other teams leave idle."""
    borrowing_limits: dict[Word, Amount] = {}
    """The most that it may borrow, keyed like `quotas`. For those keys, it overrides `borrow`."""
    namespace: Namespace | None = None
    """By default `team-` and its name."""
    existing_namespace: bool = False
    """Use the namespace without owning it: the team does not create, change or delete it."""
    buckets: list[Bucket] = []
    """Buckets that its jobs reach through Workload Identity."""


class MachineType(Section):
    """A machine type that the catalog lacks."""

    base: Word | None = None
    """A catalog machine to start from, as for an n1 with GPUs attached."""
    vcpus: Count | None = None
    """Required without `base`."""
    memory_gib: Annotated[float, Field(gt=0, le=1e6), not_bool] | None = None
    """Required without `base`."""
    accelerator: Annotated[Word, matching(r"(nvidia-|tpu)[a-z0-9-]+", "must be GKE's name, as nvidia-l4")] | None = None
    """GKE's name for it, as `nvidia-tesla-t4`."""
    accelerator_count: Count | None = None
    """On each machine."""
    arch: Annotated[Literal["amd64", "arm64"], any_case] | None = None
    """By default `amd64`."""


class Price(Section):
    """The user's own hourly prices for one machine type."""

    usd_hour: Dollars | None = None
    """One machine on demand. Also used for reservations and flex-start."""
    usd_hour_spot: Dollars | None = None
    """One Spot machine."""


class AddonSettings(Section):
    """The settings that every add-on has."""

    install: bool = False
    """Whether to install it."""
    version: ReleaseVersion | None = None
    """By default the pinned one."""


class ControllerSettings(AddonSettings):
    """The settings of an add-on that is a controller, from a release manifest."""

    existing: bool = False
    """Someone else installed it: use it as it is."""
    controller_memory_gib: Count = 1
    """The controller's memory request. Its limit is twice that."""


class JobSetSettings(ControllerSettings):
    """The settings of JobSet."""

    install: bool = True
    """Whether to install it."""


class KueueSettings(ControllerSettings):
    """The settings of Kueue and of its queues."""

    install: bool = True
    """Whether to install it."""
    controller_memory_gib: Count = 2
    """The controller's memory request. Its limit is twice that."""
    config_path: Text | None = None
    """A manifest or template of your own flavors and queues, in place of the generated ones."""
    config_template_vars: dict[str, Any] = {}
    """Variables for `config_path`."""
    gang_timeout: Duration = "30m"
    """How long an admitted job may take to get all its Pods ready before it is requeued."""
    gang_retries: Count = 24
    """How often it is requeued before Kueue gives up on it."""


class RecorderSettings(AddonSettings):
    """The settings of the recorder, which keeps each job's record."""

    install: bool = True
    """Whether to install it. Without it, the records that exist stay, and no more are made."""
    version: ReleaseVersion | None = None
    """The version of Docker's `python` image that runs it. By default the pinned one."""
    image: Image | None = None
    """An image with `python3`, 3.11 or later, in place of that one."""
    keep: Duration = "30d"
    """How long a record is kept after its job ends. Lowering it leaves the records that exist as they are."""


class JobSettings(Section):
    """What holds for every team's jobs."""

    max_grace_period: Duration = exact_duration(MAX_GRACE_SECONDS)
    """The longest `--grace-period`. A job keeps its machines for that long after it has lost its quota."""
    launcher_image: Image = LAUNCHER_IMAGE
    """An image with a statically linked `/bin/busybox`, which each Pod copies to run its launcher."""


class ChartSettings(AddonSettings):
    """The settings of an add-on that is a Helm chart."""

    values: dict[str, Any] = {}
    """Helm values, merged over ours."""
    chart: Text | None = None
    """A chart's path or OCI address, in place of the pinned repository."""


class HardwareAddonSettings(AddonSettings):
    """The settings of an add-on that some hardware cannot do without."""

    install: bool | None = None  # type: ignore[assignment]
    """Left out, it is installed if the stack's hardware needs it."""
    existing: bool = False
    """Someone else installed it: use it as it is."""


class InstallerSettings(HardwareAddonSettings):
    """The settings of an add-on that is a DaemonSet on certain GPU nodes."""

    registry: Annotated[Word, matching(_REGISTRY, "must be HOST or HOST/PATH, as mirror.example.com/gke")] | None = None
    """A mirror, as `HOST` or `HOST/PATH`, in place of the host in the names of its images."""


class InjectorSettings(InstallerSettings):
    """The settings of the device injector, whose image Google names by digest."""

    version: Annotated[Word, matching(r"sha256:[0-9a-f]{64}", "must be an image's digest, as sha256:HEX")] | None = None
    """The image's digest. By default the pinned one."""


class DriverChartSettings(HardwareAddonSettings, ChartSettings):
    """The settings of a Helm chart that some hardware cannot do without."""


class Manifest(Section):
    """One entry of `apply_manifests`: a source of the user's own Kubernetes objects."""

    source: Text | None = None
    """A file, directory or URL."""
    content: Text | None = None
    """Inline YAML."""
    name: Text | None = None
    """Labels its objects. By default the source's basename, or else one made from its first object."""
    namespace: Namespace | None = None
    """For objects that name none."""
    template_vars: dict[str, Any] = {}
    """Variables for templates."""
    sha256: Sha256 | None = None
    """The checksum that the source must have."""
    enable: bool = True
    """False leaves the entry out."""
    wait_for_rollout: bool = True
    """Wait until its workloads are ready. One that serves a webhook is always waited for."""
    depends_on: list[Text] = []
    """Entries or add-ons by name, or objects as `Kind/name` or `Kind/namespace/name`, to be ready first."""


class StackConfig(Section):
    """All of a stack's settings: `gcp:project`, and the `gkenap:` keys without their prefix."""

    project: ProjectId | None = None
    """`gcp:project` in a stack file."""
    cluster: Cluster
    """The cluster to create or use."""
    cluster_autoscaling: Autoscaling = Autoscaling()
    """Node auto-provisioning."""
    compute_classes: dict[Name, ComputeClass] = {}
    """Ordered fallbacks between machines and capacity types, by name."""
    node_pools: dict[Name, NodePool] = {}
    """Static pools, by name."""
    teams: dict[Name, TeamSettings] = {}
    """By name. With none, there is one team, `default`."""
    job_priorities: dict[Name, Annotated[int, Field(ge=0, le=10**9), not_bool]] = {
        "low": 100,
        "normal": 500,
        "high": 1000,
    }
    """The names that `--priority` takes. Jobs get `normal`, if it is there."""
    jobs: JobSettings = JobSettings()
    """Rules for every team's jobs."""
    machine_types: dict[Name, MachineType] = {}
    """Machines that the catalog lacks, by name."""
    prices: dict[Word, Price] = {}
    """Your own prices, by machine type."""
    budget_usd_hour: Dollars | None = None
    """Refuse a plan whose worst case costs more."""
    kueue: KueueSettings = KueueSettings()
    """Kueue, from its release manifest."""
    jobset: JobSetSettings = JobSetSettings()
    """JobSet, from its release manifest."""
    recorder: RecorderSettings = RecorderSettings()
    """The recorder, which keeps each job's record."""
    nvidia_gpu_operator: ChartSettings = ChartSettings()
    """NVIDIA's GPU operator, from its Helm chart."""
    nvidia_dra_driver: DriverChartSettings = DriverChartSettings()
    """NVIDIA's DRA driver, from its Helm chart, which joins A4X and A4X Max nodes by NVLink."""
    nccl_gib_plugin: InstallerSettings = InstallerSettings()
    """The NCCL gIB plugin. With `install: true` it is on all H200, B200 and GB200 nodes."""
    gpudirect_tcpx: InstallerSettings = InstallerSettings()
    """The NCCL plugin for GPUDirect-TCPX, on A3 High pools with `gpudirect`."""
    gpudirect_tcpxo: InstallerSettings = InstallerSettings()
    """The NCCL plugin for GPUDirect-TCPXO, on A3 Mega pools with `gpudirect`."""
    device_injector: InjectorSettings = InjectorSettings()
    """Google's device injector, which shows the GPUs to the sidecar on pools with `gpudirect`."""
    asapd_lite: InstallerSettings = InstallerSettings()
    """ASAPD-Lite, on A4X Max nodes."""
    apply_manifests: list[Manifest] = []
    """Your own Kubernetes objects."""


SECRET_HOLDERS = (
    "apply_manifests",
    "kueue",
    *(name for name, field in StackConfig.model_fields.items() if isinstance(field.default, ChartSettings)),
)
"""The keys whose values may be Pulumi secrets. The rest ends up in the Profile, which is public to the teams."""
