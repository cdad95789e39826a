apiVersion: update.shturval.dev/v1
kind: VersionMap
channel: stable
revision: 5
releases:
  - {version: 2.13.0, kubernetes: {{ .Walk.At "2.13.0" }}}
  - {version: 2.14.0, kubernetes: {{ .Walk.At "2.14.0" }}, from: ">=2.13.0 <2.14.0"}
  - {version: 2.14.1, kubernetes: {{ .Walk.At "2.14.1" }}, from: "2.14.0"}
  - {version: 2.14.2, kubernetes: {{ .Walk.At "2.14.2" }}, from: ">=2.14.0 <2.14.2"}
  - {version: 2.15.0, kubernetes: {{ .Walk.At "2.15.0" }}, from: ">=2.14.0 <2.15.0"}
