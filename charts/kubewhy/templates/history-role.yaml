{{- /* What `kubewhy explain` and `kubewhy ui` need: to find the leader, and to port-forward to it. */}}
{{- if and .Values.rbac.create .Values.rbac.historyRole }}
{{- $name := include "kubewhy.fullname" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "kubewhy.metadata" (dict "root" . "name" (printf "%s-history" $name)) }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
    resourceNames:
      {{- /* Never empty, which would mean every pod. */}}
      {{- range until (max 1 .Values.replicas | int) }}
      - {{ $name }}-{{ . }}
      {{- end }}
{{- end }}
