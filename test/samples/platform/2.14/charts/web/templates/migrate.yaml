# No other object uses this image, so a bundle has it only if hooks were searched.
apiVersion: batch/v1
kind: Job
metadata:
  name: web-migrate
  annotations:
    helm.sh/hook: pre-upgrade
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: {{ .Values.registry }}/samples/web-migrate:{{ .Chart.AppVersion }}
          args: [exit, "0"]
