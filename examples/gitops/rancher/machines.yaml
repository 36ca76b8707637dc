apiVersion: rke-machine-config.cattle.io/v1
kind: Amazonec2Config
metadata:
  name: prod
  namespace: fleet-default
region: eu-west-1
instanceType: t3.large
