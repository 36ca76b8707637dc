{{- define "rollcall.name" -}}
{{- .Values.fullnameOverride | default .Release.Name }}
{{- end }}

{{- define "rollcall.selector" -}}
app.kubernetes.io/name: rollcall
app.kubernetes.io/instance: {{ include "rollcall.name" $ }}
{{- end }}

{{/* Takes the root and further labels. The selector's own win, or the Deployment would lose its pods. */}}
{{- define "rollcall.labels" -}}
{{- $own := include "rollcall.selector" (first .) | fromYaml }}
{{- merge $own (last . | default dict) | toYaml }}
{{- end }}

{{- define "rollcall.metadata" -}}
name: {{ include "rollcall.name" $ }}
namespace: {{ .Release.Namespace }}
labels:
  {{- include "rollcall.selector" . | nindent 2 }}
{{- end }}

{{- define "rollcall.config" -}}
{{- $config := merge (deepCopy .Values.config) (dict "version" 1) }}
{{- if not (or $config.queue $config.store) }}
{{- $_ := set $config "store" (dict "type" "kubernetes" "inCluster" true "namespace" .Release.Namespace) }}
{{- end }}
{{- if and .Values.history (not $config.history) (ne .Values.mode "forward") }}
{{- $_ := set $config "history" (dict "type" "kubernetes" "inCluster" true "namespace" .Release.Namespace) }}
{{- end }}
{{- if and $config.blueprints $config.blueprints.inCluster (not $config.blueprints.leaseNamespace) }}
{{- $_ := set $config.blueprints "leaseNamespace" .Release.Namespace }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* The second container's name, if there is one. A forwarder cannot read the store. */}}
{{- define "rollcall.blueprints" -}}
{{- if and .Values.config.blueprints (ne .Values.mode "forward") }}blueprints{{ end }}
{{- end }}

{{/* The address of the fleet page, if there is one. */}}
{{- define "rollcall.ui" -}}
{{- $ui := .Values.ui | default dict }}
{{- if $ui.enabled }}
{{- if ne .Values.mode "serve" }}{{ fail "ui.enabled needs mode: serve. Elsewhere, run `rollcall ui` on your own machine." }}{{ end }}
{{- ternary "127.0.0.1:8082" "0.0.0.0:8082" (empty $ui.hosts) }}
{{- end }}
{{- end }}

{{/* Not empty if other pods can reach the fleet page. */}}
{{- define "rollcall.sharedUi" -}}
{{- if and (include "rollcall.ui" .) .Values.ui.hosts }}ui{{ end }}
{{- end }}

{{/* A role and its binding: in `namespace`, or without one for the whole cluster. */}}
{{- define "rollcall.grant" -}}
{{- if .subjects }}
{{- $kind := ternary "Role" "ClusterRole" (not (empty .namespace)) }}
{{- $name := printf "%s:%s:%s" .root.Release.Namespace (include "rollcall.name" .root) .name }}
{{- $metadata := dict "name" $name "labels" (include "rollcall.selector" .root | fromYaml) }}
{{- if .namespace }}{{ $_ := set $metadata "namespace" .namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ toJson $metadata }}
rules: {{ toJson .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects: {{ toJson .subjects }}
{{- end }}
{{- end }}
