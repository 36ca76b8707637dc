apiVersion: 'v1'
kind: 'Secret'
metadata:
  annotations:
    rollcall.dev/entry: '{"authority":"d17a8989a18c08b1","cluster":"eu","connection":"72f6c185deb3e660","digest":"7f8d19d52e04afbe","instance":"frozen","key":"sites","labels":["env","k8s"],"name":"sites-eu","server":"https://127.2.0.4:1","source":"local","stableId":"7809089be8830ac5","target":"out","targetType":"directory"}'
    rollcall.dev/origin: 'local/sites'
  labels:
    argocd.argoproj.io/secret-type: 'cluster'
    env: 'edge'
    k8s: 'unknown'
    rollcall.dev/instance: 'frozen'
  name: 'rollcall-sites-eu'
  namespace: 'argocd'
stringData:
  config: '{"bearerToken":"sample-token-of-eu","tlsClientConfig":{"caData":"LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJPRENCMzZBREFnRUNBaFFaL3NuYlo0UUFyRGdmNEc2ZWpZWThGMEpqNERBS0JnZ3Foa2pPUFFRREFqQVIKTVE4d0RRWURWUVFEREFaellXMXdiR1V3SUJjTk1qWXhNak14TURrME1qRTNXaGdQTWpFeU5qRXlNRGN3T1RReQpNVGRhTUJFeER6QU5CZ05WQkFNTUJuTmhiWEJzWlRCWk1CTUdCeXFHU000OUFnRUdDQ3FHU000OUF3RUhBMElBCkJFT2xTSFdCZW9maitObFFEYVZFZGFsMncvcE1wbnVrY3RZc1hEc2t1Y2JlZmhXOExaVjdIcnJwQmpCSndmZVgKZGxzUG5TZFplOTh5K1lrMGNYK2FtZkdqRXpBUk1BOEdBMVVkRXdFQi93UUZNQU1CQWY4d0NnWUlLb1pJemowRQpBd0lEU0FBd1JRSWdVdUJzR2lpYUlsbWFEaXFoYjc1MlpLd3JJQzVJMUNXeVkvanJWcG11cXpNQ0lRRE5ML2JaClZnSEo1Q2lLMVc0c21QMzJBdmFjUGMxUWFCMDhMSkpmcHRxdTJnPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=","insecure":false}}'
  name: 'sites-eu'
  server: 'https://127.2.0.4:1'
type: 'Opaque'
