{{- /* files/rules.yaml, with the values applied to each alert. */}}
{{- $values := .Values.prometheus.rules }}
{{- if $values.enabled }}
{{- $selector := $values.selector }}
{{- if and (not $selector) .Values.prometheus.monitor.enabled }}
  {{- $selector = printf "job=%q" (include "kubewhy.job" .) }}
{{- end }}
{{- $groups := list }}
{{- $known := list }}
{{- range $group := (.Files.Get "files/rules.yaml" | fromYaml).groups }}
  {{- $rules := list }}
  {{- range $rule := $group.rules }}
    {{- $known = append $known .alert }}
    {{- $own := get ($values.alerts | default dict) .alert | default dict }}
    {{- $expr := replace "> 15 * 60" (printf "> %d * 60" (int $values.stuckAfterMinutes)) .expr }}
    {{- with $selector }}
      {{- $scoped := printf "${1}{%s, ${3}}" (replace "$" "$$" .) }}
      {{- $expr = regexReplaceAll `\b(kubewhy_\w+)(\{([^}]*)\})?` $expr $scoped | replace ", }" "}" }}
    {{- end }}
    {{- $_ := mergeOverwrite $rule (dict "expr" $expr) (pick $own "for") }}
    {{- $_ = mergeOverwrite .labels ($values.alertLabels | default dict) ($own.labels | default dict) (pick $own "severity") }}
    {{- with $values.runbookUrl }}
      {{- $_ = set $rule.annotations "runbook_url" (printf "%s#%s" . (lower $rule.alert)) }}
    {{- end }}
    {{- $_ = mergeOverwrite .annotations ($own.annotations | default dict) }}
    {{- if dig "enabled" true $own }}{{ $rules = append $rules $rule }}{{ end }}
  {{- end }}
  {{- if $rules }}{{ $groups = append $groups (set $group "rules" $rules) }}{{ end }}
{{- end }}
{{- range $alert, $_ := $values.alerts }}
  {{- if not (has $alert $known) }}
    {{- fail (printf "prometheus.rules.alerts: there is no alert %q. The alerts are %s." $alert (join ", " $known)) }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "kubewhy.metadata" (dict "root" . "name" (include "kubewhy.qualifiedName" .) "namespace" $values.namespace "labels" $values.additionalLabels) }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
