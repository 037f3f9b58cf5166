apiVersion: v1
kind: ConfigMap
{{ include "kubewhy.metadata" (dict "root" .) }}
data:
  config.yaml: |
    {{- include "kubewhy.config" . | nindent 4 }}
