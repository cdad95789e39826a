apiVersion: update.shturval.dev/v1
kind: Release
version: {{ .Version }}
versionMap: versions.yaml
notes: notes.md
updater:
  chart: ./charts/shturval-update
remove:
  - name: legacy-logs
    namespace: logging
nodeConfig:
  name: shturval-node-config
  namespace: kube-system
  chart: ./charts/node-config
kubernetes:
  version: {{ .Kubernetes }}
  programs:
    {{ .Platform }}: ./programs
  images:
    {{- range .KubernetesImages }}
    - ref: {{ .Ref }}
      from: {{ printf "%q" .From }}
    {{- end }}
services:
  - name: widgets
    namespace: widgets
    chart: ./charts/widgets
  - name: web
    namespace: web
    chart: ./charts/web
    dependsOn: [widgets]
# The charts name these images. They are listed only because no registry has them.
images:
  - ref: registry.invalid/shturval/updater:{{ .Version }}
    from: oci:./images/updater:{{ .Version }}
  - ref: registry.example.com/samples/node-agent:{{ .Version }}
    from: oci:./images/node-agent:{{ .Version }}
  - ref: registry.example.com/samples/widgets:{{ .Version }}
    from: oci:./images/widgets:{{ .Version }}
  - ref: registry.example.com/samples/web:{{ .Version }}
    from: oci:./images/web:{{ .Version }}
  - ref: registry.example.com/samples/web-migrate:{{ .Version }}
    from: oci:./images/web-migrate:{{ .Version }}
