mode: work
replicas: 3
config:
  instance: prod
  queue: {url: "https://127.0.0.1:1/123456789012/rollcall.fifo"}
  sources:
    aws: {type: eks, regions: [eu-west-1]}
  targets:
    argocd: {type: argocd, inCluster: true}
history: false
aws: {region: eu-west-1}
podDisruptionBudget: {enabled: true, maxUnavailable: 50%}
