//! Keys and values that a tree stores as one byte.

use super::FIRST_WORD;

/// Part of the journal's format. Trees are compared as bytes, so even one more word would make stored ones seem to differ.
#[rustfmt::skip]
const WORDS: &[&str] = &[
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

const SLOTS: usize = 2048;

/// Every key and string is looked up, so the hash reads only three of its bytes.
const fn slot(text: &[u8]) -> usize {
    let [first, .., last] = *text else { return 0 };
    let sample = u32::from_le_bytes([first, text[text.len() / 2], last, text.len() as u8]);
    (sample.wrapping_mul(0x9e37_79b1) >> 16) as usize % SLOTS
}

/// A word's code is in its slot, or in the next one that was free.
static CODES: [u8; SLOTS] = {
    let (mut codes, mut index) = ([0; SLOTS], 0);
    while index < WORDS.len() {
        let mut at = slot(WORDS[index].as_bytes());
        while codes[at] != 0 {
            at = (at + 1) % SLOTS;
        }
        (codes[at], index) = (FIRST_WORD + index as u8, index + 1);
    }
    codes
};

#[inline]
pub fn code(text: &str) -> Option<u8> {
    let mut at = slot(text.as_bytes());
    while word(CODES[at])? != text {
        at = (at + 1) % SLOTS;
    }
    Some(CODES[at])
}

pub fn word(code: u8) -> Option<&'static str> {
    WORDS.get(usize::from(code.checked_sub(FIRST_WORD)?)).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_word_has_its_code_and_nothing_else_has_one() {
        assert!(WORDS.iter().map(|word| code(word)).eq((FIRST_WORD..).map(Some).take(WORDS.len())));
        assert_eq!(["", "n", "nume", "Name"].map(code), [None; 4]);
    }
}
