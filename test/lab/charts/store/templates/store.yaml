apiVersion: lab.example.com/v1
kind: Store
metadata:
  name: main
---
apiVersion: v1
kind: Namespace
metadata:
  name: stores
---
apiVersion: v1
kind: Service
metadata:
  name: main
  namespace: stores
spec:
  selector: {store: main}
  ports:
    - {port: 80, targetPort: 8080}
