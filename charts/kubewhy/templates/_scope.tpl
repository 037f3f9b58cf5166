{{/* What is watched. The config file and the RBAC rules both come from here, so they cannot disagree. */}}

{{/* A YAML list; empty means every namespace. */}}
{{- define "kubewhy.watchedNamespaces" -}}
{{- $namespaces := .Values.namespaces | default list }}
{{- if or .Values.releaseNamespace (and (not .Values.rbac.useClusterRole) (not $namespaces)) }}
  {{- $namespaces = append $namespaces (include "kubewhy.namespace" .) }}
{{- end }}
{{- $namespaces | uniq | toYaml }}
{{- end }}

{{- define "kubewhy.config" -}}
{{- include "kubewhy.validate" . }}
{{- $watch := .Values.defaultKinds | ternary (list "defaults") list }}
{{- range $entry := .Values.watch }}
  {{- range .resources }}
    {{- $watch = append $watch (list . $entry.group | compact | join ".") }}
  {{- end }}
{{- end }}
{{- $config := pick .Values "cluster" "timeout" "failAfter" "retention" "kinds" }}
{{- $_ := set $config "watch" (uniq $watch) }}
{{- $_ = set $config "labels" .Values.objectLabels }}
{{- $_ = set $config "withoutEvidence" (.Values.rbac.useClusterRole | ternary list (list "nodes" "namespaces")) }}
{{- $namespaces := dict "include" (include "kubewhy.watchedNamespaces" . | fromYamlArray) "exclude" .Values.namespacesDenylist }}
{{- $_ = set $config "namespaces" (include "kubewhy.withoutEmpty" $namespaces | fromYaml) }}
{{- include "kubewhy.withoutEmpty" $config }}
{{- end }}

{{- define "kubewhy.withoutEmpty" -}}
{{- $kept := dict }}
{{- range $key, $value := . }}{{ if $value }}{{ $_ := set $kept $key $value }}{{ end }}{{ end }}
{{- toYaml $kept }}
{{- end }}

{{- define "kubewhy.readRules" -}}
{{- $byGroup := dict "" (list "namespaces") "apps" list }}
{{- if .Values.defaultKinds }}
  {{- $byGroup = dict
    "" (list "namespaces" "nodes" "persistentvolumeclaims" "pods")
    "apps" (list "daemonsets" "deployments" "replicasets" "statefulsets")
    "batch" (list "cronjobs" "jobs") }}
{{- end }}
{{- range .Values.watch }}
  {{- $_ := set $byGroup .group (concat (get $byGroup .group | default list) .resources) }}
{{- end }}
{{- /* The evidence for why a StatefulSet's pod was deleted. */}}
{{- if or (has "pods" (get $byGroup "")) (has "statefulsets" $byGroup.apps) }}
  {{- $_ := set $byGroup "" (concat (get $byGroup "") (list "events" "nodes" "pods")) }}
  {{- $_ = set $byGroup "apps" (concat $byGroup.apps (list "controllerrevisions" "statefulsets")) }}
{{- end }}
{{- if not .Values.rbac.useClusterRole }}
  {{- $_ := set $byGroup "" (without (get $byGroup "") "namespaces" "nodes") }}
{{- end }}
{{- $rules := list }}
{{- range $group, $resources := $byGroup }}
  {{- if $resources }}
    {{- $rules = append $rules (dict "apiGroups" (list $group) "resources" ($resources | uniq | sortAlpha) "verbs" (list "list" "watch")) }}
  {{- end }}
{{- end }}
{{- concat $rules (.Values.rbac.extraRules | default list) | toYaml }}
{{- end }}
