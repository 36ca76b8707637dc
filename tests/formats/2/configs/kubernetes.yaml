version: 1
instance: hub
store: {type: kubernetes, inCluster: true}
history: {type: kubernetes, inCluster: true, namespace: rollcall, retention: 7d}
safety: {}
blueprints: {inCluster: true, leaseNamespace: rollcall}
identities:
  azure: {type: azure, tenant: 00000000-0000-4000-8000-000000000003, client: 00000000-0000-4000-8000-000000000004, fromToken: {file: /tokens/azure}}
  google: {type: google, provider: projects/123/locations/global/workloadIdentityPools/fleet/providers/hub, fromToken: {file: /tokens/google}}
sources:
  mgmt:
    type: capi
    inCluster: true
    cloudLogin: gke
    labels: {takeAlong: false, derive: {class: "{clusterClass|none}"}, fromInfrastructure: [zone], fromControlPlane: ["example.com/*"]}
    annotations: {takeAlong: true}
  imports: {type: cluster-import, inCluster: true, cloudLogin: aks}
  rancher: {type: rancher, inCluster: true, cloudLogin: eks, eksClusterName: "{name}"}
  local: {type: files, path: clusters, outputs: [{workspaces: [shop], kubeconfig: access}], annotations: {fromOutputs: [vpc_id]}}
  crossplane: {type: secrets, inCluster: true, preset: crossplane}
  hypershift: {type: secrets, context: hosting, preset: hypershift}
  k0smotron: {type: secrets, kubeconfig: {file: hosting.kubeconfig}, preset: k0smotron}
  kamaji: {type: secrets, eks: {name: hosting, region: eu-west-1}, preset: kamaji}
  vcluster: {type: secrets, inCluster: true, preset: vcluster, events: false}
  edge:
    type: secrets
    inCluster: true
    namespaces: [sites]
    selector: example.com/cluster=true
    key: admin.conf
    server: "https://127.0.0.1:1/{name}"
    allowLoopback: true
  parts:
    type: secrets
    inCluster: true
    selector: example.com/parts
    parts: {server: url, ca: authority, token: login, clientCertificate: crt, clientKey: key}
targets:
  profiles: {type: cluster-profile, inCluster: true, namespace: cluster-inventory, probe: false}
  logins:
    type: pinniped
    inCluster: true
    issuer: https://127.0.0.1:1/issuer
    authenticator: sso
    supervisor: false
    clientId: kubernetes
    scopes: [offline_access, openid, email]
    listenPort: 8000
  out: {type: directory, path: out, format: argocd, azure: {loginMethod: workloadidentity, environment: AzurePublicCloud}}
