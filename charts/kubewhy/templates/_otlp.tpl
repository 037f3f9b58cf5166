{{/* The standard OTEL_* variables, as entries of a container's env. */}}
{{- define "kubewhy.otlpEnv" -}}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote .endpoint }}}
- {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: {{ quote .protocol }}}
- {name: OTEL_TRACES_EXPORTER, value: {{ .traces | ternary "otlp" "none" }}}
- {name: OTEL_LOGS_EXPORTER, value: {{ .logs | ternary "otlp" "none" }}}
{{- with .compression }}
- {name: OTEL_EXPORTER_OTLP_COMPRESSION, value: {{ . }}}
{{- end }}
{{- with .resourceAttributes }}
{{- $pairs := list }}
{{- range $key, $value := . }}
  {{- $pairs = append $pairs (printf "%s=%s" $key (urlquery $value | replace "+" "%20")) }}
{{- end }}
- {name: OTEL_RESOURCE_ATTRIBUTES, value: {{ join "," $pairs | quote }}}
{{- end }}
{{- if .headersSecret.name }}
- name: OTEL_EXPORTER_OTLP_HEADERS
  valueFrom:
    secretKeyRef: {{ toJson .headersSecret }}
{{- end }}
{{- if .tls.secretName }}
{{- range $variable, $file := dict "CERTIFICATE" .tls.ca "CLIENT_CERTIFICATE" .tls.cert "CLIENT_KEY" .tls.key }}
{{- if $file }}
- {name: OTEL_EXPORTER_OTLP_{{ $variable }}, value: /etc/kubewhy-otlp/{{ $file }}}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
