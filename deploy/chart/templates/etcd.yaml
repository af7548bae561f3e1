{{- if not .Values.etcd.external.urls }}
{{- $name := print (include "arbora.name" .) "-etcd" }}
{{- $component := list . "etcd" }}
{{- $etcd := .Values.etcd.bundled }}
{{- $members := include "arbora.etcdMembers" . | fromJson }}
{{- $peers := list }}
{{- range $member, $host := $members }}
{{- $peers = append $peers (printf "%s=https://%s:2380" $member $host) }}
{{- end }}
{{- $host := printf "$(POD_NAME).%s.%s.svc.%s" $name .Release.Namespace .Values.clusterDomain }}

{{- /* etcd has an authority of its own, so that no access file is a key to it. */}}
{{- $secrets := include "arbora.keptSecrets" (list . "etcd-member" "etcd-client") | fromJson }}
{{- if not $secrets }}
{{- $days := int .Values.access.days }}
{{- $authority := genCA "Arbora etcd authority" $days }}
{{- range $holder, $hosts := dict "etcd-member" (values $members) "etcd-client" list }}
{{- $identity := genSignedCert $holder nil $hosts $days $authority }}
{{- $data := dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $identity.Cert) "tls.key" (b64enc $identity.Key) }}
{{- $_ := set $secrets $holder $data }}
{{- end }}
{{- end }}
{{- range $holder, $data := $secrets }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "arbora.metadata" (list $ (print "-" $holder) "etcd") | nindent 2 }}
type: kubernetes.io/tls
data: {{ toJson $data }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "arbora.metadata" (list . "-etcd" "etcd") | nindent 2 }}
spec:
  clusterIP: None
  # No member is ready until it has found the others.
  publishNotReadyAddresses: true
  selector: {{- include "arbora.selector" $component | nindent 4 }}
  ports:
    - {name: client, port: 2379}
    - {name: peer, port: 2380}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "arbora.metadata" (list . "-etcd" "etcd") | nindent 2 }}
  annotations: {arbora/members: {{ quote $etcd.replicas }}}
spec:
  serviceName: {{ $name }}
  replicas: {{ $etcd.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "arbora.selector" $component | nindent 6 }}
  template:
    metadata:
      # Without the version, so that an upgrade of Arbora leaves etcd running.
      labels: {{- include "arbora.selector" $component | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "arbora.pod" (list . $etcd) | nindent 6 }}
      affinity: {{- include "arbora.spread" $component | nindent 8 }}
      containers:
        - name: etcd
          image: {{ quote $etcd.image }}
          command:
            - etcd
            - --name=$(POD_NAME)
            - --data-dir=/data/etcd
            - --logger=zap
            - --auto-compaction-retention=1h
            - --initial-cluster={{ join "," $peers }}
            - --initial-cluster-token={{ $name }}.{{ .Release.Namespace }}
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --listen-client-urls=https://0.0.0.0:2379
            - --advertise-client-urls=https://{{ $host }}:2379
            - --listen-peer-urls=https://0.0.0.0:2380
            - --initial-advertise-peer-urls=https://{{ $host }}:2380
            {{- range list "" "peer-" }}
            - --{{ . }}client-cert-auth
            - --{{ . }}trusted-ca-file=/etc/etcd/ca.crt
            - --{{ . }}cert-file=/etc/etcd/tls.crt
            - --{{ . }}key-file=/etc/etcd/tls.key
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
            - {name: monitor, containerPort: 2381}
          resources: {{ toJson $etcd.resources }}
          # There is no liveness probe, since restarting a member never mends a lost quorum.
          readinessProbe:
            httpGet: {path: /health, port: monitor}
            periodSeconds: 3
            timeoutSeconds: 3
          {{- include "arbora.container" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: identity, mountPath: /etc/etcd, readOnly: true}
      volumes:
        - name: identity
          secret: {secretName: {{ $name }}-member, defaultMode: 0400}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ $etcd.size }}}}
        {{- with $etcd.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
{{- end }}
