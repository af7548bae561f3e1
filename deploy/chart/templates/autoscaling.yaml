{{- $name := include "arbora.name" . }}
{{- $ours := printf "{namespace=%q,service=%q}" .Release.Namespace (print $name "-metrics") }}
{{- range $pool, $workers := .Values.workers }}
{{- if and $workers.enabled (dig "autoscaling" "enabled" false $workers) }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "arbora.metadata" (list $ (print "-" $pool) "worker") | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $name }}-worker-{{ $pool }}}
  minReplicaCount: {{ $workers.autoscaling.minReplicas }}
  maxReplicaCount: {{ $workers.autoscaling.maxReplicas }}
  pollingInterval: 10
  cooldownPeriod: {{ $.Values.keda.cooldownSeconds }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ quote $.Values.keda.prometheusUrl }}
        # Running tasks count, so that busy workers are not taken for idle ones once the queue is empty.
        query: {{ printf "max(arbora_tasks_queued%s + arbora_tasks_running%s)" $ours $ours | quote }}
        threshold: {{ quote $workers.autoscaling.tasksPerWorker }}
{{- end }}
{{- end }}
