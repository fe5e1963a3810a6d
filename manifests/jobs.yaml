# What a job's own Pods may do: `jax.distributed.initialize()` reads its Pod and Job to find the other ranks.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gkenap-job # bound in each team's namespace
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get]
