apiVersion: v1
kind: Service
metadata: {{- include "arbora.metadata" (list . "-metrics" "metrics") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "arbora.selector" (list . "") | nindent 4 }}
  ports:
    - {name: metrics, port: 9090, targetPort: monitor}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "arbora.metadata" (list . "" "metrics") | nindent 2 }}
    {{- range $label, $value := .Values.serviceMonitor.labels }}
    {{ quote $label }}: {{ quote $value }}
    {{- end }}
spec:
  selector:
    matchLabels: {{- include "arbora.selector" (list . "metrics") | nindent 6 }}
  podTargetLabels: [app.kubernetes.io/component, arbora/pool]
  endpoints:
    - {port: metrics, interval: {{ quote .Values.serviceMonitor.interval }}}
{{- end }}
