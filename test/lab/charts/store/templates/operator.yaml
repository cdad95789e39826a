apiVersion: apps/v1
kind: Deployment
metadata:
  name: store-operator
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: store-operator}
  template:
    metadata:
      labels: {app: store-operator}
    spec:
      serviceAccountName: store-operator
      containers:
        - name: operator
          image: {{ .Values.image }}:{{ .Chart.AppVersion }}
          args: [{{ .Chart.AppVersion | quote }}]
          env:
            - name: GREETING
              value: {{ .Values.greeting | quote }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: store-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: store-operator
rules:
  - {apiGroups: [lab.example.com], resources: [stores], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: store-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: store-operator}
subjects:
  - {kind: ServiceAccount, name: store-operator, namespace: {{ .Release.Namespace }}}
