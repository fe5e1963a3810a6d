# Runs Google's containerd plugin that gives a container the devices which its Pod's annotations name. gkenap makes one of
# these for each GPUDirect pool, and fills in the image.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: device-injector
  namespace: kube-system
spec:
  template:
    spec:
      priorityClassName: system-node-critical
      hostNetwork: true
      hostPID: true
      automountServiceAccountToken: false
      tolerations:
      - operator: Exists
      containers:
      - name: injector
        securityContext: {privileged: true}
        resources:
          requests: {cpu: 150m}
        volumeMounts:
        - {name: devices, mountPath: /dev}
        - {name: containerd-plugins, mountPath: /var/run/nri}
      volumes:
      - {name: devices, hostPath: {path: /dev}}
      - {name: containerd-plugins, hostPath: {path: /var/run/nri}}
