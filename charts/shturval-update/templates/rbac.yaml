apiVersion: v1
kind: ServiceAccount
metadata:
  name: shturval-update
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "shturval.labels" . | nindent 4 }}
---
# The updater installs whatever charts a signed release holds, with their CRDs and ClusterRoles.
# No narrower role can do that, and one that looked narrower would only hide it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shturval-update
  labels:
    {{- include "shturval.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
  - kind: ServiceAccount
    name: shturval-update
    namespace: {{ .Release.Namespace }}
