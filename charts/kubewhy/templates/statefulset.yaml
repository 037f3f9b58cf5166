{{- $name := include "kubewhy.fullname" . }}
{{- $selector := include "kubewhy.selectorLabels" . | fromYaml }}
apiVersion: apps/v1
kind: StatefulSet
{{ include "kubewhy.metadata" (dict "root" . "labels" .Values.labels "annotations" .Values.annotations) }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ $name | quote }}
  # A replica that cannot start must not hold back the other. Updates still go one pod at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kubewhy.labels" (list . (merge dict $selector (.Values.podLabels | default dict))) | nindent 8 }}
      annotations:
        checksum/config: {{ include "kubewhy.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "kubewhy.serviceAccountName" . | quote }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      {{- with concat (.Values.global.imagePullSecrets | default list) (.Values.imagePullSecrets | default list) }}
      imagePullSecrets:
        {{- range . }}
        - {{ kindIs "string" . | ternary (dict "name" .) . | toJson }}
        {{- end }}
      {{- end }}
      {{- range $field := list "securityContext" "priorityClassName" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" "dnsPolicy" "dnsConfig" "initContainers" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- range $topology, $weight := dict "kubernetes.io/hostname" 100 "topology.kubernetes.io/zone" 50 }}
            - weight: {{ $weight }}
              podAffinityTerm:
                topologyKey: {{ $topology }}
                labelSelector:
                  matchLabels:
                    {{- toYaml $selector | nindent 20 }}
            {{- end }}
      {{- end }}
      containers:
        - name: kubewhy
          image: {{ include "kubewhy.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --config=/etc/kubewhy/config.yaml
            - --listen={{ .Values.listenAddress }}:9464
            - --state-dir=/var/lib/kubewhy/state
            - --lease={{ include "kubewhy.namespace" . }}/{{ $name }}
            - -o
            - {{ .Values.output }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            # SQLite's temporary files go to the volume: an emptyDir for them would make `kubectl drain` refuse the pod.
            - {name: TMPDIR, value: /var/lib/kubewhy}
            {{- if .Values.otlp.endpoint }}
            {{- include "kubewhy.otlpEnv" .Values.otlp | nindent 12 }}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9464}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- range $field := list "resources" "startupProbe" "livenessProbe" "readinessProbe" }}
          {{- with get $.Values $field }}
          {{- dict $field . | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
          {{- with .Values.containerSecurityContext }}
          securityContext:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/kubewhy, readOnly: true}
            - {name: state, mountPath: /var/lib/kubewhy}
            {{- if .Values.otlp.tls.secretName }}
            - {name: otlp-tls, mountPath: /etc/kubewhy-otlp, readOnly: true}
            {{- end }}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- with .Values.containers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ quote $name }}}
        {{- if not .Values.persistence.enabled }}
        - name: state
          emptyDir: {}
        {{- end }}
        {{- with .Values.otlp.tls.secretName }}
        - name: otlp-tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  {{- with .Values.persistence }}
  {{- if .enabled }}
  # Immutable, so nothing in here may change with the chart's version.
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: state
        {{- with .annotations }}
        annotations:
          {{- toYaml . | nindent 10 }}
        {{- end }}
      spec:
        accessModes: {{ toJson .accessModes }}
        {{- with .storageClass }}
        storageClassName: {{ eq . "-" | ternary "" . | quote }}
        {{- end }}
        resources:
          requests: {storage: {{ .size }}}
  {{- end }}
  {{- end }}
