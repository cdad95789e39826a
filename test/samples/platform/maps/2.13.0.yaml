apiVersion: update.shturval.dev/v1
kind: VersionMap
channel: stable
revision: 1
releases:
  - {version: 2.13.0, kubernetes: {{ .Walk.At "2.13.0" }}}
