# The updater watches only its own namespace, so a pool or a freeze anywhere else would silently protect nothing.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shturval-update-namespace
  labels:
    {{- include "shturval.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [update.shturval.dev]
        apiVersions: [v1]
        operations: [CREATE]
        resources: ["*"]
  validations:
    - expression: "request.namespace == 'shturval-update-system'"
      message: the updater reads its objects only from the namespace shturval-update-system; create this one there
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shturval-update-namespace
  labels:
    {{- include "shturval.labels" . | nindent 4 }}
spec:
  policyName: shturval-update-namespace
  validationActions: [Deny]
