# A Cluster API Cluster and its kubeconfig Secret.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: staging
  namespace: default
  uid: dac40d02-4d46-4165-9144-c218e15ca5b5
  labels: {env: staging}
status:
  conditions:
    - {type: ControlPlaneInitialized, status: "True"}
---
apiVersion: v1
kind: Secret
metadata: {name: staging-kubeconfig, namespace: default}
type: cluster.x-k8s.io/secret
stringData:
  value: |
    apiVersion: v1
    kind: Config
    clusters:
      - name: staging
        cluster:
          server: https://127.0.0.1:6444
          certificate-authority-data: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJpVENDQVMrZ0F3SUJBZ0lVRHpiVkc5QmlvSExnenVLMWtCSXpmVWhBV3c0d0NnWUlLb1pJemowRUF3SXcKR1RFWE1CVUdBMVVFQXd3T2MyRnRjR3hsSUhOMFlXZHBibWN3SUJjTk1qWXhNakkxTURnek1qTTVXaGdQTWpFeQpOakV5TURFd09ETXlNemxhTUJreEZ6QVZCZ05WQkFNTURuTmhiWEJzWlNCemRHRm5hVzVuTUZrd0V3WUhLb1pJCnpqMENBUVlJS29aSXpqMERBUWNEUWdBRVBtWXlKdk9ZdEdobnEyZ1IxK21oTjlKKzVpelkrZFdobWtpNlhiaEUKSWp6KytyUFdUalc3TWNzSHUzdmV2d2EwWWVueGFmcnlWakJiemEySnVJSEh0Nk5UTUZFd0hRWURWUjBPQkJZRQpGTmtWMTRFeGNkbXU2WjkwOXVsZnF1STF2UmdKTUI4R0ExVWRJd1FZTUJhQUZOa1YxNEV4Y2RtdTZaOTA5dWxmCnF1STF2UmdKTUE4R0ExVWRFd0VCL3dRRk1BTUJBZjh3Q2dZSUtvWkl6ajBFQXdJRFNBQXdSUUloQVBHNWwyYS8KUWxKUHkxSHR1c0Fyd1dyNzVjTlFNcEVUNDVZZXFrNVBWa2R4QWlBbVE5SEgrbFdOaGIzOEpRRGhpZXJvR0J4YQo0ckNCZ2x5eWsrUWhPamhMRXc9PQotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
    users:
      - name: staging-admin
        user: {token: sample-token-of-staging}
    contexts:
      - name: staging
        context: {cluster: staging, user: staging-admin}
    current-context: staging
