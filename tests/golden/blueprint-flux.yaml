---
apiVersion: 'source.toolkit.fluxcd.io/v1'
kind: 'HelmRepository'
metadata:
  name: 'prod-metrics'
spec:
  interval: '10m'
  url: 'https://charts.example.com'
---
apiVersion: 'source.toolkit.fluxcd.io/v1'
kind: 'GitRepository'
metadata:
  name: 'prod-policies'
spec:
  interval: '10m'
  ref:
    branch: 'main'
  url: 'https://git.example.com/platform.git'
---
apiVersion: 'helm.toolkit.fluxcd.io/v2'
kind: 'HelmRelease'
metadata:
  name: 'prod-metrics'
spec:
  chart:
    spec:
      chart: 'metrics'
      sourceRef:
        kind: 'HelmRepository'
        name: 'prod-metrics'
      version: '1.2.3'
  install:
    createNamespace: true
  interval: '10m'
  kubeConfig:
    secretRef:
      name: 'prod-kubeconfig'
  releaseName: 'metrics'
  storageNamespace: 'metrics'
  targetNamespace: 'metrics'
  values:
    cluster: 'prod'
    tags:
    - 'env:prod'
---
apiVersion: 'kustomize.toolkit.fluxcd.io/v1'
kind: 'Kustomization'
metadata:
  name: 'prod-policies'
spec:
  interval: '10m'
  kubeConfig:
    secretRef:
      name: 'prod-kubeconfig'
  path: 'policies'
  prune: false
  sourceRef:
    kind: 'GitRepository'
    name: 'prod-policies'
  targetNamespace: 'policies'
