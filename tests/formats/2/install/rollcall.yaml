version: 1
instance: frozen
# The missing cluster is held, whatever the date.
removal: {grace: 0s, maxCount: 0}
history: {type: directory, path: history}
safety: {maxCount: 0}
verify: {every: 1h}
sources:
  local: {type: files, path: clusters, allowLoopback: true, labels: {derive: {k8s: "{version|unknown}"}}}
targets:
  out: {type: directory, path: out, format: argocd}
