# serve: everything in one process. forward: watch the sources into SQS. work: reconcile from SQS.
mode: serve

# rollcall's config, with at least `instance`. The chart adds `version`, and without a queue a store in this namespace.
# Its RBAC follows from the sources and targets that have `inCluster: true`.
# Give it `safety: {maxCount: 5, maxPercent: 10}`, so that a typo here cannot empty a target.
config: {}

# Keeps 30 days of changes as ConfigMaps in this namespace, unless the config has its own `history`.
history: true

# Only these sources, such as one that has a queue of its own.
sources: []

# The name of the objects. Default: the release's name. Set it in a subchart, where that is the parent's.
fullnameOverride: ""

image:
  repository: rollcall
  # Default: the chart's appVersion.
  tag: ""
  pullSecrets: []

replicas: 1

# For SQS, Secrets Manager, and sources of type eks. docs/sources/eks.md lists what the role of those needs.
aws:
  region: ""
  # For IRSA. Pod Identity needs nothing here.
  roleArn: ""

rbac:
  create: true
  # Groups that reconcile from outside the cluster, as the Lambda functions do.
  workerGroups: []

# Secrets to mount, for settings such as {file: /secrets/NAME/KEY}.
secrets: []
env: []

# Tokens of the pod's ServiceAccount for `identities`, as NAME: AUDIENCE. Each is for {file: /tokens/NAME}.
tokens: {}

resources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 256Mi}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
# One without a labelSelector gets that of these pods.
topologySpreadConstraints: []
priorityClassName: ""

podDisruptionBudget:
  enabled: false
  # Only with a queue. Without one a single replica is ready, and the budget lets any pod go.
  maxUnavailable: 1

networkPolicy:
  enabled: false
  # The peers that may connect, such as Prometheus and the webhook's ingress controller. Default: none.
  from: []
  # Egress rules, to which the chart adds DNS. Default: everything is allowed.
  egress: []

# The read-only fleet page, on port 8082. Only with `mode: serve`. It needs about 50Mi of memory for each 1,000 clusters.
ui:
  enabled: false
  # Without these, only `kubectl port-forward` reaches it. With them it is a port of the Service, and answers under
  # these names. It has no login, so put one in front.
  hosts: []

# These two need the Prometheus Operator. `labels` are for the selectors of your Prometheus.
serviceMonitor:
  enabled: false
  labels: {}
  # Default: that of Prometheus.
  interval: ""
prometheusRule:
  enabled: false
  labels: {}
  # How long before a credential expires its alert fires.
  expiryDays: 3

# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  # Default: {grafana_dashboard: "1"}.
  labels: {}
