{{/* Names and labels. */}}

{{- define "kubewhy.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* At most 52 characters: a StatefulSet appends a revision hash to its name and uses that as a label. */}}
{{- define "kubewhy.fullname" -}}
{{- $name := include "kubewhy.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $joined | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "kubewhy.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{/* For objects that may stand outside the release's namespace, where another release of the same name may put its own. */}}
{{- define "kubewhy.qualifiedName" -}}
{{- $name := include "kubewhy.fullname" . }}
{{- $namespace := include "kubewhy.namespace" . }}
{{- eq $name $namespace | ternary $name (printf "%s-%s" $name $namespace) }}
{{- end }}

{{/* The `job` label that the ServiceMonitor sets and the alerts select. */}}
{{- define "kubewhy.job" -}}
{{ include "kubewhy.namespace" . }}/{{ include "kubewhy.fullname" . }}
{{- end }}

{{- define "kubewhy.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (include "kubewhy.fullname" .) }}
{{- end }}

{{- define "kubewhy.image" -}}
{{- $image := .Values.image }}
{{- with .Values.global.imageRegistry | default $image.registry }}{{ . }}/{{ end }}
{{- $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}
{{- with $image.sha }}@sha256:{{ trimPrefix "sha256:" . }}{{ end }}
{{- end }}

{{- define "kubewhy.selectorLabels" -}}
app.kubernetes.io/name: {{ include "kubewhy.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes (list $ EXTRA_LABELS). The extra labels win. */}}
{{- define "kubewhy.labels" -}}
{{- $ := first . }}
{{- $labels := dict
  "app.kubernetes.io/component" "observer"
  "app.kubernetes.io/part-of" $.Chart.Name
  "app.kubernetes.io/version" $.Chart.AppVersion
  "app.kubernetes.io/managed-by" $.Release.Service
  "helm.sh/chart" (printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" | trunc 63) }}
{{- if $.Values.releaseLabel }}{{ $_ := set $labels "release" $.Release.Name }}{{ end }}
{{- mergeOverwrite $labels ($.Values.customLabels | default dict) (include "kubewhy.selectorLabels" $ | fromYaml) (last . | default dict) | toYaml }}
{{- end }}

{{/* Takes (dict "root" $), and optionally name, namespace, clusterScoped, labels and annotations. */}}
{{- define "kubewhy.metadata" -}}
metadata:
  name: {{ .name | default (include "kubewhy.fullname" .root) | quote }}
  {{- if not .clusterScoped }}
  namespace: {{ .namespace | default (include "kubewhy.namespace" .root) | quote }}
  {{- end }}
  labels:
    {{- include "kubewhy.labels" (list .root .labels) | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
