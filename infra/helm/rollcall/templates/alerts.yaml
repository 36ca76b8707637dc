{{- $rule := .Values.prometheusRule | default dict }}
{{- if $rule.enabled }}
{{- /* The Prometheus Operator names a job after its Service. */}}
{{- $own := printf `{namespace="%s",job="%s"}` .Release.Namespace (include "rollcall.name" $) }}
{{- /* A lasting problem is counted once in each sweep, so the windows follow the sweep's interval. */}}
{{- $sweep := 0 }}
{{- $interval := (.Values.config.sweep | default dict).interval | default "10m" | lower }}
{{- if regexMatch "[0-9][:,][0-9]" $interval }}{{ fail "With prometheusRule, write config.sweep.interval in the form 1h30m." }}{{ end }}
{{- range regexFindAll "[0-9.]+ *(ms|mil|mic|[smhdw])" $interval -1 }}
{{- $unit := get (dict "s" 1 "m" 60 "h" 3600 "d" 86400 "w" 604800) (regexFind "[a-z]+" .) | default 0 }}
{{- $sweep = add $sweep (mulf (regexFind "[0-9.]+" .) $unit | int) }}
{{- end }}
{{- $sweep = max $sweep 300 }}
{{- $window := printf "%ds" (mul 2 $sweep) }}
{{- /* Longer than the window, so that one failure alone fires nothing. */}}
{{- $lasting := printf "%ds" (mul 3 $sweep) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "rollcall.name" $ }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "rollcall.labels" (list . $rule.labels) | nindent 4 }}
spec:
  groups:
    - name: rollcall
      rules:
        {{- /* Every replica has this series from its start. */}}
        - alert: RollcallDown
          expr: absent(rollcall_registration_seconds_count{{ $own }})
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: No replica of rollcall can be scraped. Check its pods, and any NetworkPolicy.
        {{- if eq .Values.mode "serve" }}
        - alert: RollcallNoGoodSweep
          expr: absent(increase(rollcall_good_sweeps_total{{ $own }}[{{ $window }}]) > 0)
          for: {{ $window }}
          labels: {severity: warning, namespace: {{ quote .Release.Namespace }}, job: {{ quote (include "rollcall.name" $) }}}
          annotations:
            summary: No sweep has read every source and target. Run `rollcall doctor`.
        {{- end }}
        {{- if ne .Values.mode "forward" }}
        - alert: RollcallFailingTarget
          expr: sum by (namespace, job, target) (increase(rollcall_target_failures_total{{ $own }}[{{ $window }}])) > 0
          for: {{ $lasting }}
          labels: {severity: warning}
          annotations:
            summary: A target keeps failing. Run `rollcall doctor --target {{ "{{ $labels.target }}" }}`.
        - alert: RollcallHeldRemovals
          expr: sum by (namespace, job) (increase(rollcall_held_removals_total{{ $own }}[{{ $window }}])) > 0
          labels: {severity: warning}
          annotations:
            summary: A removal is held. Run `rollcall status`.
        - alert: RollcallRejectedClusters
          expr: sum by (namespace, job) (increase(rollcall_rejections_total{{ $own }}[{{ $window }}])) > 0
          for: {{ $lasting }}
          labels: {severity: warning}
          annotations:
            summary: Clusters are refused until somebody acts. Run `rollcall status`.
        - alert: RollcallFailingEntries
          expr: max by (namespace, job) (rollcall_failing_entries{{ $own }}) > 0
          for: {{ $window }}
          labels: {severity: warning}
          annotations:
            summary: A target holds a credential that does not work in its cluster. Run `rollcall verify`.
        - alert: RollcallCredentialExpiry
          expr: min by (namespace, job) (rollcall_credential_expiry_seconds{{ $own }}) < {{ mul 86400 ($rule.expiryDays | default 3) }}
          labels: {severity: warning}
          annotations:
            summary: A registered credential is about to expire. Run `rollcall status`.
        {{- end }}
        {{- if include "rollcall.blueprints" . }}
        {{- /* While no pass succeeds, the next alert has no series to fire on. */}}
        - alert: RollcallNoGoodBlueprintPass
          expr: absent(increase(rollcall_blueprint_passes_total{{ trimSuffix "}" $own }},result!="failed"}[1h]) > 0)
          for: 1h
          labels: {severity: warning, namespace: {{ quote .Release.Namespace }}, job: {{ quote (include "rollcall.name" $) }}}
          annotations:
            summary: The Blueprints are not being rendered. Look at the log of the container `blueprints`.
        - alert: RollcallBlueprintNotReady
          expr: max by (namespace, job, blueprint) (rollcall_blueprint_ready{{ $own }}) == 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: The Blueprint {{ "{{ $labels.blueprint }}" }} is not ready. Run `rollcall doctor`.
        {{- end }}
{{- end }}
