{{- $budgets := dict "worker" "50%" }}
{{- /* Coordinators that share a node must leave it together, so a budget would block its drain for ever. */}}
{{- if not (include "arbora.isOnOneNode" .) }}
{{- $_ := set $budgets "coordinator" 1 }}
{{- end }}
{{- if not .Values.etcd.external.urls }}
{{- $_ := set $budgets "etcd" 1 }}
{{- end }}
{{- range $component, $budget := $budgets }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "arbora.metadata" (list $ (print "-" $component) $component) | nindent 2 }}
spec:
  maxUnavailable: {{ $budget }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "arbora.selector" (list $ $component) | nindent 6 }}
{{- end }}
