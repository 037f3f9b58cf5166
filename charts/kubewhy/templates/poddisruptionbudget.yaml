{{- with .Values.podDisruptionBudget }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "kubewhy.metadata" (dict "root" $) }}
spec:
  {{- merge dict . (dict "unhealthyPodEvictionPolicy" "AlwaysAllow") | toYaml | nindent 2 }}
  selector:
    matchLabels:
      {{- include "kubewhy.selectorLabels" $ | nindent 6 }}
{{- end }}
