"""The reasons of the scheduler's plugins, as of Kubernetes 1.34. The autoscaler runs the same plugins on new nodes."""

from gkenap.diagnosis.signs.base import Sign, Signs
from gkenap.diagnosis.signs.volumes import WHO_HAS_IT
from gkenap.kube.start_errors import MISSING_CLAIM

_SEE_CLAIM = "See why in the claim's events: `kubectl -n {namespace} describe pvc`."
_SEE_DEVICES = "Check the devices' driver, and the claim: `kubectl -n {namespace} describe resourceclaims`."
_LARGER = "or choose a larger --compute-type."

NO_CLAIM = Sign(
    r'ResourceClaim not created yet|(?i:resourceclaim\S* "[^"]*" not found|could not find ResourceClaim)',
    "devices-pending",
    "its ResourceClaim does not exist yet",
    "Restore the claim or its template in {namespace}: `pulumi up --refresh`.",
)

# No node, old or new, mends these.
ABOUT_THE_POD = Signs(
    Sign(
        MISSING_CLAIM.pattern,
        "volume",
        "claim {claim} does not exist",
        "Correct --mount; `kubectl -n {namespace} get pvc` lists the claims. Or have it added to `apply_manifests`.",
    ),
    Sign(
        r'persistentvolumeclaim "(?P<claim>[^"]*)" is being deleted',
        "volume",
        "claim {claim} is being deleted",
        "Give --mount another claim, or submit the job once this one has been made again.",
    ),
    Sign(
        r"PVC \S+ was not created for pod|PersistentVolumeClaim had no name",
        "volume",
        "a claim's name is empty, or belongs to another Pod",
        "Correct the volume's name in the job, or delete the claim that is left over.",
    ),
    Sign(
        r'bound to non-existent (persistentvolume|pv\(s\))|persistentvolume "[^"]*" not found',
        "volume-unusable",
        "the volume behind its claim is gone",
        "Restore the PersistentVolume, or delete the claim and create it again.",
    ),
    Sign(
        r'storageclass\S* "[^"]*" not found|failed to find storage class|VolumeBindingMode not set|had no pv name'
        r"|no class for claim",
        "volume-unusable",
        "its claim has no usable storage class",
        "Create the claim again with a class from `kubectl get storageclasses`, or add the class to `apply_manifests`.",
    ),
    Sign(
        r"ReadWriteOncePod access mode",
        "volume-in-use",
        "its claim serves one Pod at a time",
        WHO_HAS_IT,
    ),
    Sign(
        r"unbound immediate PersistentVolumeClaims|PersistentVolume had no name|binding volumes: ",
        "volume-pending",
        "its claim has no volume yet",
        _SEE_CLAIM,
    ),
    Sign(
        r"waiting for ephemeral volume controller",
        "volume-pending",
        "Kubernetes has not made its claim yet",
        "See why in the Pod's FailedBinding events: `kubectl -n {namespace} get events`.",
    ),
    Sign(
        r"device class (?P<name>\S+) does not exist",
        "devices-unusable",
        "the cluster has no device class {name}",
        "Install its driver; for RDMA, see `compute_classes.NAME.rdma`. `kubectl get deviceclasses` lists the classes.",
    ),
    Sign(
        r"DRAPrioritizedList feature is disabled|(unknown|unsupported) request type|none of the supported fields"
        r"|SidecarContainers feature is disabled",
        "pod-invalid",
        "it uses a feature that this cluster's scheduler lacks",
        "Remove what the message names, or have `cluster.version` raised.",
    ),
    Sign(
        r"ResourceClaim \S+ was not created for pod|resourceclaim \"[^\"]*\" is being deleted",
        "pod-invalid",
        "its ResourceClaim is being deleted, or is another Pod's",
        "Submit the job again, with a resourceClaimTemplateName so that each Pod gets a claim of its own.",
    ),
    NO_CLAIM,
    Sign(
        r"resourceclaim in use|in the process of being allocated|claim \S+ (binding (failed|timeout)|got \w+)",
        "devices-pending",
        "its ResourceClaim is in use, or is being allocated",
        _SEE_DEVICES,
    ),
    Sign(
        r"pod affinity terms conflict|parsing pod: ",
        "pod-invalid",
        "its affinity is malformed, or contradicts itself",
        "Correct the Pod's `affinity`, and submit the job again.",
    ),
)

NO_NEIGHBOUR = Sign(
    r"didn't match pod affinity rules",
    "placement-rules",
    "no Pod that it must run beside is there",
    "Start that Pod on hardware that has room for both, or make the `podAffinity` a preferred one.",
)
OTHER_ZONE = Sign(
    r"didn't match PersistentVolume's node affinity|volume node affinity conflict|no available volume zone"
    r"|pv \S+ node affinity doesn't match",
    "volume",
    "its volume is in another zone",
    "A disk stays in its zone. Give --mount a bucket, or a claim in a zone that has these machines; "
    "or have the disk's zone added to {zones}.",
)

