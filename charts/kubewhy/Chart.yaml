apiVersion: v2
name: kubewhy
description: Says what changed in a Kubernetes object's status, what set it off, and why each StatefulSet pod was deleted
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [observability, opentelemetry, prometheus, statefulset]
