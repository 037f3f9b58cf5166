{{- /*
The spec and annotations are kubewhy's: they hold the leader and what it has delivered. Naming neither here keeps
upgrades, rollbacks and GitOps syncs from resetting them. `kubewhy explain` finds the Lease by its name label.
*/}}
{{- if .Values.lease.create }}
apiVersion: coordination.k8s.io/v1
kind: Lease
{{ include "kubewhy.metadata" (dict "root" . "labels" (dict "app.kubernetes.io/name" "kubewhy")) }}
{{- end }}
