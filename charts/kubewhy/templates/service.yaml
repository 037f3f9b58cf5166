{{- $annotations := deepCopy (.Values.service.annotations | default dict) }}
{{- /* With a ServiceMonitor as well, a Prometheus that honours both would scrape twice. */}}
{{- if and .Values.prometheusScrape (not .Values.prometheus.monitor.enabled) }}
{{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" "9464") }}
{{- end }}
apiVersion: v1
kind: Service
{{ include "kubewhy.metadata" (dict "root" . "annotations" $annotations) }}
spec:
  type: {{ .Values.service.type }}
  {{- if .Values.service.ipDualStack.enabled }}
  ipFamilyPolicy: PreferDualStack
  {{- end }}
  selector:
    {{- include "kubewhy.selectorLabels" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.service.port }}, targetPort: metrics}
