{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "kubewhy.metadata" (dict "root" . "name" (include "kubewhy.serviceAccountName" .) "annotations" .Values.serviceAccount.annotations) }}
{{- end }}
