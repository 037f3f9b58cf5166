//! Keys and values that a tree stores as one byte.

use std::sync::LazyLock;

use super::FIRST_WORD;
use crate::model::Map;

/// Stored trees refer to these by position: add at the end only.
#[rustfmt::skip]
pub const WORDS: &[&str] = &[
    "name", "type", "status", "reason", "message", "True", "False", "Unknown", "conditions", "lastTransitionTime",
    "lastUpdateTime", "lastHeartbeatTime", "lastProbeTime", "observedGeneration", "phase", "state", "metadata", "labels",
    "annotations", "spec", "template", "selector", "matchLabels", "matchExpressions", "key", "value", "values", "operator",
    "effect", "kind", "apiVersion", "namespace", "app", "app.kubernetes.io/name", "app.kubernetes.io/instance",
    "app.kubernetes.io/version", "app.kubernetes.io/component", "app.kubernetes.io/managed-by", "pod-template-hash",
    "controller-revision-hash", "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index", "containers",
    "initContainers", "image", "imagePullPolicy", "IfNotPresent", "Always", "command", "args", "env", "envFrom", "valueFrom",
    "fieldRef", "fieldPath", "secretKeyRef", "configMapKeyRef", "ports", "port", "containerPort", "protocol", "resources",
    "requests", "limits", "cpu", "memory", "storage", "ephemeral-storage", "volumeMounts", "mountPath", "subPath", "readOnly",
    "recursiveReadOnly", "Disabled", "livenessProbe", "readinessProbe", "startupProbe", "httpGet", "tcpSocket", "exec", "path",
    "scheme", "initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold",
    "terminationMessagePath", "terminationMessagePolicy", "securityContext", "runAsUser", "runAsGroup", "runAsNonRoot",
    "fsGroup", "allowPrivilegeEscalation", "readOnlyRootFilesystem", "capabilities", "drop", "seccompProfile", "volumes",
    "projected", "sources", "serviceAccountToken", "expirationSeconds", "configMap", "items", "downwardAPI", "defaultMode",
    "emptyDir", "secret", "secretName", "persistentVolumeClaim", "claimName", "restartPolicy", "terminationGracePeriodSeconds",
    "dnsPolicy", "serviceAccountName", "serviceAccount", "automountServiceAccountToken", "nodeName", "nodeSelector", "hostname",
    "subdomain", "schedulerName", "default-scheduler", "affinity", "topologyKey", "labelSelector", "tolerations",
    "tolerationSeconds", "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable", "Exists", "NoExecute", "NoSchedule",
    "priority", "priorityClassName", "enableServiceLinks", "preemptionPolicy", "PreemptLowerPriority", "imagePullSecrets",
    "Ready", "Initialized", "ContainersReady", "PodScheduled", "PodReadyToStartContainers", "ContainersNotReady", "Running",
    "Pending", "Succeeded", "Failed", "Completed", "Available", "Progressing", "hostIP", "hostIPs", "podIP", "podIPs", "ip",
    "startTime", "containerStatuses", "initContainerStatuses", "running", "waiting", "terminated", "startedAt", "finishedAt",
    "exitCode", "lastState", "ready", "started", "restartCount", "imageID", "containerID", "allocatedResources", "user", "linux",
    "uid", "gid", "supplementalGroups", "qosClass", "Burstable", "BestEffort", "Guaranteed", "replicas", "readyReplicas",
    "availableReplicas", "updatedReplicas", "currentReplicas", "fullyLabeledReplicas", "currentRevision", "updateRevision",
    "strategy", "updateStrategy", "rollingUpdate", "RollingUpdate", "revisionHistoryLimit", "address",
];

const _: () = assert!(WORDS.len() + FIRST_WORD as usize <= 256);

static CODES: LazyLock<Map<&str, u8>> = LazyLock::new(|| WORDS.iter().copied().zip(FIRST_WORD..=u8::MAX).collect());

pub fn code(word: &str) -> Option<u8> {
    CODES.get(word).copied()
}

pub fn word(code: u8) -> Option<&'static str> {
    WORDS.get(usize::from(code.checked_sub(FIRST_WORD)?)).copied()
}
