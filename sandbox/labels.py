"""The names that GKE gives to node labels, taints and resources."""

GKE = "cloud.google.com/"

ACCELERATOR_COUNT = GKE + "gke-accelerator-count"
COMPUTE_CLASS = GKE + "compute-class"
DRIVER = GKE + "gke-gpu-driver-version"
FAMILY = GKE + "machine-family"
FLEX_START = GKE + "gke-flex-start"
GPU_TYPE = GKE + "gke-accelerator"
LOCAL_SSD = GKE + "gke-ephemeral-storage-local-ssd"
NETWORK_DRA = GKE + "gke-networking-dra-driver"
PLACE = GKE + "gce-topology-"  # followed by block, subblock or host
PLACEMENT = GKE + "placement-policy-name"
PLACEMENT_GROUP = GKE + "gke-placement-group"
POOL = GKE + "gke-nodepool"
PROVISIONING = GKE + "gke-provisioning"
QUEUED = GKE + "gke-queued"
RESERVATION = GKE + "reservation-"  # followed by name, project, affinity, blocks or subblocks
RUN_DURATION = GKE + "gke-max-run-duration-seconds"
SPOT = GKE + "gke-spot"
TOPOLOGY = GKE + "gke-tpu-topology"
TPU_TYPE = GKE + "gke-tpu-accelerator"

ARCH = "kubernetes.io/arch"
HOSTNAME = "kubernetes.io/hostname"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
NETWORK_PROFILE = "gke.networks.io/accelerator-network-profile"
ZONE = "topology.kubernetes.io/zone"

GPU = "nvidia.com/gpu"
TPU = "google.com/tpu"
RDMA_DEVICES = "mrdma.google.com"
PLAIN_NICS = "netdev.google.com"
NETWORKS = "networking.gke.io.networks/"  # followed by a Network's name


def is_system(label: str) -> bool:
    domain, slash, _ = label.partition("/")
    return bool(slash) and f".{domain}".endswith((".cloud.google.com", ".kubernetes.io", ".gke.io", ".gke.networks.io"))
