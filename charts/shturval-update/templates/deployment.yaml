{{- include "shturval.check" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shturval-update
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "shturval.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  # The old updater runs until the new one is ready, so an image that never starts breaks nothing.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "shturval.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "shturval.labels" . | nindent 8 }}
    spec:
      {{- include "shturval.pod" . | nindent 6 }}
      containers:
        - name: updater
          image: {{ include "shturval.image" . | quote }}
          args:
            - run
            - --health-address=[$(POD_IP)]:8081
            - --metrics-address=[$(POD_IP)]:8080
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: UPDATER_HELM_RELEASE
              value: {{ .Release.Name | quote }}
            - name: UPDATER_VERSION
              value: {{ .Chart.Version | quote }}
            - name: UPDATER_IMAGE
              value: {{ include "shturval.image" . | quote }}
            - name: UPDATER_RELEASE_DIGEST
              value: {{ .Values.releaseDigest | quote }}
            - name: UPDATER_SEED
              value: {{ include "shturval.seed" . | replace "$" "$$" | quote }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: health, containerPort: 8081}
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: 8081}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: 8081}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- include "shturval.container" . | nindent 10 }}
