version: 1
instance: prod
queue: {url: "https://127.0.0.1:1/123456789012/rollcall.fifo"}
history: {type: cloudwatch-logs, group: /rollcall/prod/history}
safety: {maxCount: 5, maxPercent: 10}
verify:
  every: 1h
  needs:
    karpor: [{verb: patch, group: apps, resource: deployments, namespace: shop}, {verb: list, resource: pods}]
notify:
  chat: {type: slack, url: {secret: rollcall-config/slack}, events: [registered, removed, held, rejected, failing, expiring]}
  bus: {type: webhook, url: {env: HOOK_URL}, token: {env: HOOK_TOKEN}, ca: {file: hook-ca.pem}, expiringWithin: 30d}
eks: {allowedRoles: ["arn:aws:iam::*:role/rollcall"]}
identities:
  google:
    type: google
    credentials: {secret: rollcall-config/gcp}
    projects: [shop-prod]
    endpoints: {container: "https://127.0.0.1:1", sts: "https://127.0.0.1:1", iamCredentials: "https://127.0.0.1:1"}
    ca: {file: google-ca.pem}
  google-from-aws:
    type: google
    fromAws: true
    provider: projects/123/locations/global/workloadIdentityPools/fleet/providers/aws
    serviceAccount: rollcall@shop-prod.iam.gserviceaccount.com
  azure:
    type: azure
    tenant: example.onmicrosoft.com
    client: 11111111-2222-3333-4444-555555555555
    secret: {secret: rollcall-config/azure}
    subscriptions: [00000000-0000-4000-8000-000000000002]
    endpoints: {login: "https://127.0.0.1:1", management: "https://127.0.0.1:1"}
    ca: {file: azure-ca.pem}
  azure-from-aws: {type: azure, tenant: example.onmicrosoft.com, client: 11111111-2222-3333-4444-555555555555, fromAws: true}
sources:
  aws:
    type: eks
    regions: [eu-west-1, us-east-1]
    tags: {argocd: "true", team: "shop-*"}
    organization: true
    organizationRoleArn: arn:aws:iam::123456789012:role/organization
    excludeAccounts: ["123456789012"]
    role: rollcall-discovery
    name: "{account}-{region}-{name}"
    labels: {copy: [env], derive: {cloud: "{cloud}", region: "{region|unknown}", k8s: "{version}", tier: "{labels.tier|dev}"}}
    accessEntries:
      argocd: {role: "arn:aws:iam::{account}:role/argocd"}
      managed: {role: "arn:aws:iam::111122223333:role/team", policy: AmazonEKSEditPolicy, namespaces: [shop]}
  aws-lab:
    type: eks
    regions: [eu-north-1]
    accounts: ["444455556666"]
    role: rollcall-discovery
    queue: {url: "https://127.0.0.1:1/123456789012/lab.fifo"}
  gcp: {type: gke, projects: [shop-prod], identity: google, tags: {argocd: "true"}, endpoint: dns, name: "{project}-{name}"}
  gcp-private: {type: gke, projects: [shop-test], identity: google-from-aws, endpoint: private}
  gcp-public: {type: gke, projects: [shop-demo], identity: google, endpoint: ip}
  az: {type: aks, subscriptions: [00000000-0000-4000-8000-000000000001], identity: azure, tags: {argocd: "true"}, publicFqdn: true}
  tfc:
    type: terraform-cloud
    url: https://127.0.0.1:1
    tlsServerName: terraform.example
    organization: acme
    token: {env: TFC_TOKEN}
    cloudLogin: eks
    eksClusterName: "{workspace}"
    eksRoleArn: "arn:aws:iam::{account}:role/rollcall"
    annotations: {fromOutputs: [vpc_id, "addons_*"]}
    outputs:
      - {workspaces: [shop], kubeconfig: east_access}
      - {workspaces: ["edge-*"], server: api.url, ca: api.ca, token: login}
    kkp: {url: "https://127.0.0.1:1", project: abcd1234, token: {env: KKP_TOKEN}, insecure: true}
  kkp: {type: kkp, url: "https://127.0.0.1:1", project: abcd1234, token: {env: KKP_TOKEN}, tlsServerName: kkp.example}
targets:
  argocd:
    type: argocd
    eks: {name: hub}
    server: url
    eksRoleArn: "arn:aws:iam::{account}:role/argocd"
    azure: {loginMethod: spn, environment: AzureChinaCloud, tenantId: 00000000-0000-4000-8000-000000000003, clientId: 00000000-0000-4000-8000-000000000004}
    hub: {name: in-cluster, labels: {env: hub}, annotations: {addons_repo: "https://127.0.0.1:1/addons"}}
  managed: {type: argocd, eks: {name: managed}, server: arn, project: default}
  argocd-api: {type: argocd-api, url: "https://127.0.0.1:1", token: {env: ARGOCD_TOKEN}, insecure: true, azure: {loginMethod: msi, environment: AzureUSGovernmentCloud}}
  karpor: {type: karpor, url: "https://127.0.0.1:1", tlsServerName: karpor.example, auth: service-account}
  kkp: {type: kkp, url: "https://127.0.0.1:1", project: abcd1234, token: {env: KKP_TOKEN}, insecure: true}
  inventory: {type: http, url: "https://127.0.0.1:1/rollcall", tlsServerName: inventory.example}
