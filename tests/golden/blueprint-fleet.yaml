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
kind: 'HelmOp'
metadata:
  name: 'prod-oci'
spec:
  defaultNamespace: 'oci'
  helm:
    disablePreProcess: true
    releaseName: 'oci'
    repo: 'oci://registry.example/charts/dns'
    version: '1.0.0'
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
  pollingInterval: '10m0s'
  repo: 'https://git.example.com/platform.git'
  targets:
  - clusterName: 'prod'
---
apiVersion: 'fleet.cattle.io/v1alpha1'
kind: 'GitRepo'
metadata:
  name: 'prod-valued'
spec:
  branch: 'main'
  paths:
  - 'a'
  pollingInterval: '10m0s'
  repo: 'https://git.example/charts'
  targets:
  - clusterName: 'prod'
