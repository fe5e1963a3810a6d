{{- range $name, $type := dict "default-channel" "channel" "daemon" "daemon" }}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: compute-domain-{{ $name }}.nvidia.com
spec:
  selectors:
  - cel:
      expression: device.driver == "compute-domain.nvidia.com" && device.attributes[device.driver].type == "{{ $type }}"
{{- end }}
{{- range $name, $part := dict "controller" .Values.controller "kubelet-plugin" .Values.kubeletPlugin }}
---
apiVersion: apps/v1
kind: {{ eq $name "controller" | ternary "Deployment" "DaemonSet" }}
metadata:
  name: nvidia-dra-driver-gpu-{{ $name }}
spec:
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      priorityClassName: system-node-critical
      affinity: {{ toJson $part.affinity }}
      tolerations: {{ toJson $part.tolerations }}
      containers:
      - {name: main, image: nvcr.io/nvidia/k8s-dra-driver-gpu}
{{- end }}
