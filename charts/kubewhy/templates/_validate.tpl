{{/* Checks that the schema cannot make, or cannot explain. */}}

{{- define "kubewhy.validate" -}}
{{- range .Values.watch }}{{ include "kubewhy.validateWatchEntry" . }}{{ end }}
{{- if not (or .Values.defaultKinds .Values.watch) }}
  {{- fail "There is nothing to watch. Set defaultKinds to true, or add an entry to watch." }}
{{- end }}
{{- if and (not .Values.serviceAccount.create) (not .Values.serviceAccount.name) }}
  {{- fail "serviceAccount.create is false, so set serviceAccount.name to the account that kubewhy should run as." }}
{{- end }}
{{- if ne (empty .Values.otlp.tls.cert) (empty .Values.otlp.tls.key) }}
  {{- fail "A client certificate needs both otlp.tls.cert and otlp.tls.key." }}
{{- end }}
{{- $journal := include "kubewhy.mebibytes" .Values.retention.size | int64 }}
{{- if and .Values.persistence.enabled (ge $journal (include "kubewhy.mebibytes" .Values.persistence.size | int64)) }}
  {{- fail (printf "retention.size (%s) would fill persistence.size (%s). Lower the first or raise the second." .Values.retention.size .Values.persistence.size) }}
{{- end }}
{{- end }}

{{- define "kubewhy.validateWatchEntry" -}}
{{- $advice := "Write one entry for each exact API group, with plural resource names, such as {group: pulumi.com, resources: [stacks]} and {group: auto.pulumi.com, resources: [workspaces]}. The core group is \"\". `kubectl api-resources -o name` lists every RESOURCE.GROUP." }}
{{- if kindIs "string" . }}
  {{- fail (printf "watch: %q is a string, from which no RBAC rule can be made. %s" . $advice) }}
{{- end }}
{{- range prepend .resources .group }}
  {{- if contains "*" . }}
    {{- fail (printf "watch: %q is a pattern, and the chart grants access by exact name only. %s" . $advice) }}
  {{- end }}
{{- end }}
{{- if or (has .group (list "core" "v1")) (not (regexMatch "^[a-z0-9.-]*$" .group)) }}
  {{- fail (printf "watch: %q is not an API group. %s" .group $advice) }}
{{- end }}
{{- range .resources }}
  {{- if not (regexMatch "^[a-z0-9-]+$" .) }}
    {{- fail (printf "watch: %q is not a resource name. %s" . $advice) }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "kubewhy.mebibytes" -}}
{{ mul (regexFind "[0-9]+" .) (get (dict "Mi" 1 "Gi" 1024 "Ti" 1048576) (regexFind "[MGT]i" .)) }}
{{- end }}
