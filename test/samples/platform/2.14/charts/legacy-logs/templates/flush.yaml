# This hook always fails, so a plain "helm uninstall" does too.
apiVersion: batch/v1
kind: Job
metadata:
  name: legacy-logs-flush
  annotations:
    helm.sh/hook: pre-delete
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: flush
          image: {{ .Values.registry }}/samples/legacy-logs:{{ .Chart.AppVersion }}
          args: [exit, "1"]
