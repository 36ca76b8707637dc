# What each type of source, target and store needs in the cluster that it reaches.
sources:
  capi:
    read:
      - {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: &read [get, list, watch]}
      - &secrets {apiGroups: [""], resources: [secrets], verbs: *read}
    write:
      - &events {apiGroups: [""], resources: [events], verbs: [get, create]}
    cluster:
      - &identity {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
targets:
  argocd:
    namespace: argocd
    write:
      - &entries {apiGroups: [""], resources: [secrets], verbs: &manage [get, list, watch, create, patch, delete]}
store:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, patch]}
