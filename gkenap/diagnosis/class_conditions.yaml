# Every reason for which GKE calls a ComputeClass misconfigured. `Flaw`, in class_health.py, describes the keys.
# The reasons are those of GoogleCloudPlatform/cluster-autoscaler (pkg/computeclass/status/validator), as of August
# 2026. Those for which GKE suspends a priority are in scale_up_failures.yaml.

- reasons: [NodePoolNotExist]
  spoils: a pool
  fix: >-
    Create the node pool, or take it out of {priorities}. GKE says the same of a pool of fixed size, which gets the
    class's jobs by its label and taint alone. For one of `node_pools`, `pulumi up` takes it out.

- reasons: [CrdLabelNotMatching, TaintMissing, TaintValueNotMatching, MultipleCrdTaints]
  spoils: a pool
  fix: >-
    Give the node pool this class's label and NoSchedule taint, cloud.google.com/compute-class, and no other class's.
    For a pool of the stack, `node_pools.NAME.compute_class` does that.

- reasons: [NodepoolWillNeverScaleUp]
  spoils: nothing
  fix: Add the node pool to {priorities}, or take the class's label off it.

# GKE counts a class with only this as healthy.
- reasons: [NoRuleMatching]
  spoils: nothing

- reasons: [NapCannotBeEnabled]
  spoils: new pools
  fix: "Set `cluster_autoscaling.enabled: true`, and run `pulumi up`."

- reasons: [NapDisabledAndNoMatchingNodegroups]
  spoils: new pools
  fix: "Set `nodePoolAutoCreation.enabled: true` in the class, or give it a node pool that autoscales."

- reasons: [ResourceManagerTagValidationFailed]
  spoils: new pools
  fix: Correct the class's Resource Manager tags, or let GKE's service agent use them.

- reasons: [LocationNotEnabledForAutoprovisioning]
  spoils: a priority
  fix: Add the zone to `cluster.zones`, or take it out of {zones}.

- reasons: [MachineFamilyNotFound, MachineTypeNotFound]
  spoils: a priority
  fix: Correct {machine}. A new machine may need a newer GKE.

- reasons: [UnavailableMachineType]
  spoils: a priority
  fix: Add a zone that has the machine to `cluster.zones`, or change {machine}.

- reasons: [NoSuitableMachineExists]
  spoils: a priority
  fix: In {priorities}, ask only for the cores, GPUs and disk that the machine can have.

- reasons: [ReservationNotFound, ReservationUnusable, ReservationBlockUnusable]
  spoils: a priority
  fix: Check the name, zone, machine type and sharing of {reservation}. In a class, its zones go under `specific` only.

- reasons: [UnknownMinCpuPlatform, MinCpuPlatformIncompatible]
  spoils: a priority
  fix: Correct the class's `minCpuPlatform`, or take it out.

- reasons:
  - UnsupportedNodeSystemConfig
  - EvictionSoftMemoryInvalidQuantity
  - EvictionSoftMemoryTooLow
  - EvictionSoftMemoryTooHigh
  - EvictionSoftInvalidPercentageFormat
  - EvictionSoftPercentageOutOfRange
  - EvictionSoftMissingGracePeriod
  - EvictionSoftGracePeriodInvalidDuration
  - EvictionSoftGracePeriodOutOfRange
  - EvictionMinimumReclaimInvalidPercentage
  - EvictionMinimumReclaimInvalidPercentageFormat
  - EvictionMinimumReclaimPercentageOutOfRange
  spoils: a priority
  fix: Correct the setting that the message names, in the class's `nodeSystemConfig`.
