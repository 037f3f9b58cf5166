# kubewhy's alerts. docs/alerts.md has a runbook for each. The chart reads a copy, which charts/refresh makes.
#
# - They read timestamps, not counters: a counter that is born at 1 shows no increase, which would hide a first failure.
# - Every replica reports the same, so `max without` drops the labels that tell replicas apart, and keeps the `label_*`
#   that teams route by. If your scrape config adds other labels that differ between pods, add them to those lists.
# - Looking back five minutes keeps an alert from resolving, and then firing again, while kubewhy restarts.
groups:
  - name: kubewhy-objects
    rules:
      - alert: KubewhyObjectFailed
        expr: |
          max without (instance, pod, node) (max_over_time(kubewhy_last_failure_timestamp_seconds{muted!="true"}[5m]))
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} failed: {{ $labels.reason }}"
          description: >-
            It or something it owns went to Failed, last at {{ $value | humanizeTimestamp }}, and may have recovered since.
            Run: kubewhy explain {{ $labels.kind | toLower }}/{{ $labels.name }}{{ with $labels.namespace }} -n {{ . }}{{ end }}
          runbook: docs/alerts.md#kubewhyobjectfailed

      # One alert for each top owner. Reasons go in the description: as a label, a changing reason would start a new alert.
      - alert: KubewhyObjectStuck
        expr: |
          max without (instance, pod, node, group, status, reason, owner_kind, owner_name) (
            label_replace(label_replace(
              max without (kind, name) (
                max_over_time((time() - kubewhy_failing_since_timestamp_seconds{muted!="true"})[5m:30s])
              ),
            "kind", "$1", "owner_kind", "(.*)"), "name", "$1", "owner_name", "(.*)")
          ) > 15 * 60
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} is not recovering"
          description: >-
            {{ range printf "bottomk(3, min by (kind, name, status, reason) (kubewhy_failing_since_timestamp_seconds{cluster=%q, namespace=%q, owner_kind=%q, owner_name=%q}))"
            $labels.cluster $labels.namespace $labels.kind $labels.name | query | sortByLabel "name" -}}
            {{ .Labels.kind }} {{ .Labels.name }} is {{ .Labels.status }}: {{ .Labels.reason }}. {{ end -}}
            Run: kubewhy explain {{ $labels.kind | toLower }}/{{ $labels.name }}{{ with $labels.namespace }} -n {{ . }}{{ end }}
          runbook: docs/alerts.md#kubewhyobjectstuck

      - alert: KubewhyUnplannedPodDeletion
        expr: |
          max without (instance, pod, node) (max_over_time(kubewhy_last_unplanned_deletion_timestamp_seconds{muted!="true"}[5m]))
        labels:
          severity: warning
        annotations:
          summary: "StatefulSet {{ $labels.namespace }}/{{ $labels.statefulset }} lost a pod: {{ $labels.reason }}"
          description: >-
            No rollout, scale-down or drain called for the deletion at {{ $value | humanizeTimestamp }}.
            Run: kubewhy explain statefulset/{{ $labels.statefulset }} -n {{ $labels.namespace }}
          runbook: docs/alerts.md#kubewhyunplannedpoddeletion

      - alert: KubewhyStatusFieldsLost
        expr: |
          max without (instance, pod, node) (max_over_time(kubewhy_last_lost_fields_timestamp_seconds{muted!="true"}[5m]))
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} lost status fields"
          description: >-
            A write removed fields that its status had.
            Run: kubewhy explain {{ $labels.kind | toLower }}/{{ $labels.name }}{{ with $labels.namespace }} -n {{ . }}{{ end }}
          runbook: docs/alerts.md#kubewhystatusfieldslost

      - alert: KubewhyHotLoop
        expr: |
          max without (instance, pod, node) (max_over_time(kubewhy_last_hot_loop_timestamp_seconds{muted!="true"}[5m]))
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} is being rewritten in a loop"
          description: >-
            It changed 120 times or more in a minute.
            Run: kubewhy explain {{ $labels.kind | toLower }}/{{ $labels.name }}{{ with $labels.namespace }} -n {{ . }}{{ end }}
          runbook: docs/alerts.md#kubewhyhotloop

  - name: kubewhy-health
    rules:
      - alert: KubewhyAbsent
        expr: |
          absent(kubewhy_build_info)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No kubewhy replica is being scraped
          description: None of kubewhy's other alerts can fire. Check its pods, and Prometheus's targets.
          runbook: docs/alerts.md#kubewhyabsent

      - alert: KubewhyNoLeader
        expr: |
          max by (cluster, job) (kubewhy_leader) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No kubewhy replica holds the Lease
          description: Records are journaled but not exported, and kubewhy explain finds no daemon.
          runbook: docs/alerts.md#kubewhynoleader

      - alert: KubewhyWatchStale
        expr: |
          time() - max by (cluster, job, group, kind, namespace) (kubewhy_watch_last_contact_timestamp_seconds) > 5 * 60
          unless on (cluster, job, group, kind, namespace) kubewhy_watch_state{state=~"Forbidden|Missing|Unavailable"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "kubewhy's view of {{ $labels.kind }} is stale"
          description: No replica has heard from the API server about this kind for {{ $value | humanizeDuration }}.
          runbook: docs/alerts.md#kubewhywatchstale

      - alert: KubewhyWatchForbidden
        expr: |
          max by (cluster, job, group, kind, namespace) (kubewhy_watch_state{state="Forbidden"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "kubewhy may not watch {{ $labels.kind }}{{ with $labels.namespace }} in {{ . }}{{ end }}"
          description: Its service account needs list and watch on this kind.
          runbook: docs/alerts.md#kubewhywatchforbidden

      - alert: KubewhyKindUnavailable
        expr: |
          max by (cluster, job, group, kind, namespace) (kubewhy_watch_state{state=~"Missing|Unavailable"}) == 1
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "The cluster does not serve {{ $labels.kind }}"
          description: The name is misspelled, its CRD is not installed, or its API service is down.
          runbook: docs/alerts.md#kubewhykindunavailable

      - alert: KubewhyGap
        expr: |
          max by (cluster, job, group, kind) (max_over_time(kubewhy_last_gap_timestamp_seconds[5m]))
        labels:
          severity: info
        annotations:
          summary: "kubewhy may have missed changes to {{ $labels.kind }}"
          description: It could not resume its watch, and knows only the net changes of that time.
          runbook: docs/alerts.md#kubewhygap

      # On a quiet cluster a dead sink never builds a large backlog, so any backlog counts while nothing is delivered.
      - alert: KubewhySinkBacklogged
        expr: |
          max by (cluster, job, sink) (
            (
              kubewhy_sink_backlog_records > 10000
              or (kubewhy_sink_backlog_records > 0 unless increase(kubewhy_sink_delivered_records_total[5m]) > 0)
            )
            and on (cluster, job, instance) kubewhy_leader == 1
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "kubewhy's {{ $labels.sink }} sink is behind"
          description: "{{ $value | humanize }} records wait in the journal."
          runbook: docs/alerts.md#kubewhysinkbacklogged

      # These counters exist from the start, at 0, so increase() sees a first drop. One first seen above 0 holds old drops.
      - alert: KubewhyRecordsDropped
        expr: |
          max by (cluster, job, sink, reason) (increase(kubewhy_sink_dropped_records_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "kubewhy dropped records meant for {{ $labels.sink }}: {{ $labels.reason }}"
          description: These records will never reach that sink.
          runbook: docs/alerts.md#kubewhyrecordsdropped

      # For each replica, since each has a volume of its own.
      - alert: KubewhyJournalUnwritable
        expr: |
          max by (cluster, job, instance, pod) (kubewhy_journal_writable) == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "kubewhy on {{ or $labels.pod $labels.instance }} cannot write its journal"
          description: Its volume is probably full.
          runbook: docs/alerts.md#kubewhyjournalunwritable
