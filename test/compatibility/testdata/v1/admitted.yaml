apiVersion: v1
data:
  worker-1: 4340c65b-591f-4d27-845f-5326bf103291
kind: ConfigMap
metadata:
  name: shturval-update-admitted
  namespace: shturval-update-system
