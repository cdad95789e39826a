apiVersion: v1
kind: ConfigMap
metadata:
  name: shturval-node-config
data:
  platformVersion: {{ .Chart.AppVersion | quote }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: shturval-node-config
spec:
  selector:
    matchLabels: {app: shturval-node-config}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
  template:
    metadata:
      labels: {app: shturval-node-config}
    spec:
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: {{ .Values.registry }}/samples/node-agent:{{ .Chart.AppVersion }}
          envFrom:
            - configMapRef: {name: shturval-node-config}
