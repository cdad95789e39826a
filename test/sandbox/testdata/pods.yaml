apiVersion: v1
kind: ServiceAccount
metadata: {name: daemon}
---
apiVersion: v1
kind: Secret
metadata: {name: daemon}
stringData: {word: hush}
---
apiVersion: v1
kind: Pod
metadata: {name: daemon}
spec:
  serviceAccountName: daemon
  containers:
    - name: main
      image: MIRROR/daemon:v1
      args: [run, "[$(POD_IP)]:8081"]
      env:
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: WORD, valueFrom: {secretKeyRef: {name: daemon, key: word}}}
        - {name: DETAILS, value: "$(NAME) $(WORD) $$(WORD) $(UNSET)"}
      readinessProbe:
        httpGet: {path: /ready, port: 8081}
---
apiVersion: v1
kind: Pod
metadata: {name: no-binary}
spec:
  containers: [{name: main, image: "MIRROR/text:v1", args: [run]}]
---
apiVersion: v1
kind: Pod
metadata: {name: not-loaded}
spec:
  containers: [{name: main, image: "MIRROR/text:v2"}]
---
apiVersion: v1
kind: Pod
metadata: {name: elsewhere}
spec:
  containers: [{name: main, image: "registry.invalid/platform/text:v1"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: server}
spec:
  replicas: 2
  selector: {matchLabels: {app: server}}
  template:
    metadata: {labels: {app: server}}
    spec:
      containers: [{name: main, image: "MIRROR/text:v1"}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: good}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "MIRROR/text:v1", args: [exit, "0"]}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: bad}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "MIRROR/text:v1", args: [exit, "3"]}]
