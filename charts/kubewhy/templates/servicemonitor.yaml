{{- with .Values.prometheus.monitor }}
{{- if .enabled }}
{{- $job := dict "action" "replace" "targetLabel" "job" "replacement" (include "kubewhy.job" $) }}
{{- $endpoint := merge (dict "port" "metrics" "relabelings" (prepend (.http.relabelings | default list) $job)) .http }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "kubewhy.metadata" (dict "root" $ "name" (include "kubewhy.qualifiedName" $) "namespace" .namespace "labels" .additionalLabels) }}
spec:
  namespaceSelector:
    matchNames: [{{ include "kubewhy.namespace" $ | quote }}]
  selector:
    matchLabels:
      {{- include "kubewhy.selectorLabels" $ | nindent 6 }}
  {{- with .sampleLimit }}
  sampleLimit: {{ int . }}
  {{- end }}
  endpoints:
    - {{ include "kubewhy.withoutEmpty" $endpoint | indent 6 | trim }}
{{- end }}
{{- end }}
