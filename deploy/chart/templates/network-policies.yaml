{{- define "arbora.peer" -}}
podSelector:
  matchLabels: {{- include "arbora.selector" . | nindent 4 }}
{{- end }}

{{- with .Values.networkPolicy }}
{{- if .enabled }}
# This closes every port of every pod but for metrics. The other policies open what each component needs.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "arbora.metadata" (list $ "" "") | nindent 2 }}
spec:
  {{- include "arbora.peer" (list $ "") | nindent 2 }}
  policyTypes: [Ingress]
  {{- with .monitors }}
  ingress:
    - ports: [{port: 9090}, {port: 2381}]
      from: {{ toJson . }}
  {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "arbora.metadata" (list $ "-coordinator" "coordinator") | nindent 2 }}
spec:
  {{- include "arbora.peer" (list $ "coordinator") | nindent 2 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7070}]
      {{- if or .clients (eq $.Values.service.type "ClusterIP") }}
      from:
        - {{- include "arbora.peer" (list $ "") | nindent 10 }}
        {{- range .clients | default (list (dict "podSelector" dict)) }}
        - {{ toJson . }}
        {{- end }}
      {{- end }}
{{- if not $.Values.etcd.external.urls }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "arbora.metadata" (list $ "-etcd" "etcd") | nindent 2 }}
spec:
  {{- include "arbora.peer" (list $ "etcd") | nindent 2 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 2379}]
      from:
        - {{- include "arbora.peer" (list $ "coordinator") | nindent 10 }}
    - ports: [{port: 2380}]
      from:
        - {{- include "arbora.peer" (list $ "etcd") | nindent 10 }}
{{- end }}
{{- end }}
{{- end }}
