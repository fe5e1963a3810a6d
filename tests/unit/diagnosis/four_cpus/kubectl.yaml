apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Pod
  metadata:
    name: wide-5598b4f6dc-vz58k
    namespace: default
    creationTimestamp: "2019-11-19T17:00:00Z"
    ownerReferences: [{kind: ReplicaSet, name: wide-5598b4f6dc}]
  spec:
    containers:
    - name: wide
      image: ubuntu:18.04
      resources:
        requests:
          cpu: "4"
  status:
    phase: Pending
    conditions:
    - type: PodScheduled
      status: "False"
      reason: Unschedulable
      message: "0/1 nodes are available: 1 Insufficient cpu."
- apiVersion: v1
  kind: Event
  metadata: {name: wide-5598b4f6dc-vz58k.1, namespace: default}
  involvedObject: {kind: Pod, namespace: default, name: wide-5598b4f6dc-vz58k}
  reason: NotTriggerScaleUp
  message: "pod didn't trigger scale-up (it wouldn't fit if a new node is added): 1 Insufficient cpu"
  lastTimestamp: "2019-11-19T17:05:10Z"
- apiVersion: v1
  kind: Node
  metadata:
    name: gke-small-default-pool-4ec86782-bv5t
    labels: {beta.kubernetes.io/instance-type: n1-standard-1}
  status:
    capacity: {cpu: "1", memory: 3786684Ki}
    allocatable: {cpu: 940m, memory: 2701244Ki}
