# The schedule's own status tells whether an update runs under it, so the policy needs no parameter.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shturval-update-schedule-in-use
  labels:
    {{- include "shturval.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [update.shturval.dev]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [shturvalupdateschedules]
  validations:
    # A namespace that is being deleted loses the updater too, and nothing would clear the status.
    - expression: "!has(oldObject.status) || !has(oldObject.status.updatingTo) || has(namespaceObject.metadata.deletionTimestamp)"
      messageExpression: >-
        'the update to ' + oldObject.status.updatingTo + ' runs under this schedule; wait for its end, or cancel it with: stm update cancel'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shturval-update-schedule-in-use
  labels:
    {{- include "shturval.labels" . | nindent 4 }}
spec:
  policyName: shturval-update-schedule-in-use
  validationActions: [Deny]
