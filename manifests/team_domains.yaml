# Where machines are joined by NVLink, members create a ComputeDomain for each job. This keeps it to that.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gkenap-team-domains
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [resource.nvidia.com]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [computedomains]
  matchConditions:
  - name: cannot-create-pods-anyway
    expression: >-
      !authorizer.group('').resource('pods').namespace(request.namespace).check('create').allowed()
  - name: is-a-member
    expression: authorizer.group('jobset.x-k8s.io').resource('jobsets').namespace(request.namespace).check('create').allowed()
  validations:
  - expression: >-
      object.metadata.name.startsWith('nvlink-') &&
      object.spec.?channel.?resourceClaimTemplate.?name.orValue('') == object.metadata.name &&
      object.spec.?channel.?allocationMode.orValue('Single') == 'Single'
    message: a team's ComputeDomain and its claim template have one name, which starts with nvlink-, and a single channel
  - expression: >-
      oldObject == null ? !has(object.metadata.finalizers) : object.spec == oldObject.spec &&
      object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([])
    message: members may not set a ComputeDomain's finalizers or change its spec; delete it and create another
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gkenap-team-domains
spec:
  policyName: gkenap-team-domains
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchExpressions:
      - {key: gkenap/team, operator: Exists}
