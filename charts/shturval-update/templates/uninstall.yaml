# It runs before the delete, while the ServiceAccount still has its permissions.
apiVersion: batch/v1
kind: Job
metadata:
  name: shturval-update-uninstall
  namespace: {{ .Release.Namespace }}
  labels:
    app.kubernetes.io/name: shturval-update
    app.kubernetes.io/component: uninstall
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 0
  # A pod that cannot start must not do so days later, and stop an updater that is wanted again.
  activeDeadlineSeconds: 600
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        app.kubernetes.io/name: shturval-update
        app.kubernetes.io/component: uninstall
    spec:
      restartPolicy: Never
      {{- include "shturval.pod" . | nindent 6 }}
      containers:
        - name: sweep
          image: {{ include "shturval.image" . | quote }}
          args: [sweep]
          {{- with .Values.env }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- include "shturval.container" . | nindent 10 }}
