apiVersion: 'v1'
kind: 'Secret'
metadata:
  annotations:
    rollcall.dev/entry: '{"authority":"d17a8989a18c08b1","connection":"1b90e07de36f49b7","digest":"41f5e2dae746e112","instance":"frozen","key":"lost","labels":["k8s"],"name":"lost","server":"https://127.2.0.3:1","source":"local","stableId":"258a01ea71d053cb","target":"out","targetType":"directory"}'
    rollcall.dev/origin: 'local/lost'
  labels:
    argocd.argoproj.io/secret-type: 'cluster'
    k8s: 'unknown'
    rollcall.dev/instance: 'frozen'
  name: 'rollcall-lost'
  namespace: 'argocd'
stringData:
  config: '{"bearerToken":"sample-token-of-lost","tlsClientConfig":{"caData":"LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJPRENCMzZBREFnRUNBaFFaL3NuYlo0UUFyRGdmNEc2ZWpZWThGMEpqNERBS0JnZ3Foa2pPUFFRREFqQVIKTVE4d0RRWURWUVFEREFaellXMXdiR1V3SUJjTk1qWXhNak14TURrME1qRTNXaGdQTWpFeU5qRXlNRGN3T1RReQpNVGRhTUJFeER6QU5CZ05WQkFNTUJuTmhiWEJzWlRCWk1CTUdCeXFHU000OUFnRUdDQ3FHU000OUF3RUhBMElBCkJFT2xTSFdCZW9maitObFFEYVZFZGFsMncvcE1wbnVrY3RZc1hEc2t1Y2JlZmhXOExaVjdIcnJwQmpCSndmZVgKZGxzUG5TZFplOTh5K1lrMGNYK2FtZkdqRXpBUk1BOEdBMVVkRXdFQi93UUZNQU1CQWY4d0NnWUlLb1pJemowRQpBd0lEU0FBd1JRSWdVdUJzR2lpYUlsbWFEaXFoYjc1MlpLd3JJQzVJMUNXeVkvanJWcG11cXpNQ0lRRE5ML2JaClZnSEo1Q2lLMVc0c21QMzJBdmFjUGMxUWFCMDhMSkpmcHRxdTJnPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=","insecure":false}}'
  name: 'lost'
  server: 'https://127.2.0.3:1'
type: 'Opaque'
