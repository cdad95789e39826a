apiVersion: apps/v1
kind: Deployment
metadata:
  name: legacy-logs
spec:
  selector:
    matchLabels: {app: legacy-logs}
  template:
    metadata:
      labels: {app: legacy-logs}
    spec:
      containers:
        - name: store
          image: {{ .Values.registry }}/samples/legacy-logs:{{ .Chart.AppVersion }}
          volumeMounts:
            - {name: logs, mountPath: /logs}
      volumes:
        - name: logs
          persistentVolumeClaim: {claimName: legacy-logs}
