{{/* Short enough to leave room for a pool's name, and for the hashes in pods' names and labels. */}}
{{- define "arbora.name" -}}
{{- $name := contains "arbora" .Release.Name | ternary .Release.Name (print .Release.Name "-arbora") -}}
{{- if gt (len $name) 40 -}}
{{- $name = print (trunc 33 $name) "-" (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{/* These two take the root and a component, which may be empty. */}}
{{- define "arbora.selector" -}}
app.kubernetes.io/name: arbora
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "arbora.labels" -}}
{{- $root := first . -}}
{{ include "arbora.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ $root.Chart.Name }}-{{ $root.Chart.Version }}
{{- end }}

{{/* Takes the root, what follows the release's name, and a component. */}}
{{- define "arbora.metadata" -}}
name: {{ include "arbora.name" (first .) }}{{ index . 1 }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "arbora.labels" (list (first .) (last .)) | nindent 2 }}
{{- end }}

{{- define "arbora.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* Takes the root and a role. */}}
{{- define "arbora.accessSecret" -}}
{{- $root := first . -}}
{{ get $root.Values.access.existingSecrets (last .) | default (print (include "arbora.name" $root) "-" (last .)) }}
{{- end }}

{{/* Whether the coordinators must share a node, because only one node can mount the store. */}}
{{- define "arbora.isOnOneNode" -}}
{{- if and (not .Values.store.s3.url) (eq .Values.store.volume.accessMode "ReadWriteOnce") }}true{{ end -}}
{{- end }}

{{/* What all pods have in common. Takes the root and the values that place the pod. */}}
{{- define "arbora.pod" -}}
{{- $values := (first .).Values -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext: {{ toJson $values.podSecurityContext }}
{{- with $values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- with (last .).nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with (last .).tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "arbora.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "arbora.probes" -}}
readinessProbe:
  httpGet: {path: /readyz, port: monitor}
  periodSeconds: 2
  timeoutSeconds: 2
livenessProbe:
  httpGet: {path: /healthz, port: monitor}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}

{{- define "arbora.monitorArgs" -}}
- --monitor=0.0.0.0:9090
- --log-format=json
- --log-level={{ .Values.logLevel }}
{{- end }}

{{/* Keeps a component's pods on different nodes where it can. Takes the root and the component. */}}
{{- define "arbora.spread" -}}
podAntiAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      podAffinityTerm:
        topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels: {{- include "arbora.selector" . | nindent 12 }}
{{- end }}

{{- define "arbora.s3Env" -}}
{{- with .endpoint }}
- {name: AWS_ENDPOINT, value: {{ quote . }}}
{{- end }}
{{- with .region }}
- {name: AWS_REGION, value: {{ quote . }}}
{{- end }}
{{- with $secret := .existingSecret }}
{{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
- name: {{ . }}
  valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: {{ . }}}}
{{- end }}
{{- end }}
{{- end }}

{{/* The bundled etcd's members, as a JSON object from each one's name to its host. */}}
{{- define "arbora.etcdMembers" -}}
{{- $etcd := print (include "arbora.name" .) "-etcd" -}}
{{- $members := dict -}}
{{- range until (int .Values.etcd.bundled.replicas) -}}
{{- $name := print $etcd "-" . -}}
{{- $_ := set $members $name (printf "%s.%s.%s.svc.%s" $name $etcd $.Release.Namespace $.Values.clusterDomain) -}}
{{- end -}}
{{ toJson $members }}
{{- end }}

{{/*
The data of the secrets that an earlier install made, as a JSON object by suffix. Takes the root and the suffixes.
It is empty unless all are there: their authority's key was never kept, so one cannot be replaced alone.
*/}}
{{- define "arbora.keptSecrets" -}}
{{- $root := first . -}}
{{- $kept := dict -}}
{{- range $suffix := rest . -}}
{{- with lookup "v1" "Secret" $root.Release.Namespace (print (include "arbora.name" $root) "-" $suffix) -}}
{{- $_ := set $kept $suffix .data -}}
{{- end -}}
{{- end -}}
{{ eq (len $kept) (len (rest .)) | ternary $kept dict | toJson }}
{{- end }}
