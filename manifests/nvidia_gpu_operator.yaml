# The GPU operator's Helm values on GKE.
hostPaths:
  driverInstallDir: /home/kubernetes/bin/nvidia
# GKE owns the driver and the device plugin. A second owner of either breaks GPU allocation.
driver:
  enabled: false
devicePlugin:
  enabled: false
# The operator's other Pods run under the `nvidia` runtime, which the toolkit adds to containerd, and wait for it.
toolkit:
  enabled: true
  # The default folder is read-only on Container-Optimized OS.
  installDir: /home/kubernetes/bin/nvidia
  env:
  # From GKE 1.33, the toolkit's other way of reading containerd's config ends in one that starts no Pod.
  - {name: RUNTIME_CONFIG_SOURCE, value: file}
# With CDI, `nvidia` is not the default runtime, so jobs get their GPUs from the device plugin alone.
cdi:
  enabled: true
# GPU nodes carry taints for the GPU, Spot, flex-start, Arm, their class and their pool.
daemonsets:
  tolerations:
  - operator: Exists
node-feature-discovery:
  worker:
    tolerations:
    - operator: Exists
---
# The DCGM exporter's metrics. It has none of the profiling ones, which only one DCGM on a node can collect: GKE runs its own.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gkenap-dcgm-metrics
  namespace: gpu-operator
data:
  dcgm-metrics.csv: |
    DCGM_FI_DEV_GPU_UTIL, gauge, Percent of the time that the GPU was busy.
    DCGM_FI_DEV_MEM_COPY_UTIL, gauge, Percent of the time that its memory was busy.
    DCGM_FI_DEV_FB_USED, gauge, MiB of memory in use.
    DCGM_FI_DEV_FB_FREE, gauge, MiB of memory free.
    DCGM_FI_DEV_SM_CLOCK, gauge, Clock of the multiprocessors in MHz.
    DCGM_FI_DEV_MEM_CLOCK, gauge, Clock of the memory in MHz.
    DCGM_FI_DEV_GPU_TEMP, gauge, Degrees Celsius of the GPU.
    DCGM_FI_DEV_MEMORY_TEMP, gauge, Degrees Celsius of its memory.
    DCGM_FI_DEV_POWER_USAGE, gauge, Watts drawn.
    DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION, counter, Millijoules used since boot.
    DCGM_FI_DEV_XID_ERRORS, gauge, Number of the last Xid error.
    DCGM_FI_DEV_PCIE_REPLAY_COUNTER, counter, PCIe retries.
    DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS, counter, Rows remapped after correctable errors.
    DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS, counter, Rows remapped after uncorrectable errors.
    DCGM_FI_DEV_ROW_REMAP_FAILURE, gauge, Whether remapping a row failed.
