global: {imageRegistry: registry.example.com, imagePullSecrets: [shared]}
imagePullSecrets: [{name: own}]
cluster: prod-eu
watch:
  - {group: pulumi.com, resources: [stacks]}
  - {group: "", resources: [services]}
namespacesDenylist: [kube-system]
objectLabels: [team]
kinds:
  - {kind: stacks.pulumi.com, timeout: 1h, show: [spec.branch]}
persistence: {storageClass: fast}
otlp:
  endpoint: https://collector.example.com:4317
  protocol: grpc
  logs: true
  compression: gzip
  resourceAttributes: {deployment.environment.name: "prod, eu"}
  headersSecret: {name: otlp}
  tls: {secretName: otlp-tls, cert: tls.crt, key: tls.key}
prometheus:
  monitor: {enabled: true, additionalLabels: {release: monitoring}, sampleLimit: 1000000}
  rules: {enabled: true, additionalLabels: {release: monitoring}, runbookUrl: https://docs.example.com/alerts}
dashboards: {enabled: true, links: {logs: true, traces: true}}
networkPolicy:
  enabled: true
  ingressFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  egress: [{ports: [{port: 443}, {port: 6443}, {port: 4317}, {port: 53, protocol: UDP}]}]
podDisruptionBudget: {maxUnavailable: 1}
tolerations: [{key: dedicated, operator: Exists}]
env: [{name: OTEL_SERVICE_NAME, value: kubewhy}]
extraManifests:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-extra"}}
