"""The label keys and fixed names that the cluster, the queues and the jobs agree on."""

# Kubernetes' own
NAMESPACE_NAME = "kubernetes.io/metadata.name"
ZONE = "topology.kubernetes.io/zone"

# GKE's
ACCELERATOR = "cloud.google.com/gke-accelerator"
TPU_ACCELERATOR = "cloud.google.com/gke-tpu-accelerator"
TPU_TOPOLOGY = "cloud.google.com/gke-tpu-topology"
GPU_DRIVER = "cloud.google.com/gke-gpu-driver-version"
MACHINE_FAMILY = "cloud.google.com/machine-family"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
ARCH = "kubernetes.io/arch"
COMPUTE_CLASS = "cloud.google.com/compute-class"
NODE_POOL = "cloud.google.com/gke-nodepool"
PROVISIONING = "cloud.google.com/gke-provisioning"
SPOT = "cloud.google.com/gke-spot"
FLEX_START = "cloud.google.com/gke-flex-start"
MAX_RUN_DURATION = "cloud.google.com/gke-max-run-duration-seconds"
QUEUED = "cloud.google.com/gke-queued"
RESERVATION = "cloud.google.com/reservation-name"
PLACEMENT_POLICY = "cloud.google.com/placement-policy-name"
NO_GKE_DEVICE_PLUGIN = "gke-no-default-nvidia-gpu-device-plugin"

# Kueue's and JobSet's
QUEUE = "kueue.x-k8s.io/queue-name"
PRIORITY = "kueue.x-k8s.io/priority-class"
JOB_UID = "kueue.x-k8s.io/job-uid"
JOBSET = "jobset.sigs.k8s.io/jobset-name"
JOBSET_UID = "jobset.sigs.k8s.io/jobset-uid"
RESTART_ATTEMPT = "jobset.sigs.k8s.io/restart-attempt"
JOB_INDEX = "jobset.sigs.k8s.io/job-index"
COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"

# Ours
OWNER = "gkenap/stack"
OWNER_ID = "gkenap/stack-id"
SOURCE = "gkenap/source"
RESTORED = "gkenap/restored"
TEAM = "gkenap/team"
FLAVOR = "gkenap/flavor"
POOL = "gkenap/pool"
HARDWARE = "gkenap/hardware"
SUBMISSION = "gkenap/submission"

SYSTEM_POOL = "system"
SYSTEM_NAMESPACE = "gkenap-system"
PROFILE_CONFIG_MAP = "gkenap-profile"
DEFAULT_QUEUE = "default"
# Stands for `default` in an existing namespace: Kueue puts every new Deployment, Job and Pod in a queue of that name.
EXISTING_NAMESPACE_QUEUE = "gkenap"
JOB_ROLE = "gkenap-job"
MEMBER_ROLE = "gkenap-team-member"
READER_ROLE = "gkenap-cluster-reader"
GENERAL_FLAVOR = "cpu-only"
RDMA_DEVICE_CLASS = "mrdma.google.com"
RDMA_RESOURCE = "gkenap/rdma"
GIB_HOST_PATHS = {"/home/kubernetes/bin/gib": "/usr/local/gib", "/home/kubernetes/bin/nvidia": "/usr/local/nvidia"}


def rdma_claim(nics: int) -> str:
    """The name of the ResourceClaimTemplate, in each team's namespace, for that many RDMA NICs."""
    return f"rdma-{nics}"