# The scheduler says these of nodes that exist, which is routine while a new one is made. They show their cause only
# when the autoscaler says them of a new node.
ABOUT_A_NODE = Signs(
    OTHER_ZONE,
    Sign(
        r"didn't find available persistent volumes to bind",
        "volume-unusable",
        "no volume can be found or made for its claim",
        "Create a PersistentVolume for the claim, or let its storage class provision in the machines' zones.",
    ),
    Sign(
        r"did not have enough free storage",
        "volume-unusable",
        "the storage driver has no room for its claim",
        "Make the claim smaller, or give its storage class more capacity in the machines' zones.",
    ),
    Sign(
        r"exceed max volume count",
        "volume",
        "no more disks can be attached",
        f"Give --mount fewer claims, {_LARGER}",
    ),
    Sign(
        r"had no available disk",
        "volume-in-use",
        "another Pod has its disk",
        "Two Pods can share a disk only if both mount it read-only.",
    ),
    Sign(
        r"cannot allocate all claims|resourceclaim not available on the node|cannot schedule extended resource claim"
        r"|cannot fit resource",
        "devices-unusable",
        "the devices that it claims are not to be had",
        "Check that the machines have them and that their driver runs: `kubectl get resourceslices`. "
        "For RDMA, the job's class needs `compute_classes.NAME.rdma`.",
    ),
    Sign(
        r"timed out trying to allocate devices|asked by caller to stop allocating devices",
        "devices-pending",
        "the search for its devices was cut short",
        _SEE_DEVICES,
    ),
    Sign(
        r"Insufficient (?P<name>(?!nvidia\.com/gpu\b|google\.com/tpu\b)([\w.-]+/|hugepages-)[\w.-]*\w)",
        "placement-rules",
        "there is too little {name}",
        "Drop the request for {name}. The autoscaler does not know of what a device plugin would add to a new node.",
    ),
    Sign(
        r"didn't have free ports",
        "placement-rules",
        "a host port that it needs is taken",
        "Drop `hostPort` and `hostNetwork`, or use a port that no DaemonSet has.",
    ),
    Sign(
        r"didn't match pod topology spread constraints",
        "placement-rules",
        "its topology spread constraints are not met",
        "Give them a topologyKey that the nodes have, or `whenUnsatisfiable: ScheduleAnyway`.",
    ),
    NO_NEIGHBOUR,
    Sign(
        r"didn't match the requested node name|didn't satisfy plugin\(s\)",
        "placement-rules",
        "it is tied to another node",
        "Select hardware by labels, not by a node's name, and use no volume that is local to one node.",
    ),
    Sign(
        r"Insufficient nvidia\.com/gpu\b",
        "scale-up-declined",
        "too few GPUs are free",
        "Choose a larger --compute-type.",
    ),
    Sign(
        r"Insufficient google\.com/tpu\b",
        "scale-up-declined",
        "too few TPU chips are free",
        "Request as many chips as one host of the --topology has.",
    ),
    Sign(r"Insufficient cpu", "scale-up-declined", "too few CPUs are free", f"Lower --cpu, {_LARGER}"),
    Sign(r"Insufficient memory", "scale-up-declined", "too little memory is free", f"Lower --memory, {_LARGER}"),
    Sign(
        r"Insufficient ephemeral-storage",
        "scale-up-declined",
        "too little disk is free",
        "Request less, or have `cluster_autoscaling.autoprovisioning_disk_size_gb` or a pool's `disk_size_gb` raised.",
    ),
    Sign(
        r"Too many pods|Insufficient pods",
        "scale-up-declined",
        "there are as many Pods as a node may have",
        "Run fewer DaemonSets on these nodes.",
    ),
    Sign(
        r"didn't match pod anti-affinity rules|didn't satisfy existing pods anti-affinity rules",
        "scale-up-declined",
        "there is a Pod that it may not run beside",
        "Wait for that Pod to end. A TPU slice needs a node pool to itself.",
    ),
    Sign(
        r"were unschedulable|had unknown conditions|taint \{node\.(cloudprovider\.)?kubernetes\.io/"
        r"|taint \{(ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler",
        "scale-up-declined",
        "the node is starting, leaving, cordoned or unwell",
        "Check the nodes with `gkenap doctor`.",
    ),
    Sign(
        r"no nodes available to schedule pods", "scale-up-declined", "the cluster has no nodes", "Run `gkenap doctor`."
    ),
    Sign(
        r"waiting for the preemption for this pod",
        "scale-up-declined",
        "other Pods are being stopped to make room",
        "Wait for their grace period to end.",
    ),
)

# What is said of any node or pool that is meant for other jobs.
OTHER_HARDWARE = Signs(
    Sign(
        r"had untolerated taint(?! \{(node\.(cloudprovider\.)?kubernetes\.io/|\w+ClusterAutoscaler))"
        r"|had taints? .{0,200}that the pod didn't tolerate",
        "scale-up-declined",
        "a taint reserves the node for other jobs",
        "`gkenap job submit --dry-run` prints the tolerations that it needs.",
    ),
    Sign(
        r"didn't match (Pod's node affinity|node selector|scheduler-enforced node affinity)",
        "scale-up-declined",
        "the hardware is not what it selects",
        "`gkenap job submit --dry-run` prints selectors that NAP accepts.",
    ),
)
