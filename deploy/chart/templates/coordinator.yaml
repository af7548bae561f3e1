{{- $name := include "arbora.name" . }}
{{- $component := list . "coordinator" }}
{{- $store := .Values.store }}
{{- $etcd := .Values.etcd.external }}
{{- if not $etcd.urls }}
{{- $urls := list }}
{{- range include "arbora.etcdMembers" . | fromJson }}
{{- $urls = append $urls (printf "https://%s:2379" .) }}
{{- end }}
{{- $etcd = dict "urls" $urls "tlsSecret" (print $name "-etcd-client") "clientCertificate" true }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "arbora.metadata" (list . "-coordinator" "coordinator") | nindent 2 }}
spec:
  replicas: {{ .Values.coordinator.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "arbora.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- include "arbora.labels" $component | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "arbora.pod" (list . .Values.coordinator) | nindent 6 }}
      serviceAccountName: {{ $name }}-coordinator
      affinity:
        {{- if include "arbora.isOnOneNode" . }}
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "arbora.selector" $component | nindent 18 }}
        {{- else }}
        {{- include "arbora.spread" $component | nindent 8 }}
        {{- end }}
      containers:
        - name: coordinator
          image: {{ include "arbora.image" . | quote }}
          args:
            - coordinator
            - --access=/etc/arbora/access/coordinator.toml
            - --listen=0.0.0.0:7070
            - --advertise=$(POD_IP):7070
            - {{ print "--store=" ($store.s3.url | default "/store") | quote }}
            - {{ print "--etcd=" (join "," $etcd.urls) | quote }}
            - --etcd-prefix=/arbora/{{ .Release.Namespace }}/{{ .Release.Name }}
            {{- if $etcd.tlsSecret }}
            - --etcd-ca=/etc/arbora/etcd/ca.crt
            {{- if $etcd.clientCertificate }}
            - --etcd-cert=/etc/arbora/etcd/tls.crt
            - --etcd-key=/etc/arbora/etcd/tls.key
            {{- end }}
            {{- end }}
            {{- with $etcd.user }}
            - {{ print "--etcd-user=" . | quote }}
            {{- end }}
            {{- include "arbora.monitorArgs" . | nindent 12 }}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- with $etcd.passwordSecret }}
            - name: ARBORA_ETCD_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: password}}
            {{- end }}
            {{- include "arbora.s3Env" $store.s3 | nindent 12 }}
            {{- range .Values.coordinator.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 7070}
            - {name: monitor, containerPort: 9090}
          resources: {{ toJson .Values.coordinator.resources }}
          {{- include "arbora.probes" . | nindent 10 }}
          {{- include "arbora.container" . | nindent 10 }}
          volumeMounts:
            - {name: access, mountPath: /etc/arbora/access, readOnly: true}
            {{- if $etcd.tlsSecret }}
            - {name: etcd, mountPath: /etc/arbora/etcd, readOnly: true}
            {{- end }}
            {{- if not $store.s3.url }}
            - {name: store, mountPath: /store}
            {{- end }}
      volumes:
        - name: access
          secret: {secretName: {{ include "arbora.accessSecret" $component | quote }}, defaultMode: 0400}
        {{- with $etcd.tlsSecret }}
        - name: etcd
          secret: {secretName: {{ quote . }}, defaultMode: 0400}
        {{- end }}
        {{- if not $store.s3.url }}
        - name: store
          persistentVolumeClaim: {claimName: {{ $store.volume.existingClaim | default (print $name "-store") | quote }}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "arbora.metadata" (list . "" "coordinator") | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "arbora.selector" $component | nindent 4 }}
  ports:
    - name: tls
      port: {{ .Values.service.port }}
      targetPort: grpc
      {{- with .Values.service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
{{- if not (or $store.s3.url $store.volume.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "arbora.metadata" (list . "-store" "coordinator") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ $store.volume.accessMode }}]
  resources: {requests: {storage: {{ $store.volume.size }}}}
  {{- with $store.volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
