apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: {{ .Values.image }}:{{ .Chart.AppVersion }}
          env:
            - name: GREETING
              value: {{ .Values.greeting | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: agent
spec:
  selector: {app: agent}
  ports:
    - {port: 80, targetPort: 8080}
