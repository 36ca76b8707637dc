{{- /* `helm upgrade --reuse-values` brings no defaults of a newer chart, so each section may be missing. */}}
{{- $budget := .Values.podDisruptionBudget | default dict }}
{{- if $budget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "rollcall.selector" . | nindent 6 }}
  {{- if .Values.config.queue }}
  maxUnavailable: {{ $budget.maxUnavailable | default 1 | toJson }}
  {{- else }}
  # A standby is not ready before the active pod has gone, so a tighter budget would block a drain for ever.
  maxUnavailable: 100%
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
{{- end }}

{{- $network := .Values.networkPolicy | default dict }}
{{- if $network.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "rollcall.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- /* A rule with an empty `from` would admit everybody. */}}
  {{- with $network.from }}
  ingress:
    - from: {{ toJson . }}
      ports:
        - {protocol: TCP, port: 8080}
        {{- if include "rollcall.blueprints" $ }}
        - {protocol: TCP, port: 8081}
        {{- end }}
        {{- if include "rollcall.sharedUi" $ }}
        - {protocol: TCP, port: 8082}
        {{- end }}
  {{- end }}
  egress:
    {{- range $network.egress }}
    - {{ toJson . }}
    {{- end }}
    {{- if $network.egress }}
    - ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
    {{- else }}
    - {}
    {{- end }}
{{- end }}
