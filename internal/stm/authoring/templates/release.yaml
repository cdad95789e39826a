# What the clusters run. "stm bundle build" signs it, and "stm release next" raises its versions.
# Paths are relative to this file.
apiVersion: update.shturval.dev/v1
kind: Release
version: {{.Version}}
versionMap: versions.yaml

updater:
  chart: {{.Updater.Chart}}
{{- with .Kubernetes}}

# A build adds kubeadm, kubelet, kubectl and kubeadm's images.
kubernetes:
  version: {{.Version}}
{{- if .Programs}}
  programs:
{{- range $platform, $folder := .Programs}}
    {{$platform}}: {{text $folder}}
{{- end}}
{{- else if .Platforms}}
  platforms: [{{join .Platforms ", "}}]
{{- end}}
{{- with .ImageRepository}}
  imageRepository: {{text .}}
{{- end}}
{{- with .DNSImageRepository}}
  dnsImageRepository: {{text .}}
{{- end}}
{{- with .EtcdImageRepository}}
  etcdImageRepository: {{text .}}
{{- end}}
{{- end}}

# Helm releases. Each cluster keeps its own values.
# One that is optional is updated where it is installed, and never added to a cluster.
# To update one after another, give it "dependsOn: [NAME]".
{{- range .LeftOut}}
# {{.}}.
{{- end}}
services:{{if not .Services}} []{{end}}
{{- range .Services}}
{{- if ne .Name .Release.Name.Name}}
  # A cluster needs {name: {{.Name}}, releaseName: {{.Release.Name.Name}}} in spec.services of its ShturvalUpdate.
{{- end}}
  - name: {{text .Name}}
    namespace: {{text .Release.Name.Namespace}}
    chart: {{text .Chart}}
{{- if eq .Chart "TODO"}}{{with .Release.Chart.Metadata}} # such as https://REPOSITORY/{{.Name}}:{{.Version}}{{end}}{{end}}
{{- with .ImageValues}}
    imageValues: [{{.}}]
{{- end}}
{{- if .IsCNI}}
    beforeKubernetes: true # It looks like a CNI.
{{- end}}
    optional: true
{{- with .Images}}
    # It starts these, and its chart does not show them. "stm release next" raises them, or asks.
    images:
{{- range .}}
{{- if .From}}
      - ref: {{text .Ref}} # in {{.Where}}
        from: {{text .From}} # What runs now. Without this line, a build follows the tag.
{{- else}}
      - {{text .Ref}} # in {{.Where}}
{{- end}}
{{- end}}
{{- end}}
{{- end}}

# Images for the mirror, besides those that a build finds in the charts.
# One with "for" is dropped when that service, or Kubernetes, gets a new version. The others stay.
# To fetch one from elsewhere, give it "from: oci:DIR:TAG", "docker-archive:FILE" or "HOST/PATH:TAG".
images:
  - ref: {{.Updater.Ref}} # the updater's own
    from: {{text .Updater.From}}
{{- range .Images}}
  - ref: {{text .Ref}}{{with .Where}} # in {{.}}{{end}}
{{- with .From}}
    from: {{text .}} # What runs now. Without this line, a build follows the tag.
{{- end}}
{{- with .For}}
    for: {{text .}}
{{- end}}
{{- with .Next}}
    next: {{.}} # A new version of Kubernetes leaves its pods as they are.
{{- end}}
{{- end}}
{{- with .APIVersions}}

# The APIs that were added to the cluster. A chart may use other images where it finds one.
apiVersions:
{{- range .}}
  - {{text .}}
{{- end}}
{{- end}}
