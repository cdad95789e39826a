# Nothing here asks Helm to keep the data. The updater keeps it all the same.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: legacy-logs
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Mi}
  hostPath: {path: /var/lib/legacy-logs, type: DirectoryOrCreate}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: legacy-logs
spec:
  accessModes: [ReadWriteOnce]
  volumeName: legacy-logs
  resources:
    requests: {storage: 1Mi}
