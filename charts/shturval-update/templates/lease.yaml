# The leader cannot give the lease up once an uninstall has taken its permissions. Were the lease left behind,
# a new installation would have to wait for it to run out.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: shturval-update
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "shturval.labels" . | nindent 4 }}
