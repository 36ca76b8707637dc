apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rollcall.metadata" . | nindent 2 }}
  {{- with .Values.aws.roleArn }}
  annotations:
    eks.amazonaws.com/role-arn: {{ quote . }}
  {{- end }}
{{- if .Values.rbac.create }}
{{- $config := include "rollcall.config" . | fromYaml }}
{{- $rules := .Files.Get "rules.yaml" | fromYaml }}
{{- $own := dict "kind" "ServiceAccount" "name" (include "rollcall.name" $) "namespace" .Release.Namespace }}
{{- $workers := list }}
{{- range .Values.rbac.workerGroups }}
{{- $workers = append $workers (dict "kind" "Group" "apiGroup" "rbac.authorization.k8s.io" "name" .) }}
{{- end }}
{{- $readers := append $workers $own }}
{{- if ne .Values.mode "forward" }}{{ $workers = $readers }}{{ end }}

{{- range $id, $source := $config.sources }}
{{- with and $source.inCluster (get $rules.sources $source.type) }}
{{- $needs := . }}
{{- $needsRelated := and .related (regexMatch `\{(region|version)|"from(Infrastructure|ControlPlane)":\["` (toJson (list $source $config.targets))) }}
{{- range $source.namespaces | default (list "") }}
{{- if $needsRelated }}
{{- include "rollcall.grant" (dict "root" $ "name" (print "facts-" $id) "namespace" . "rules" $needs.related "subjects" $readers) }}
{{- end }}
{{- include "rollcall.grant" (dict "root" $ "name" (print "read-" $id) "namespace" . "rules" $needs.read "subjects" $readers) }}
{{- include "rollcall.grant" (dict "root" $ "name" (print "report-" $id) "namespace" . "rules" $needs.write "subjects" $workers) }}
{{- end }}
{{- include "rollcall.grant" (dict "root" $ "name" (print "identify-" $id) "rules" .cluster "subjects" $workers) }}
{{- end }}
{{- end }}

{{- range $id, $target := $config.targets }}
{{- with and $target.inCluster (get $rules.targets $target.type) }}
{{- $needs := . }}
{{- $namespaces := list ($target.namespace | default .namespace) }}
{{- range and .several $target.namespaces | default $namespaces }}
{{- include "rollcall.grant" (dict "root" $ "name" (print "write-" $id) "namespace" . "rules" $needs.write "subjects" $workers) }}
{{- end }}
{{- if .cluster }}
{{- include "rollcall.grant" (dict "root" $ "name" (print "reach-" $id) "rules" .cluster "subjects" $workers) }}
{{- end }}
{{- end }}
{{- end }}

{{- if include "rollcall.blueprints" . }}
{{- if $config.blueprints.inCluster }}
{{- include "rollcall.grant" (dict "root" $ "name" "blueprints" "rules" $rules.blueprints.own "subjects" (list $own)) }}
{{- include "rollcall.grant" (dict "root" $ "name" "blueprints-lease" "namespace" $config.blueprints.leaseNamespace "rules" $rules.blueprints.lease "subjects" (list $own)) }}
{{- end }}
{{- range $sort := list "sources" "targets" }}
{{- range $id, $it := get $config $sort | default dict }}
{{- with and $it.inCluster (get $rules.blueprints $it.type) }}
{{- $namespace := "" }}
{{- if ne $it.type "rancher" }}
{{- $needs := get $rules.targets $it.type }}
{{- $namespace = first (and $needs.several $it.namespaces | default list) | default $it.namespace | default $needs.namespace }}
{{- end }}
{{- include "rollcall.grant" (dict "root" $ "name" (print "render-" $sort "-" $id) "namespace" $namespace "rules" . "subjects" (list $own)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- with $config.history }}
{{- if .inCluster }}
{{- include "rollcall.grant" (dict "root" $ "name" "history" "namespace" (.namespace | default "rollcall") "rules" $rules.history "subjects" $workers) }}
{{- end }}
{{- end }}

{{- with $config.store }}
{{- if .inCluster }}
{{- include "rollcall.grant" (dict "root" $ "name" "store" "namespace" (.namespace | default "rollcall") "rules" $rules.store "subjects" $workers) }}
{{- end }}
{{- end }}
{{- end }}
