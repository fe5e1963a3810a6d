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
      affinity: {{ toJson ((.Values.kubeletPlugin | default dict).affinity | default dict) }}
      containers:
      - {name: worker, image: worker}
