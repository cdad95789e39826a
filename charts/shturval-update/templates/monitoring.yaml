{{- $wanted := .Values.monitoring | default dict }}
{{- range $kind, $value := dict "PodMonitor" $wanted.podMonitor "PrometheusRule" $wanted.prometheusRule }}
{{- $known := $.Capabilities.APIVersions.Has (print "monitoring.coreos.com/v1/" $kind) }}
{{- if or (eq (toString $value) "true") (and $known (ne (toString $value) "false")) }}
---
apiVersion: monitoring.coreos.com/v1
kind: {{ $kind }}
metadata:
  name: shturval-update
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- merge (dict) ($wanted.labels | default dict) (include "shturval.labels" $ | fromYaml) | toYaml | nindent 4 }}
spec:
  {{- if eq $kind "PodMonitor" }}
  selector:
    matchLabels:
      {{- include "shturval.selector" $ | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
  {{- else }}
  {{- $.Files.Get "alerts.yaml" | trim | nindent 2 }}
  {{- end }}
{{- end }}
{{- end }}
