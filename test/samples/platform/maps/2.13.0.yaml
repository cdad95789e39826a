apiVersion: update.shturval.dev/v1
kind: VersionMap
channel: stable
revision: 1
releases:
  - {version: 2.13.0, kubernetes: 1.33.4}
