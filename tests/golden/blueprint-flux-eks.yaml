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
kind: 'HelmRepository'
metadata:
  name: 'prod-oci'
spec:
  interval: '10m'
  type: 'oci'
  url: 'oci://registry.example/charts'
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
apiVersion: 'source.toolkit.fluxcd.io/v1'
kind: 'GitRepository'
metadata:
  name: 'prod-valued'
spec:
  interval: '10m'
  ref:
    branch: 'main'
  url: 'https://git.example/charts'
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
    remediation:
      retries: 10
  interval: '10m'
  kubeConfig:
    configMapRef:
      name: 'prod-kubeconfig'
  releaseName: 'metrics'
  storageNamespace: 'metrics'
  targetNamespace: 'metrics'
  values:
    cluster: 'prod'
    tags:
    - 'env:prod'
---
apiVersion: 'helm.toolkit.fluxcd.io/v2'
kind: 'HelmRelease'
metadata:
  name: 'prod-oci'
spec:
  chart:
    spec:
      chart: 'dns'
      sourceRef:
        kind: 'HelmRepository'
        name: 'prod-oci'
      version: '1.0.0'
  install:
    createNamespace: true
    remediation:
      retries: 10
  interval: '10m'
  kubeConfig:
    configMapRef:
      name: 'prod-kubeconfig'
  releaseName: 'oci'
  storageNamespace: 'oci'
  targetNamespace: 'oci'
---
apiVersion: 'kustomize.toolkit.fluxcd.io/v1'
kind: 'Kustomization'
metadata:
  name: 'prod-policies'
spec:
  interval: '10m'
  kubeConfig:
    configMapRef:
      name: 'prod-kubeconfig'
  path: 'policies'
  prune: false
  sourceRef:
    kind: 'GitRepository'
    name: 'prod-policies'
---
apiVersion: 'kustomize.toolkit.fluxcd.io/v1'
kind: 'Kustomization'
metadata:
  name: 'prod-valued'
spec:
  interval: '10m'
  kubeConfig:
    configMapRef:
      name: 'prod-kubeconfig'
  path: 'a'
  prune: false
  sourceRef:
    kind: 'GitRepository'
    name: 'prod-valued'
