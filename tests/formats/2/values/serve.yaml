config:
  instance: hub
  safety: {maxCount: 5, maxPercent: 10}
  identities:
    azure: {type: azure, tenant: example.onmicrosoft.com, client: 00000000-0000-4000-8000-000000000004, fromToken: {file: /tokens/azure}}
  sources:
    az: {type: aks, subscriptions: [00000000-0000-4000-8000-000000000001], identity: azure}
    virtual: {type: secrets, inCluster: true, preset: vcluster}
  targets:
    argocd: {type: argocd, inCluster: true, hub: {labels: {env: hub}}}
history: true
tokens: {azure: "api://AzureADTokenExchange"}
podLabels: {team: platform}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [system]}]}]
topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}]
priorityClassName: platform
networkPolicy:
  enabled: true
  from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  egress: [{ports: [{port: 443}]}]
ui: {enabled: true, hosts: [fleet.example]}
serviceMonitor: {enabled: true, labels: {release: prometheus}, interval: 30s}
prometheusRule: {enabled: true, labels: {release: prometheus}, expiryDays: 7}
grafanaDashboard: {enabled: true, labels: {dashboard: "1"}}
