{{/* A role and its binding to kubewhy's service account. Takes what kubewhy.metadata does, and rules as YAML. */}}
{{- define "kubewhy.boundRole" -}}
{{- $kind := empty .clusterScoped | ternary "Role" "ClusterRole" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "kubewhy.metadata" . }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "kubewhy.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote .name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "kubewhy.serviceAccountName" .root | quote }}
    namespace: {{ include "kubewhy.namespace" .root | quote }}
{{- end }}

{{/* A name limits `create` only when the object is made by a PUT, which a Lease can be. */}}
{{- define "kubewhy.leaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "kubewhy.fullname" . | quote }}]
  verbs: [get, update, create]
{{- end }}
