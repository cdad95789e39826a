# The releases of this channel, and which may update to which. "stm release next" adds to it.
apiVersion: update.shturval.dev/v1
kind: VersionMap
channel: stable
revision: 1 # Raise it with every change.
releases:
  - version: {{.Version}}
{{- with .Kubernetes}}
    kubernetes: {{.Version}}
{{- end}}
