apiVersion: provisioning.cattle.io/v1
kind: Cluster
metadata:
  name: prod
  namespace: fleet-default
  labels: {env: prod}
  # Pruning this object destroys the machines.
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    helm.sh/resource-policy: keep
spec:
  kubernetesVersion: v1.33.1+rke2r1
  cloudCredentialSecretName: cattle-global-data:aws
  rkeConfig:
    machinePools:
      - name: all
        quantity: 3
        etcdRole: true
        controlPlaneRole: true
        workerRole: true
        machineConfigRef: {kind: Amazonec2Config, name: prod}
