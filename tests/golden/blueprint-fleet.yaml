---
apiVersion: 'fleet.cattle.io/v1alpha1'
kind: 'HelmOp'
metadata:
  name: 'prod-metrics'
spec:
  defaultNamespace: 'metrics'
  helm:
    chart: 'metrics'
    disablePreProcess: true
    releaseName: 'metrics'
    repo: 'https://charts.example.com'
    values:
      cluster: 'prod'
      tags:
      - 'env:prod'
    version: '1.2.3'
  targets:
  - clusterName: 'prod'
---
apiVersion: 'fleet.cattle.io/v1alpha1'
kind: 'GitRepo'
metadata:
  name: 'prod-policies'
spec:
  branch: 'main'
  paths:
  - 'policies'
  repo: 'https://git.example.com/platform.git'
  targetNamespace: 'policies'
  targets:
  - clusterName: 'prod'
