apiVersion: 'v1'
kind: 'Secret'
metadata:
  annotations:
    owner: 'shop'
    rollcall.dev/entry: '{"annotations":["owner"],"authority":"d17a8989a18c08b1","connection":"e5829307abeedd3d","digest":"2f90cf84dcabcb2c","instance":"frozen.terraform","key":"prod","name":"prod","server":"https://127.2.0.1:1","settings":["project"],"source":"terraform","target":"out","targetType":"directory"}'
    rollcall.dev/origin: 'terraform/prod'
  labels:
    argocd.argoproj.io/secret-type: 'cluster'
    rollcall.dev/instance: 'frozen.terraform'
  name: 'rollcall-prod'
  namespace: 'argocd'
stringData:
  config: '{"awsAuthConfig":{"clusterName":"prod","roleARN":"arn:aws:iam::111122223333:role/argocd"},"tlsClientConfig":{"caData":"LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJPRENCMzZBREFnRUNBaFFaL3NuYlo0UUFyRGdmNEc2ZWpZWThGMEpqNERBS0JnZ3Foa2pPUFFRREFqQVIKTVE4d0RRWURWUVFEREFaellXMXdiR1V3SUJjTk1qWXhNak14TURrME1qRTNXaGdQTWpFeU5qRXlNRGN3T1RReQpNVGRhTUJFeER6QU5CZ05WQkFNTUJuTmhiWEJzWlRCWk1CTUdCeXFHU000OUFnRUdDQ3FHU000OUF3RUhBMElBCkJFT2xTSFdCZW9maitObFFEYVZFZGFsMncvcE1wbnVrY3RZc1hEc2t1Y2JlZmhXOExaVjdIcnJwQmpCSndmZVgKZGxzUG5TZFplOTh5K1lrMGNYK2FtZkdqRXpBUk1BOEdBMVVkRXdFQi93UUZNQU1CQWY4d0NnWUlLb1pJemowRQpBd0lEU0FBd1JRSWdVdUJzR2lpYUlsbWFEaXFoYjc1MlpLd3JJQzVJMUNXeVkvanJWcG11cXpNQ0lRRE5ML2JaClZnSEo1Q2lLMVc0c21QMzJBdmFjUGMxUWFCMDhMSkpmcHRxdTJnPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=","insecure":false}}'
  name: 'prod'
  project: 'shop'
  server: 'https://127.2.0.1:1'
type: 'Opaque'
