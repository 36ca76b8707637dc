apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rollcall.metadata" . | nindent 2 }}
data:
  rollcall.yaml: |
    {{- include "rollcall.config" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "rollcall.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
    {{- if include "rollcall.blueprints" . }}
    - {name: blueprints, port: 8081, targetPort: blueprints}
    {{- end }}
    {{- if include "rollcall.sharedUi" . }}
    - {name: ui, port: 8082, targetPort: ui}
    {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if not .Values.config.queue }}
  # A new pod is not ready before it has the Lease, so a rolling update would wait for ever.
  strategy: {type: Recreate}
  {{- else }}
  # These are the defaults. Helm 4 can change to Recreate only if it owns the fields that must go.
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}
  {{- end }}
  selector:
    matchLabels:
      {{- include "rollcall.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "rollcall.labels" (list . .Values.podLabels) | nindent 8 }}
      annotations: {{ merge (dict "checksum/config" (include "rollcall.config" . | sha256sum)) (.Values.podAnnotations | default dict) | toJson }}
    spec:
      serviceAccountName: {{ include "rollcall.name" $ }}
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        {{- /* Without a selector a constraint counts no pod, and so spreads nothing. */}}
        {{- $own := dict "matchLabels" (include "rollcall.selector" $ | fromYaml) }}
        - {{ set (deepCopy .) "labelSelector" (.labelSelector | default $own) | toJson }}
        {{- end }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        {{- range $container := compact (list "rollcall" (include "rollcall.blueprints" .)) }}
        {{- with $ }}
        - name: {{ $container }}
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          {{- if eq $container "blueprints" }}
          args: [blueprints, "--listen=0.0.0.0:8081"]
          ports:
            - {name: blueprints, containerPort: 8081}
          # It has no readiness probe: its Lease and the other container's may be held by different pods.
          livenessProbe:
            httpGet: {path: /healthz, port: blueprints}
            timeoutSeconds: 5
          {{- else }}
          args:
            - {{ .Values.mode }}
            - --listen=0.0.0.0:8080
            {{- range .Values.sources }}
            - --source={{ . }}
            {{- end }}
            {{- with include "rollcall.ui" . }}
            - --ui-listen={{ . }}
            {{- range $.Values.ui.hosts }}
            - --ui-host={{ . }}
            {{- end }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            {{- if include "rollcall.sharedUi" . }}
            - {name: ui, containerPort: 8082}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          {{- end }}
          env:
            - {name: ROLLCALL_CONFIG, value: /config/rollcall.yaml}
            {{- with .Values.aws.region }}
            - {name: AWS_REGION, value: {{ quote . }}}
            {{- end }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            {{- if .Values.tokens }}
            - {name: tokens, mountPath: /tokens, readOnly: true}
            {{- end }}
            {{- range $index, $name := .Values.secrets }}
            - {name: secret-{{ $index }}, mountPath: /secrets/{{ $name }}, readOnly: true}
            {{- end }}
        {{- end }}
        {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ include "rollcall.name" $ }}}}
        {{- with .Values.tokens }}
        - name: tokens
          projected:
            sources:
              {{- range $name, $audience := . }}
              - serviceAccountToken: {path: {{ quote $name }}, audience: {{ quote $audience }}, expirationSeconds: 3600}
              {{- end }}
        {{- end }}
        {{- range $index, $name := .Values.secrets }}
        - {name: secret-{{ $index }}, secret: {secretName: {{ $name }}}}
        {{- end }}
