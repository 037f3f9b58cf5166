# docs/install.md has recipes. values.schema.json refuses any key that is not described here.

global:
  imageRegistry: ""
  imagePullSecrets: []

# The default is the local name from `docker build -t kubewhy:0.1.0 .`; point it at where you pushed that image.
image:
  registry: ""
  repository: kubewhy
  tag: ""  # the chart's appVersion
  sha: ""  # sha256:…
  pullPolicy: IfNotPresent
imagePullSecrets: []  # [{name: …}]

# --- What to watch ---

# Names this cluster in records and spans. Metrics get theirs from Prometheus's external labels.
cluster: ""

# Pods, StatefulSets, Deployments, ReplicaSets, DaemonSets, Jobs, CronJobs, PersistentVolumeClaims and Nodes.
defaultKinds: true

# More kinds. Each entry is both watched and granted in RBAC, so it takes exact names and no patterns.
watch: []
# - {group: pulumi.com, resources: [stacks]}
# - {group: "", resources: [services]}

# Only these namespaces; empty means all. `releaseNamespace` adds the release's own to the list.
namespaces: []
releaseNamespace: false
namespacesDenylist: []

# Labels to copy from objects to records, and as `label_<name>` to alerts.
objectLabels: []

# How long an object may be Pending before it is Timeout, and show a passing error before it is Failed.
timeout: 10m
failAfter: 2m

# Settings for single kinds, as under `kinds` in the config file.
kinds: []
# - {kind: stacks.pulumi.com, timeout: 1h, show: [spec.branch]}

rbac:
  create: true
  # false is the namespaced mode: a Role in each of `namespaces` (by default the release's) and nothing cluster-wide.
  useClusterRole: true
  extraRules: []
  # A Role, bound to nobody, for the people who may run `kubewhy explain`.
  historyRole: true

serviceAccount:
  create: true
  name: ""
  annotations: {}

lease:
  # false leaves it to kubewhy, which creates its Lease whenever that is missing.
  create: true

# --- History ---

retention:
  age: 14d
  size: 1Gi

# A volume for each replica. Without one, a new pod starts with no history.
persistence:
  enabled: true
  storageClass: ""  # the cluster's default; "-" binds to volumes that have no class
  size: 3Gi  # room for the journal, its write-ahead log, and a state directory that was moved aside
  accessModes: [ReadWriteOnce]
  annotations: {}

# --- Where records go ---

# The format on standard output: json or events.
output: json

otlp:
  endpoint: ""  # off when empty; for example http://collector.monitoring:4318
  protocol: http/protobuf  # or grpc
  traces: true
  logs: false
  compression: ""  # or gzip
  resourceAttributes: {}
  # A Secret whose key holds `name=value,name=value`.
  headersSecret:
    name: ""
    key: headers
  # A Secret with a private CA, a client certificate, or both. Each of the others names one of its keys.
  tls:
    secretName: ""
    ca: ca.crt  # set to "" if the Secret has only a client certificate, or the pods will not start
    cert: ""
    key: ""

# --- Prometheus and Grafana ---

# Adds `release: <release name>` to everything, for when this is a subchart beside kube-prometheus-stack.
releaseLabel: false
# Puts the prometheus.io/scrape annotations on the Service.
prometheusScrape: true

prometheus:
  monitor:
    enabled: false
    namespace: ""
    # kube-prometheus-stack selects only monitors and rules that have its `release` label.
    additionalLabels: {}
    sampleLimit: 0
    http:
      interval: 30s
      scrapeTimeout: ""
      # Otherwise `namespace` would be kubewhy's own, not the object's.
      honorLabels: true
      relabelings: []
      metricRelabelings: []
  rules:
    enabled: false
    namespace: ""
    additionalLabels: {}
    # Label matchers added to every selector. With the monitor enabled, the default is this release's job.
    selector: ""
    # Where you serve docs/alerts.md. Each alert's runbook_url is this with an anchor.
    runbookUrl: ""
    stuckAfterMinutes: 15
    # Labels for every alert.
    alertLabels: {}
    # By alert name: enabled, severity, for, labels, annotations.
    alerts: {}
    #   KubewhyObjectFailed: {severity: critical, for: 2m, labels: {pager: platform}}
    #   KubewhyHotLoop: {enabled: false}

# ConfigMaps for Grafana's sidecar.
dashboards:
  enabled: false
  namespace: ""
  labels: {grafana_dashboard: "1"}
  annotations: {}
  # Links from table rows to Explore, each with a variable that picks the data source.
  links:
    logs: false  # Loki
    traces: false  # Tempo

# --- Network ---

# "[::]" on a cluster whose pods have IPv6 addresses.
listenAddress: 0.0.0.0

service:
  type: ClusterIP
  port: 9464
  annotations: {}
  ipDualStack:
    enabled: false

networkPolicy:
  enabled: false
  # Who may reach the metrics port; empty means anyone. All other ports are closed.
  ingressFrom: []
  # Egress rules; empty leaves egress open. They must allow the API server, and DNS and the collector for OTLP.
  egress: []

# --- The pods ---

# One exports; the others journal too, and take over when it goes.
replicas: 2

# Enough for about 30,000 objects and 250 changes a second. docs/scaling.md has a rule for larger clusters.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}

# The default prefers a node, and then a zone, without another replica.
affinity: {}
nodeSelector: {}
tolerations: []
topologySpreadConstraints: []
priorityClassName: ""

# None by default, since a budget can block a drain. For example {maxUnavailable: 1}.
podDisruptionBudget: {}

securityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  fsGroup: 65534
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# Opening a large journal comes before the first answer.
startupProbe:
  httpGet: {path: /livez, port: metrics}
  periodSeconds: 2
  failureThreshold: 150
livenessProbe:
  httpGet: {path: /livez, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 5
  timeoutSeconds: 5

nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
customLabels: {}  # on everything
labels: {}  # on the StatefulSet
annotations: {}
podLabels: {}
podAnnotations:
  # Deleting a kubewhy pod pages nobody. A replica that stays down is still reported, through its StatefulSet.
  kubewhy/alerts: "false"

extraArgs: []
env: []
volumes: []
volumeMounts: []
containers: []
initContainers: []
dnsPolicy: ClusterFirst
dnsConfig: {}
extraManifests: []
