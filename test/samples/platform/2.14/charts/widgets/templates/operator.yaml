apiVersion: apps/v1
kind: Deployment
metadata:
  name: widgets
spec:
  selector:
    matchLabels: {app: widgets}
  template:
    metadata:
      labels: {app: widgets}
    spec:
      containers:
        - name: operator
          image: {{ .Values.registry }}/samples/widgets:{{ .Chart.AppVersion }}
