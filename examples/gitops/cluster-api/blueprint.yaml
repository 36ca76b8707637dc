apiVersion: rollcall.dev/v1alpha1
kind: Blueprint
metadata:
  name: reports
spec:
  clusterSelector: env=prod
  projects:
    - name: reports
      namespaces: [reports]
      repositories: [https://git.example.com/reports.git]
      members:
        - {group: analysts, role: read-only}
