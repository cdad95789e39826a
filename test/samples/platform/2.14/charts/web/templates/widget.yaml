apiVersion: samples.example.com/v1
kind: Widget
metadata:
  name: web
spec:
  {{- toYaml .Values.widget | nindent 2 }}
