apiVersion: v1
kind: ConfigMap
metadata:
  name: values
data:
  values.json: {{ toJson .Values | quote }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: worker
spec:
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      priorityClassName: system-node-critical
      tolerations: {{ toJson (.Values.daemonsets | default .Values.kubeletPlugin).tolerations }}
      containers:
      - {name: worker, image: worker}
