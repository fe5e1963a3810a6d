# Copies NCCL and its GPUDirect-TCPX plugin from Google's image to the node, where jobs mount them. gkenap makes one of
# these for each pool, and fills in the image.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpudirect-tcpx
  namespace: kube-system
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 50%}
  template:
    spec:
      priorityClassName: system-node-critical
      hostNetwork: true
      hostPID: true
      automountServiceAccountToken: false
      tolerations:
      - operator: Exists
      initContainers:
      - name: install
        command:
        - /bin/sh
        - -ec
        - |
          /scripts/container_entry.sh install --install-nccl
          mkdir -p /usr/local/nvidia/lib64
          # Written over in place, a library would crash the jobs that have it loaded.
          cp -r --remove-destination /var/lib/tcpx/lib64/. /usr/local/nvidia/lib64/
        securityContext: {privileged: true}
        resources:
          requests: {cpu: 150m}
        volumeMounts:
        - {name: staging, mountPath: /var/lib}
        - {name: node-programs, mountPath: /usr/local}
      containers:
      - name: installed
        image: gke.gcr.io/pause:3.8@sha256:880e63f94b145e46f1b1082bb71b85e21f16b99b180b9996407d61240ceb9830
      volumes:
      - {name: staging, hostPath: {path: /var/lib}}
      - {name: node-programs, hostPath: {path: /home/kubernetes/bin}}
