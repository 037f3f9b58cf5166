# Cases for `promtool test rules`. Samples are a minute apart, and the clock starts at 0.
rule_files: [../../alerts/rules.yaml]
evaluation_interval: 1m
tests:
  - name: a first failure fires at its first sample, once for both replicas, with the team's label
    interval: 1m
    input_series:
      - series: kubewhy_last_failure_timestamp_seconds{instance="a", pod="kubewhy-0", group="apps", kind="StatefulSet", namespace="shop", name="db", reason="OOMKilled", label_team="payments"}
        values: _x2 110x14 stale
      - series: kubewhy_last_failure_timestamp_seconds{instance="b", pod="kubewhy-1", group="apps", kind="StatefulSet", namespace="shop", name="db", reason="OOMKilled", label_team="payments"}
        values: _x2 110x14 stale
      - series: kubewhy_last_failure_timestamp_seconds{instance="a", kind="Job", namespace="sandbox", name="try", reason="Error", muted="true"}
        values: 10x30
    alert_rule_test:
      - {alertname: KubewhyObjectFailed, eval_time: 1m, exp_alerts: []}
      - alertname: KubewhyObjectFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, group: apps, kind: StatefulSet, namespace: shop, name: db, reason: OOMKilled, label_team: payments}
            exp_annotations:
              summary: "StatefulSet shop/db failed: OOMKilled"
              description: >-
                It or something it owns went to Failed, last at 1970-01-01 00:01:50 +0000 UTC, and may have recovered since.
                Run: kubewhy explain statefulset/db -n shop
              runbook: docs/alerts.md#kubewhyobjectfailed
      - {alertname: KubewhyObjectFailed, eval_time: 23m, exp_alerts: []}

  - name: alerts stay the same ones while the only replica restarts under a new address
    interval: 1m
    input_series:
      - {series: 'kubewhy_last_failure_timestamp_seconds{instance="old", kind="Node", name="n1", reason="NotReady"}', values: 0x20 stale}
      - {series: 'kubewhy_last_failure_timestamp_seconds{instance="new", kind="Node", name="n1", reason="NotReady"}', values: _x24 0x10}
      - {series: 'kubewhy_failing_since_timestamp_seconds{instance="old", kind="Node", name="n1", owner_kind="Node", owner_name="n1"}', values: 0x20 stale}
      - {series: 'kubewhy_failing_since_timestamp_seconds{instance="new", kind="Node", name="n1", owner_kind="Node", owner_name="n1"}', values: _x24 0x10}
      - {series: 'kubewhy_build_info{instance="old"}', values: 1x20 stale}
      - {series: 'kubewhy_build_info{instance="new"}', values: _x24 1x10}
    promql_expr_test:
      # The value is when each alert began.
      - expr: ALERTS_FOR_STATE
        eval_time: 30m
        exp_samples:
          - {labels: 'ALERTS_FOR_STATE{alertname="KubewhyObjectFailed", severity="warning", kind="Node", name="n1", reason="NotReady"}', value: 0}
          - {labels: 'ALERTS_FOR_STATE{alertname="KubewhyObjectStuck", severity="warning", kind="Node", name="n1"}', value: 960}
      - {expr: 'max_over_time(ALERTS{alertname="KubewhyAbsent", alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}

  - name: a stuck workload fires once for all its pods, and one that recovered in time does not
    interval: 1m
    input_series:
      - series: kubewhy_failing_since_timestamp_seconds{instance="a", kind="Pod", namespace="shop", name="web-1", status="Failed", reason="CrashLoopBackOff", owner_kind="Deployment", owner_name="web"}
        values: 0x30
      - series: kubewhy_failing_since_timestamp_seconds{instance="b", kind="Pod", namespace="shop", name="web-1", status="Failed", reason="CrashLoopBackOff", owner_kind="Deployment", owner_name="web"}
        values: 0x30
      - series: kubewhy_failing_since_timestamp_seconds{instance="a", group="apps", kind="Deployment", namespace="shop", name="web", status="Timeout", reason="ProgressDeadlineExceeded", owner_kind="Deployment", owner_name="web"}
        values: 0x30
      - series: kubewhy_failing_since_timestamp_seconds{instance="a", kind="Pod", namespace="shop", name="api-1", status="Failed", reason="OOMKilled", owner_kind="Deployment", owner_name="api"}
        values: 0x13 stale
      - series: kubewhy_failing_since_timestamp_seconds{instance="a", kind="Pod", namespace="sandbox", name="try", status="Failed", reason="Error", owner_kind="Pod", owner_name="try", muted="true"}
        values: 0x30
    alert_rule_test:
      - {alertname: KubewhyObjectStuck, eval_time: 15m, exp_alerts: []}
      - alertname: KubewhyObjectStuck
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Deployment, namespace: shop, name: web}
            exp_annotations:
              summary: Deployment shop/web is not recovering
              description: >-
                Deployment web is Timeout: ProgressDeadlineExceeded. Pod web-1 is Failed: CrashLoopBackOff.
                Run: kubewhy explain deployment/web -n shop
              runbook: docs/alerts.md#kubewhyobjectstuck

  - name: deletions, lost fields, hot loops and gaps fire while kubewhy reports them, unless muted
    interval: 1m
    input_series:
      - {series: 'kubewhy_last_unplanned_deletion_timestamp_seconds{instance="a", namespace="shop", statefulset="db", reason="Preempted"}', values: _ 60x14 stale}
      - {series: 'kubewhy_last_unplanned_deletion_timestamp_seconds{instance="b", namespace="shop", statefulset="db", reason="Preempted"}', values: _ 60x14 stale}
      - {series: 'kubewhy_last_unplanned_deletion_timestamp_seconds{instance="a", namespace="sandbox", statefulset="db", reason="Evicted", muted="true"}', values: 0x30}
      - {series: 'kubewhy_last_lost_fields_timestamp_seconds{instance="a", kind="Widget", namespace="shop", name="w"}', values: _ 60x14 stale}
      - {series: 'kubewhy_last_lost_fields_timestamp_seconds{instance="a", kind="Widget", namespace="sandbox", name="w", muted="true"}', values: 0x30}
      - {series: 'kubewhy_last_hot_loop_timestamp_seconds{instance="a", kind="Gadget", name="g"}', values: _ 60x14 stale}
      - {series: 'kubewhy_last_hot_loop_timestamp_seconds{instance="a", kind="Gadget", name="h", muted="true"}', values: 0x30}
      - {series: 'kubewhy_last_gap_timestamp_seconds{instance="a", kind="Pod"}', values: _ 60x14 stale}
    alert_rule_test:
      - alertname: KubewhyUnplannedPodDeletion
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, statefulset: db, reason: Preempted}
            exp_annotations:
              summary: "StatefulSet shop/db lost a pod: Preempted"
              description: >-
                No rollout, scale-down or drain called for the deletion at 1970-01-01 00:01:00 +0000 UTC.
                Run: kubewhy explain statefulset/db -n shop
              runbook: docs/alerts.md#kubewhyunplannedpoddeletion
      - alertname: KubewhyStatusFieldsLost
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: info, kind: Widget, namespace: shop, name: w}
            exp_annotations:
              summary: Widget shop/w lost status fields
              description: "A write removed fields that its status had. Run: kubewhy explain widget/w -n shop"
              runbook: docs/alerts.md#kubewhystatusfieldslost
      - alertname: KubewhyHotLoop
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: info, kind: Gadget, name: g}
            exp_annotations:
              summary: Gadget g is being rewritten in a loop
              description: "It changed 120 times or more in a minute. Run: kubewhy explain gadget/g"
              runbook: docs/alerts.md#kubewhyhotloop
      - alertname: KubewhyGap
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: info, kind: Pod}
            exp_annotations:
              summary: kubewhy may have missed changes to Pod
              description: It could not resume its watch, and knows only the net changes of that time.
              runbook: docs/alerts.md#kubewhygap
      - {alertname: KubewhyUnplannedPodDeletion, eval_time: 22m, exp_alerts: []}
      - {alertname: KubewhyStatusFieldsLost, eval_time: 22m, exp_alerts: []}
      - {alertname: KubewhyHotLoop, eval_time: 22m, exp_alerts: []}
      - {alertname: KubewhyGap, eval_time: 22m, exp_alerts: []}

  - name: losing one replica is neither absence nor a lack of leader, and losing both is
    interval: 1m
    input_series:
      - {series: 'kubewhy_build_info{instance="a"}', values: 1x2 stale}
      - {series: 'kubewhy_build_info{instance="b"}', values: 1x19 stale}
      - {series: 'kubewhy_leader{instance="a"}', values: 1x2 stale}
      - {series: 'kubewhy_leader{instance="b"}', values: 0x3 1x6 0x8 stale}
    alert_rule_test:
      - {alertname: KubewhyAbsent, eval_time: 24m, exp_alerts: []}
      - alertname: KubewhyAbsent
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No kubewhy replica is being scraped
              description: None of kubewhy's other alerts can fire. Check its pods, and Prometheus's targets.
              runbook: docs/alerts.md#kubewhyabsent
      - {alertname: KubewhyNoLeader, eval_time: 10m, exp_alerts: []}
      - alertname: KubewhyNoLeader
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No kubewhy replica holds the Lease
              description: Records are journaled but not exported, and kubewhy explain finds no daemon.
              runbook: docs/alerts.md#kubewhynoleader

  - name: a watch in trouble raises just the alert that names its trouble
    interval: 1m
    input_series:
      - {series: 'kubewhy_watch_last_contact_timestamp_seconds{instance="a", kind="Pod"}', values: 0+60x20}
      - {series: 'kubewhy_watch_last_contact_timestamp_seconds{instance="b", kind="Pod"}', values: 0x20}
      - {series: 'kubewhy_watch_last_contact_timestamp_seconds{instance="a", kind="Job"}', values: 0x20}
      - {series: 'kubewhy_watch_last_contact_timestamp_seconds{instance="a", kind="Stack", namespace="shop"}', values: 0x20}
      - {series: 'kubewhy_watch_last_contact_timestamp_seconds{instance="a", kind="widgets.example.com"}', values: 0x20}
      - {series: 'kubewhy_watch_state{instance="a", kind="Pod", state="Watching"}', values: 1x20}
      - {series: 'kubewhy_watch_state{instance="a", kind="Job", state="Retrying"}', values: 1x20}
      - {series: 'kubewhy_watch_state{instance="a", kind="Stack", namespace="shop", state="Forbidden"}', values: 1x20}
      - {series: 'kubewhy_watch_state{instance="a", kind="widgets.example.com", state="Missing"}', values: 1x20}
    alert_rule_test:
      - {alertname: KubewhyWatchStale, eval_time: 10m, exp_alerts: []}
      - alertname: KubewhyWatchStale
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Job}
            exp_annotations:
              summary: kubewhy's view of Job is stale
              description: No replica has heard from the API server about this kind for 11m 0s.
              runbook: docs/alerts.md#kubewhywatchstale
      - {alertname: KubewhyWatchForbidden, eval_time: 4m, exp_alerts: []}
      - alertname: KubewhyWatchForbidden
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Stack, namespace: shop}
            exp_annotations:
              summary: kubewhy may not watch Stack in shop
              description: Its service account needs list and watch on this kind.
              runbook: docs/alerts.md#kubewhywatchforbidden
      - {alertname: KubewhyKindUnavailable, eval_time: 14m, exp_alerts: []}
      - alertname: KubewhyKindUnavailable
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: info, kind: widgets.example.com}
            exp_annotations:
              summary: The cluster does not serve widgets.example.com
              description: The name is misspelled, its CRD is not installed, or its API service is down.
              runbook: docs/alerts.md#kubewhykindunavailable

  - name: a sink is behind when it is dead or far back, not when it is busy or on a standby
    interval: 1m
    input_series:
      - {series: 'kubewhy_leader{instance="a"}', values: 1x20}
      - {series: 'kubewhy_leader{instance="b"}', values: 0x20}
      - {series: 'kubewhy_sink_backlog_records{instance="a", sink="otlp_traces"}', values: 3x20}
      - {series: 'kubewhy_sink_backlog_records{instance="a", sink="otlp_logs"}', values: 20000x20}
      - {series: 'kubewhy_sink_delivered_records_total{instance="a", sink="otlp_logs"}', values: 0+100x20}
      - {series: 'kubewhy_sink_backlog_records{instance="a", sink="stdout"}', values: 3x20}
      - {series: 'kubewhy_sink_delivered_records_total{instance="a", sink="stdout"}', values: 0+100x20}
      - {series: 'kubewhy_sink_backlog_records{instance="b", sink="stdout"}', values: 40x20}
    alert_rule_test:
      - {alertname: KubewhySinkBacklogged, eval_time: 9m, exp_alerts: []}
      - alertname: KubewhySinkBacklogged
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, sink: otlp_traces}
            exp_annotations:
              summary: kubewhy's otlp_traces sink is behind
              description: 3 records wait in the journal.
              runbook: docs/alerts.md#kubewhysinkbacklogged
          - exp_labels: {severity: warning, sink: otlp_logs}
            exp_annotations:
              summary: kubewhy's otlp_logs sink is behind
              description: 20k records wait in the journal.
              runbook: docs/alerts.md#kubewhysinkbacklogged

  - name: the first drop and a later one fire, and a restart that carries the counter on does not
    interval: 1m
    input_series:
      - {series: 'kubewhy_sink_dropped_records_total{instance="old", sink="otlp_traces", reason="Rejected"}', values: 0x4 1x24 stale}
      - {series: 'kubewhy_sink_dropped_records_total{instance="new", sink="otlp_traces", reason="Rejected"}', values: _x32 1x17 2x5}
    alert_rule_test:
      - alertname: KubewhyRecordsDropped
        eval_time: 5m
        exp_alerts: &dropped
          - exp_labels: {severity: warning, sink: otlp_traces, reason: Rejected}
            exp_annotations:
              summary: "kubewhy dropped records meant for otlp_traces: Rejected"
              description: These records will never reach that sink.
              runbook: docs/alerts.md#kubewhyrecordsdropped
      - {alertname: KubewhyRecordsDropped, eval_time: 35m, exp_alerts: []}
      - {alertname: KubewhyRecordsDropped, eval_time: 51m, exp_alerts: *dropped}

  - name: old drops fire neither on a new Prometheus nor after a long scrape outage
    interval: 1m
    input_series:
      - {series: 'kubewhy_sink_dropped_records_total{instance="a", sink="otlp_traces", reason="Rejected"}', values: 7x20 _x100 7x20}
    alert_rule_test:
      - {alertname: KubewhyRecordsDropped, eval_time: 5m, exp_alerts: []}
      - {alertname: KubewhyRecordsDropped, eval_time: 125m, exp_alerts: []}

  - name: a full volume is reported for its own replica until it recovers
    interval: 1m
    input_series:
      - {series: 'kubewhy_journal_writable{instance="a", pod="kubewhy-0"}', values: 1x10}
      - {series: 'kubewhy_journal_writable{instance="b", pod="kubewhy-1"}', values: 0x5 1x5}
    alert_rule_test:
      - alertname: KubewhyJournalUnwritable
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, pod: kubewhy-1}
            exp_annotations:
              summary: kubewhy on kubewhy-1 cannot write its journal
              description: Its volume is probably full.
              runbook: docs/alerts.md#kubewhyjournalunwritable
      - {alertname: KubewhyJournalUnwritable, eval_time: 6m, exp_alerts: []}
