# Makes kube-state-metrics report the conditions of the benchmark's widgets, for a like-for-like run:
#   --custom-resource-state-only --custom-resource-state-config-file ksm-widgets.yaml
kind: CustomResourceStateMetrics
spec:
  resources:
    - groupVersionKind: {group: lab.example.com, version: v1, kind: Widget}
      labelsFromPath: {name: [metadata, name], namespace: [metadata, namespace]}
      metrics:
        - name: condition
          help: Conditions of a widget.
          each:
            type: Gauge
            gauge: {path: [status, conditions], labelsFromPath: {type: [type], reason: [reason]}, valueFrom: [status]}
