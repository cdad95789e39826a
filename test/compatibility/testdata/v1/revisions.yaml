apiVersion: v1
data:
  stable: "5"
kind: ConfigMap
metadata:
  name: shturval-update-revisions
  namespace: shturval-update-system
