apiVersion: update.shturval.dev/v1
kind: VersionMap
channel: stable
revision: 4
releases:
  - {version: 2.13.0, kubernetes: 1.33.4}
  - {version: 2.14.0, kubernetes: 1.33.4, from: ">=2.13.0 <2.14.0"}
  - {version: 2.14.1, kubernetes: 1.33.4, from: "2.14.0"}
  - {version: 2.14.2, kubernetes: 1.33.4, from: ">=2.14.0 <2.14.2"}
