rbac: {useClusterRole: false}
namespaces: [shop, billing]
persistence: {enabled: false}
replicas: 1
