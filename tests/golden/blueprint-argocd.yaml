---
apiVersion: 'argoproj.io/v1alpha1'
kind: 'AppProject'
metadata:
  name: 'prod-shop'
spec:
  destinations:
  - namespace: 'shop-web'
    server: 'https://127.1.0.0:1'
  roles:
  - groups:
    - 'shop-developers'
    name: 'member'
    policies:
    - 'p, proj:prod-shop:member, applications, get, prod-shop/*, allow'
    - 'p, proj:prod-shop:member, applications, create, prod-shop/*, allow'
    - 'p, proj:prod-shop:member, applications, update, prod-shop/*, allow'
    - 'p, proj:prod-shop:member, applications, sync, prod-shop/*, allow'
    - 'p, proj:prod-shop:member, logs, get, prod-shop/*, allow'
  sourceRepos:
  - 'https://git.example.com/shop.git'
---
apiVersion: 'argoproj.io/v1alpha1'
kind: 'Application'
metadata:
  name: 'prod-metrics'
spec:
  destination:
    namespace: 'metrics'
    server: 'https://127.1.0.0:1'
  project: 'default'
  source:
    chart: 'metrics'
    helm:
      releaseName: 'metrics'
      valuesObject:
        cluster: 'prod'
        tags:
        - 'env:prod'
    repoURL: 'https://charts.example.com'
    targetRevision: '1.2.3'
  syncPolicy:
    automated:
      selfHeal: true
    retry:
      limit: 10
    syncOptions:
    - 'CreateNamespace=true'
---
apiVersion: 'argoproj.io/v1alpha1'
kind: 'Application'
metadata:
  name: 'prod-oci'
spec:
  destination:
    namespace: 'oci'
    server: 'https://127.1.0.0:1'
  project: 'default'
  source:
    chart: 'dns'
    helm:
      releaseName: 'oci'
    repoURL: 'registry.example/charts'
    targetRevision: '1.0.0'
  syncPolicy:
    automated:
      selfHeal: true
    retry:
      limit: 10
    syncOptions:
    - 'CreateNamespace=true'
---
apiVersion: 'argoproj.io/v1alpha1'
kind: 'Application'
metadata:
  name: 'prod-policies'
spec:
  destination:
    namespace: 'policies'
    server: 'https://127.1.0.0:1'
  project: 'default'
  source:
    path: 'policies'
    repoURL: 'https://git.example.com/platform.git'
    targetRevision: 'main'
  syncPolicy:
    automated:
      selfHeal: true
    retry:
      limit: 10
    syncOptions:
    - 'CreateNamespace=true'
---
apiVersion: 'argoproj.io/v1alpha1'
kind: 'Application'
metadata:
  name: 'prod-valued'
spec:
  destination:
    namespace: 'valued'
    server: 'https://127.1.0.0:1'
  project: 'default'
  source:
    helm:
      valuesObject:
        site: 'prod'
    path: 'a'
    repoURL: 'https://git.example/charts'
    targetRevision: 'main'
  syncPolicy:
    automated:
      selfHeal: true
    retry:
      limit: 10
    syncOptions:
    - 'CreateNamespace=true'
