# Copies NCCL and its GPUDirect-TCPXO plugin from Google's image to the node, where jobs mount them. gkenap makes one of
# these for each pool, and fills in the image.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpudirect-tcpxo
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
      - name: prepare-node
        image: docker.io/library/busybox:1.37.0-musl
        command:
        - nsenter
        - -t1
        - -m
        - --
        - /bin/sh
        - -ec
        - |
          # The node's firewall would drop the connections that arrive on the GPU NICs.
          iptables -w -C INPUT -p tcp -j ACCEPT 2>/dev/null || iptables -w -I INPUT -p tcp -j ACCEPT
          modprobe import-helper || echo "The kernel module import-helper did not load." >&2
          # The plugin maps the memory of these PCI devices, and jobs mount the one folder that holds them.
          mkdir -p /dev/aperture_devices
          for device in /sys/bus/pci/devices/*; do
            if [ "$(cat "$device/vendor") $(cat "$device/device")" != "0x1ae0 0x0084" ]; then continue; fi
            aperture="/dev/aperture_devices/${device##*/}"
            mkdir -p "$aperture"
            if [ ! -e "$aperture/vendor" ]; then mount --bind "$(readlink -f "$device")" "$aperture"; fi
            chmod -R a+r "$aperture" || true
            chmod a+rw "$aperture"/resource*
          done
        securityContext: {privileged: true}
      - name: install
        command:
        - /bin/sh
        - -ec
        - |
          chmod +x /scripts/container_entry.sh
          /scripts/container_entry.sh install --install-nccl
          mkdir -p /usr/local/nvidia/lib64
          # Written over in place, a library would crash the jobs that have it loaded.
          cp -r --remove-destination /var/lib/tcpxo/lib64/. /usr/local/nvidia/lib64/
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
