---
apiVersion: 'core.oam.dev/v1beta1'
kind: 'Application'
metadata:
  name: 'prod-metrics'
spec:
  components:
  - name: 'metrics'
    properties:
      chart: 'metrics'
      releaseName: 'metrics'
      repoType: 'helm'
      targetNamespace: 'metrics'
      url: 'https://charts.example.com'
      values:
        cluster: 'prod'
        tags:
        - 'env:prod'
      version: '1.2.3'
    type: 'helm'
  policies:
  - name: 'cluster'
    properties:
      clusters:
      - 'prod'
    type: 'topology'
---
apiVersion: 'core.oam.dev/v1beta1'
kind: 'Application'
metadata:
  name: 'prod-policies'
spec:
  components:
  - name: 'policies'
    properties:
      git:
        branch: 'main'
      path: 'policies'
      repoType: 'git'
      targetNamespace: 'policies'
      url: 'https://git.example.com/platform.git'
    type: 'kustomize'
  policies:
  - name: 'cluster'
    properties:
      clusters:
      - 'prod'
    type: 'topology'
