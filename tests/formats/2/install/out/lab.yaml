apiVersion: 'v1'
kind: 'Secret'
metadata:
  annotations:
    rollcall.dev/entry: '{"authority":"d17a8989a18c08b1","connection":"5a46a9d137a9538f","digest":"0cab9e78c92b1b30","instance":"frozen","key":"lab","labels":["k8s"],"name":"lab","server":"https://127.2.0.2:1","source":"local","stableId":"3ea3f3c84553c308","target":"out","targetType":"directory"}'
    rollcall.dev/origin: 'local/lab'
  labels:
    argocd.argoproj.io/secret-type: 'cluster'
    k8s: 'unknown'
    rollcall.dev/instance: 'frozen'
  name: 'rollcall-lab'
  namespace: 'argocd'
stringData:
  config: '{"bearerToken":"sample-token-of-lab","tlsClientConfig":{"caData":"LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJPRENCMzZBREFnRUNBaFFaL3NuYlo0UUFyRGdmNEc2ZWpZWThGMEpqNERBS0JnZ3Foa2pPUFFRREFqQVIKTVE4d0RRWURWUVFEREFaellXMXdiR1V3SUJjTk1qWXhNak14TURrME1qRTNXaGdQTWpFeU5qRXlNRGN3T1RReQpNVGRhTUJFeER6QU5CZ05WQkFNTUJuTmhiWEJzWlRCWk1CTUdCeXFHU000OUFnRUdDQ3FHU000OUF3RUhBMElBCkJFT2xTSFdCZW9maitObFFEYVZFZGFsMncvcE1wbnVrY3RZc1hEc2t1Y2JlZmhXOExaVjdIcnJwQmpCSndmZVgKZGxzUG5TZFplOTh5K1lrMGNYK2FtZkdqRXpBUk1BOEdBMVVkRXdFQi93UUZNQU1CQWY4d0NnWUlLb1pJemowRQpBd0lEU0FBd1JRSWdVdUJzR2lpYUlsbWFEaXFoYjc1MlpLd3JJQzVJMUNXeVkvanJWcG11cXpNQ0lRRE5ML2JaClZnSEo1Q2lLMVc0c21QMzJBdmFjUGMxUWFCMDhMSkpmcHRxdTJnPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=","insecure":false}}'
  name: 'lab'
  server: 'https://127.2.0.2:1'
type: 'Opaque'
