apiVersion: v2
name: rollcall
description: Keeps Kubernetes clusters registered in every platform that should know them
type: application
version: 0.1.0
appVersion: 0.1.0
