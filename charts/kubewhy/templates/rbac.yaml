{{- include "kubewhy.validate" . }}
{{- if .Values.rbac.create }}
{{- $reader := dict "root" . "name" (include "kubewhy.qualifiedName" .) "rules" (include "kubewhy.readRules" .) }}
{{- if .Values.rbac.useClusterRole }}
{{ include "kubewhy.boundRole" (merge (dict "clusterScoped" true) $reader) }}
{{- else }}
{{- range include "kubewhy.watchedNamespaces" . | fromYamlArray }}
{{ include "kubewhy.boundRole" (merge (dict "namespace" .) $reader) }}
{{- end }}
{{- end }}
{{ include "kubewhy.boundRole" (dict "root" . "name" (printf "%s-lease" (include "kubewhy.fullname" .)) "rules" (include "kubewhy.leaseRules" .)) }}
{{- end }}
