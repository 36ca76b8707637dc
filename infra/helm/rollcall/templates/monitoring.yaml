{{- /* `helm upgrade --reuse-values` brings no defaults of a newer chart, so each section may be missing. */}}
{{- $monitor := .Values.serviceMonitor | default dict }}
{{- if $monitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "rollcall.name" $ }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "rollcall.labels" (list . $monitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "rollcall.selector" . | nindent 6 }}
  endpoints:
    {{- range compact (list "http" (include "rollcall.blueprints" .)) }}
    - port: {{ . }}
      path: /metrics
      {{- with $monitor.interval }}
      interval: {{ . }}
      {{- end }}
    {{- end }}
{{- end }}

{{- $dashboard := .Values.grafanaDashboard | default dict }}
{{- if $dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "rollcall.name" $ }}-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "rollcall.labels" (list . ($dashboard.labels | default (dict "grafana_dashboard" "1"))) | nindent 4 }}
data:
  rollcall.json: {{ .Files.Get "dashboard.json" | fromJson | toJson | quote }}
{{- end }}
