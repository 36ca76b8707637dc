apiVersion: 'v1'
kind: 'Secret'
metadata:
  annotations:
    rollcall.dev/entry: '{"authority":"d17a8989a18c08b1","connection":"d5a68912b089dd3c","digest":"aab94918dce76d03","instance":"frozen","key":"prod","labels":["env","k8s"],"name":"prod","server":"https://127.2.0.1:1","source":"local","stableId":"c465970820cfa098","target":"out","targetType":"directory","uid":"8f682c01-d0e1-4252-ade4-923213218436"}'
    rollcall.dev/origin: 'local/prod'
  labels:
    argocd.argoproj.io/secret-type: 'cluster'
    env: 'prod'
    k8s: '1.33'
    rollcall.dev/instance: 'frozen'
  name: 'rollcall-prod'
  namespace: 'argocd'
stringData:
  config: '{"bearerToken":"sample-token-of-prod","tlsClientConfig":{"caData":"LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJPRENCMzZBREFnRUNBaFFaL3NuYlo0UUFyRGdmNEc2ZWpZWThGMEpqNERBS0JnZ3Foa2pPUFFRREFqQVIKTVE4d0RRWURWUVFEREFaellXMXdiR1V3SUJjTk1qWXhNak14TURrME1qRTNXaGdQTWpFeU5qRXlNRGN3T1RReQpNVGRhTUJFeER6QU5CZ05WQkFNTUJuTmhiWEJzWlRCWk1CTUdCeXFHU000OUFnRUdDQ3FHU000OUF3RUhBMElBCkJFT2xTSFdCZW9maitObFFEYVZFZGFsMncvcE1wbnVrY3RZc1hEc2t1Y2JlZmhXOExaVjdIcnJwQmpCSndmZVgKZGxzUG5TZFplOTh5K1lrMGNYK2FtZkdqRXpBUk1BOEdBMVVkRXdFQi93UUZNQU1CQWY4d0NnWUlLb1pJemowRQpBd0lEU0FBd1JRSWdVdUJzR2lpYUlsbWFEaXFoYjc1MlpLd3JJQzVJMUNXeVkvanJWcG11cXpNQ0lRRE5ML2JaClZnSEo1Q2lLMVc0c21QMzJBdmFjUGMxUWFCMDhMSkpmcHRxdTJnPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=","insecure":false}}'
  name: 'prod'
  server: 'https://127.2.0.1:1'
type: 'Opaque'
