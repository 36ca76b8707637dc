apiVersion: rollcall.dev/v1alpha1
kind: Blueprint
metadata:
  name: shop
spec:
  clusterSelector: env=prod
  identityProvider: genericoidc
  members:
    - {group: platform, role: owner}
  projects:
    - name: shop
      namespaces: [shop-web]
      podSecurity: restricted
      quota:
        total: {limitsCpu: "16"}
        perNamespace: {limitsCpu: "4"}
      repositories: [https://git.example.com/shop.git]
      members:
        - {group: shop-developers, role: member}
  engine: argocd
  addons:
    - name: metrics
      helm: {repository: https://charts.example.com, chart: metrics, version: 1.2.3}
      values:
        cluster: $(cluster.name)
        tags: ["env:$(cluster.labels.env)"]
    - name: policies
      git: {repository: https://git.example.com/platform.git, branch: main, path: policies}
