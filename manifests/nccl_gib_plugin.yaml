# Copies the NCCL gIB plugin from Google's image to the node, where jobs mount it. gkenap fills in the image and the
# nodes.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nccl-gib-plugin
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
          # The RDMA NICs see much traffic that is not theirs, and logging it floods the console.
          for setting in /proc/sys/net/ipv4/conf/gpu*rdma0/log_martians; do
            if [ -e "$setting" ]; then echo 0 > "$setting"; fi
          done
          /scripts/container_entry.sh install --install-nccl
          # Written over in place, a library would crash the jobs that have it loaded.
          cp -r --remove-destination /var/lib/gib/lib64/. /usr/local/home/kubernetes/bin/nvidia/lib64/
          cp -r --remove-destination /var/lib/gib/. /usr/local/home/kubernetes/bin/gib/
        securityContext: {privileged: true}
        resources:
          requests: {cpu: 150m}
        volumeMounts:
        - {name: libraries, mountPath: /usr/local/home/kubernetes/bin/nvidia/lib64}
        - {name: plugin, mountPath: /usr/local/home/kubernetes/bin/gib}
      containers:
      - name: installed
        image: gke.gcr.io/pause:3.8@sha256:880e63f94b145e46f1b1082bb71b85e21f16b99b180b9996407d61240ceb9830
      volumes:
      - name: libraries
        hostPath: {path: /home/kubernetes/bin/nvidia/lib64, type: DirectoryOrCreate}
      - name: plugin
        hostPath: {path: /home/kubernetes/bin/gib, type: DirectoryOrCreate}
