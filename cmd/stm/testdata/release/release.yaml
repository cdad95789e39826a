apiVersion: update.shturval.dev/v1
kind: Release
version: 2.15.0
versionMap: versions.yaml
notes: notes.md
remove:
  - name: legacy-logs
    namespace: logging
services:
  - name: web
    namespace: web
    chart: ./web
    optional: true
    values:
      replicas: 3
images:
  - ref: example.com/team/web:1.0
    from: oci:./images:1.0
