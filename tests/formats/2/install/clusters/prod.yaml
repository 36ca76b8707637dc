apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: prod
  namespace: default
  uid: 8f682c01-d0e1-4252-ade4-923213218436
  labels: {env: prod}
spec:
  topology: {classRef: {name: standard}, version: v1.33.2}
status:
  conditions:
    - {type: ControlPlaneInitialized, status: "True"}
---
apiVersion: v1
kind: Secret
metadata: {name: prod-kubeconfig, namespace: default}
type: cluster.x-k8s.io/secret
stringData:
  value: |
    {"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "prod", "cluster": {"server": "https://127.2.0.1:1", "certificate-authority-data": "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJPRENCMzZBREFnRUNBaFFaL3NuYlo0UUFyRGdmNEc2ZWpZWThGMEpqNERBS0JnZ3Foa2pPUFFRREFqQVIKTVE4d0RRWURWUVFEREFaellXMXdiR1V3SUJjTk1qWXhNak14TURrME1qRTNXaGdQTWpFeU5qRXlNRGN3T1RReQpNVGRhTUJFeER6QU5CZ05WQkFNTUJuTmhiWEJzWlRCWk1CTUdCeXFHU000OUFnRUdDQ3FHU000OUF3RUhBMElBCkJFT2xTSFdCZW9maitObFFEYVZFZGFsMncvcE1wbnVrY3RZc1hEc2t1Y2JlZmhXOExaVjdIcnJwQmpCSndmZVgKZGxzUG5TZFplOTh5K1lrMGNYK2FtZkdqRXpBUk1BOEdBMVVkRXdFQi93UUZNQU1CQWY4d0NnWUlLb1pJemowRQpBd0lEU0FBd1JRSWdVdUJzR2lpYUlsbWFEaXFoYjc1MlpLd3JJQzVJMUNXeVkvanJWcG11cXpNQ0lRRE5ML2JaClZnSEo1Q2lLMVc0c21QMzJBdmFjUGMxUWFCMDhMSkpmcHRxdTJnPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo="}}], "users": [{"name": "prod", "user": {"token": "sample-token-of-prod"}}], "contexts": [{"name": "prod", "context": {"cluster": "prod", "user": "prod"}}], "current-context": "prod"}
