apiVersion: v1
kind: ConfigMap
metadata: {name: notes}
data: {motto: measure twice}
