{{- define "shturval.selector" -}}
app.kubernetes.io/name: shturval-update
app.kubernetes.io/component: controller
{{- end }}

{{- define "shturval.labels" -}}
{{ include "shturval.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Without a repository, as when a bundle is built, the image is on a host that cannot exist. */}}
{{- define "shturval.image" -}}
{{- $repository := regexReplaceAll "^[a-z]+://|/+$" (trim .Values.channel.repository) "" | default "registry.invalid" }}
{{- if eq (toString .Values.releaseChart) .Chart.Version }}
{{- .Values.releaseImage }}
{{- else }}
{{- .Values.image | default (printf "%s/shturval/updater:%s" $repository .Chart.AppVersion) }}
{{- end }}
{{- end }}

{{/* What the updater's pod and that of the delete hook share. */}}
{{- define "shturval.pod" -}}
serviceAccountName: shturval-update
priorityClassName: system-cluster-critical
{{- with .Values.releasePullSecret | default .Values.channel.pullSecret }}
imagePullSecrets:
  - name: {{ . | quote }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.nodeSelector }}
nodeSelector:
  {{- toYaml . | nindent 2 }}
{{- end }}
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule}
  {{- with .Values.tolerations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "shturval.container" -}}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{- define "shturval.seed" -}}
{{- $channel := omit .Values.channel "publicKey" }}
{{- $_ := set $channel "publicKeys" (compact (prepend (.Values.channel.publicKeys | default list) .Values.channel.publicKey)) }}
{{- dict "platformVersion" .Values.platformVersion "channel" $channel "update" .Values.update | toJson }}
{{- end }}

{{/* lookup finds nothing without a cluster, so the chart still renders with its defaults. */}}
{{- define "shturval.check" -}}
{{- if and .Release.IsInstall (lookup "v1" "Namespace" "" "kube-system") }}
{{- if ne .Release.Namespace "shturval-update-system" }}
{{- fail "install this chart with --namespace shturval-update-system" }}
{{- end }}
{{- $_ := required "give the cluster's platform version: --set platformVersion=2.14.0" .Values.platformVersion }}
{{- $_ := required "give the registry that releases are loaded into: --set channel.repository=REGISTRY/PREFIX" .Values.channel.repository }}
{{- if not (or .Values.channel.publicKey .Values.channel.publicKeys) }}
{{- fail "give the key that signs releases: --set-file channel.publicKey=cosign.pub" }}
{{- end }}
{{- end }}
{{- if contains "PRIVATE KEY" (include "shturval.seed" .) }}
{{- fail "channel.publicKey or channel.caBundle holds a private key; give the public file" }}
{{- end }}
{{- end }}
