{{- /* Choices that cannot work, beyond those that the schema refuses. */ -}}
{{- $name := include "arbora.name" . }}

{{- with .Values.store }}
{{- if and .s3.url .volume.existingClaim }}
{{- fail "set only one of store.s3.url and store.volume.existingClaim" }}
{{- end }}
{{- if and (not .s3.url) (or .s3.fromWorkers .s3.endpoint .s3.existingSecret) }}
{{- fail "the other settings in store.s3 need store.s3.url" }}
{{- end }}
{{- if .volume.existingClaim }}
{{- with lookup "v1" "PersistentVolumeClaim" $.Release.Namespace .volume.existingClaim }}
{{- if not (or (has "ReadWriteMany" .spec.accessModes) (has $.Values.store.volume.accessMode .spec.accessModes)) }}
{{- fail (printf "the claim %s offers %v, not store.volume.accessMode" .metadata.name .spec.accessModes) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- with .Values.etcd.external }}
{{- if and (not .urls) (or .tlsSecret .user) }}
{{- fail "the other settings in etcd.external need etcd.external.urls" }}
{{- end }}
{{- if ne (join "," .urls | contains "https://") (not (empty .tlsSecret)) }}
{{- fail "etcd.external.tlsSecret and https in etcd.external.urls need each other" }}
{{- end }}
{{- if ne (empty .user) (empty .passwordSecret) }}
{{- fail "etcd.external.user and etcd.external.passwordSecret need each other" }}
{{- end }}
{{- if not .urls }}
{{- with lookup "apps/v1" "StatefulSet" $.Release.Namespace (print $name "-etcd") }}
{{- $members := index .metadata.annotations "arbora/members" }}
{{- if ne $members (toString $.Values.etcd.bundled.replicas) }}
{{- fail (printf "etcd.bundled.replicas was %s at install, and cannot be changed" $members) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- with .Values.access.existingSecrets }}
{{- if and (or .coordinator .worker .client) (not (and .coordinator .worker)) }}
{{- fail "access.existingSecrets needs both coordinator and worker, from one run of `arbora access`" }}
{{- end }}
{{- end }}

{{- if and .Values.service.nodePort (eq .Values.service.type "ClusterIP") }}
{{- fail "service.nodePort needs a service.type of NodePort or LoadBalancer" }}
{{- end }}

{{- range $pool, $workers := .Values.workers }}
{{- if and $workers.enabled (dig "autoscaling" "enabled" false $workers) }}
{{- if not (and $.Values.serviceMonitor.enabled $.Values.keda.prometheusUrl) }}
{{- fail (printf "workers.%s.autoscaling needs serviceMonitor.enabled and keda.prometheusUrl" $pool) }}
{{- end }}
{{- if gt (int $workers.autoscaling.minReplicas) (int $workers.autoscaling.maxReplicas) }}
{{- fail (printf "workers.%s.autoscaling has minReplicas above maxReplicas" $pool) }}
{{- end }}
{{- end }}
{{- end }}
