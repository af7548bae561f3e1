{{- $name := include "arbora.name" . }}
{{- $component := list . "worker" }}
{{- $s3 := .Values.store.s3 }}
{{- range $pool, $workers := .Values.workers }}
{{- if $workers.enabled }}
{{- $resources := deepCopy ($workers.resources | default dict) }}
{{- if $workers.gpu }}
{{- $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" 1)) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "arbora.metadata" (list $ (print "-worker-" $pool) "worker") | nindent 2 }}
spec:
  {{- if not (dig "autoscaling" "enabled" false $workers) }}
  replicas: {{ $workers.replicas }}
  {{- end }}
  # A pool may fill its nodes, and then a pod more would never start.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 50%}
  selector:
    matchLabels: {{- include "arbora.selector" $component | nindent 6 }}
      arbora/pool: {{ quote $pool }}
  template:
    metadata:
      labels: {{- include "arbora.labels" $component | nindent 8 }}
        arbora/pool: {{ quote $pool }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      {{- include "arbora.pod" (list $ $workers) | nindent 6 }}
      serviceAccountName: {{ $name }}-worker
      terminationGracePeriodSeconds: {{ add $.Values.drainSeconds 5 }}
      containers:
        - name: worker
          image: {{ print (include "arbora.image" $) (empty $workers.gpu | ternary "" "-cuda") | quote }}
          args:
            - worker
            - --access=/etc/arbora/access/worker.toml
            - --address={{ $name }}:{{ $.Values.service.port }}
            - --device={{ empty $workers.gpu | ternary "cpu" "cuda" }}
            - --drain-seconds={{ $.Values.drainSeconds }}
            {{- with $workers.slots }}
            - --slots={{ . }}
            {{- end }}
            {{- if $s3.fromWorkers }}
            - {{ print "--store=" $s3.url | quote }}
            {{- end }}
            {{- range $folder, $_ := $.Values.imagery }}
            - --allow=/imagery/{{ $folder }}
            {{- end }}
            {{- range $.Values.allow }}
            - {{ print "--allow=" . | quote }}
            {{- end }}
            {{- include "arbora.monitorArgs" $ | nindent 12 }}
          {{- if or $s3.fromWorkers $workers.env }}
          env:
            {{- if $s3.fromWorkers }}
            {{- include "arbora.s3Env" $s3 | nindent 12 }}
            {{- end }}
            {{- range $workers.env }}
            - {{ toJson . }}
            {{- end }}
          {{- end }}
          ports:
            - {name: monitor, containerPort: 9090}
          resources: {{ toJson $resources }}
          {{- include "arbora.probes" $ | nindent 10 }}
          {{- include "arbora.container" $ | nindent 10 }}
          volumeMounts:
            - {name: access, mountPath: /etc/arbora/access, readOnly: true}
            {{- range $folder, $_ := $.Values.imagery }}
            - {name: imagery-{{ $folder }}, mountPath: /imagery/{{ $folder }}, readOnly: true}
            {{- end }}
      volumes:
        - name: access
          secret: {secretName: {{ include "arbora.accessSecret" $component | quote }}, defaultMode: 0400}
        {{- range $folder, $claim := $.Values.imagery }}
        - name: imagery-{{ $folder }}
          persistentVolumeClaim: {claimName: {{ quote $claim }}, readOnly: true}
        {{- end }}
{{- end }}
{{- end }}
