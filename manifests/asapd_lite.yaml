# Runs Google's daemon that configures the GPU NICs of A4X Max machines. gkenap fills in the image and the nodes.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: asapd-lite
  namespace: kube-system
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 1%}
  template:
    spec:
      priorityClassName: system-node-critical
      hostNetwork: true
      hostPID: true
      automountServiceAccountToken: false
      tolerations:
      - operator: Exists
      containers:
      - name: asapd-lite
        command:
        - /bin/bash
        - -c
        - |
          # In the foreground, so that the NICs are set up before they are looked at.
          /usr/local/bin/run_asapd_lite.sh
          sleep 15
          # A NIC that failed IPv6 duplicate address detection stays unusable until it is reset.
          failed=$(ip -6 -o address show dadfailed | awk '$2 ~ /gpu/ {print $2}' | sort -u)
          for nic in $failed; do
            ip link set "$nic" down
            ip link set "$nic" up
          done
          if [ -n "$failed" ]; then exit 1; fi
          wait
        env:
        - {name: LD_LIBRARY_PATH, value: /asapd-lite/controller}
        securityContext: {privileged: true}
        resources:
          limits: {hugepages-2Mi: 8Gi, memory: 1Gi}
        readinessProbe:
          httpGet: {path: /healthz, port: 19540}
        livenessProbe:
          httpGet: {path: /healthz, port: 19540}
          initialDelaySeconds: 60
        volumeMounts:
        - {name: hugepages, mountPath: /hugepages-2Mi}
        - {name: sys, mountPath: /sys}
        - {name: proc, mountPath: /proc}
        - {name: udev-rules, mountPath: /etc/udev/rules.d}
        - {name: udev, mountPath: /run/udev}
        - {name: systemd-units, mountPath: /etc/systemd/system}
        - {name: systemd, mountPath: /run/systemd}
        - {name: run, mountPath: /run/asapd-lite}
        - {name: log, mountPath: /var/log/google/asapd-lite}
        - {name: state, mountPath: /var/lib/google/asapd-lite}
      volumes:
      - {name: hugepages, emptyDir: {medium: HugePages-2Mi}}
      - {name: sys, hostPath: {path: /sys}}
      - {name: proc, hostPath: {path: /proc}}
      - {name: udev-rules, hostPath: {path: /etc/udev/rules.d}}
      - {name: udev, hostPath: {path: /run/udev}}
      - {name: systemd-units, hostPath: {path: /etc/systemd/system}}
      - {name: systemd, hostPath: {path: /run/systemd}}
      - {name: run, hostPath: {path: /run/asapd-lite, type: DirectoryOrCreate}}
      - {name: log, hostPath: {path: /var/log/google/asapd-lite, type: DirectoryOrCreate}}
      - {name: state, hostPath: {path: /var/lib/google/asapd-lite, type: DirectoryOrCreate}}
