{{- /* A ConfigMap for each of files/*.json, less the links that are off. A link's title is the name of its variable. */}}
{{- $values := .Values.dashboards }}
{{- if $values.enabled }}
{{- range $path, $json := .Files.Glob "files/*.json" }}
{{- $dashboard := toString $json | fromJson }}
{{- $variables := list }}
{{- range $dashboard.templating.list }}
  {{- if dig .name true $values.links }}{{ $variables = append $variables . }}{{ end }}
{{- end }}
{{- $_ := set $dashboard.templating "list" $variables }}
{{- range $dashboard.panels }}
  {{- $links := list }}
  {{- range .fieldConfig.defaults.links }}
    {{- if dig (lower .title) true $values.links }}{{ $links = append $links . }}{{ end }}
  {{- end }}
  {{- $_ := set .fieldConfig.defaults "links" $links }}
{{- end }}
{{- $name := printf "%s-%s" (include "kubewhy.qualifiedName" $) (base $path | trimSuffix ".json") }}
---
apiVersion: v1
kind: ConfigMap
{{ include "kubewhy.metadata" (dict "root" $ "name" $name "namespace" $values.namespace "labels" $values.labels "annotations" $values.annotations) }}
data:
  kubewhy-{{ base $path }}: |
    {{- toPrettyJson $dashboard | nindent 4 }}
{{- end }}
{{- end }}
