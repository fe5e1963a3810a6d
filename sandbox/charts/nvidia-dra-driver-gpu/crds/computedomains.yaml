apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: computedomains.resource.nvidia.com
spec:
  group: resource.nvidia.com
  scope: Namespaced
  names: {kind: ComputeDomain, plural: computedomains}
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [channel, numNodes]
            x-kubernetes-validations:
            - {rule: self == oldSelf, message: the spec cannot change}
            properties:
              numNodes: {type: integer}
              channel:
                type: object
                required: [resourceClaimTemplate]
                properties:
                  allocationMode: {type: string, enum: [All, Single], default: Single}
                  resourceClaimTemplate:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
