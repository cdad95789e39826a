apiVersion: update.shturval.dev/v1
kind: VersionMap
channel: stable
revision: 7
releases:
  - {version: 2.14.0, kubernetes: 1.33.4}
  - {version: 2.15.0, kubernetes: 1.34.3, from: ">=2.14.0 <2.15.0"}
