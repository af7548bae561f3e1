{{- if not .Values.access.existingSecrets.coordinator }}
{{- $roles := list "coordinator" "worker" "client" }}
{{- $secrets := include "arbora.keptSecrets" (prepend $roles .) | fromJson }}
{{- if not $secrets }}
{{- $days := int .Values.access.days }}
{{- $authority := genCA "Arbora cluster authority" $days }}
{{- $address := printf "%s.%s.svc:%d" (include "arbora.name" .) .Release.Namespace (int .Values.service.port) }}
{{- range $role := $roles }}
{{- $names := eq $role "coordinator" | ternary (list "coordinator.arbora") list }}
{{- $identity := genSignedCert $role nil $names $days $authority }}
{{- $file := dict "addresses" (list $address) "authority" $authority.Cert "certificate" $identity.Cert "key" $identity.Key }}
{{- $_ := set $secrets $role (dict (print $role ".toml") (toToml $file | b64enc)) }}
{{- end }}
{{- end }}
{{- range $role, $data := $secrets }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "arbora.metadata" (list $ (print "-" $role) $role) | nindent 2 }}
data: {{ toJson $data }}
{{- end }}
{{- end }}
{{- range $role, $account := .Values.serviceAccounts }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "arbora.metadata" (list $ (print "-" $role) $role) | nindent 2 }}
  annotations: {{ toJson $account.annotations }}
automountServiceAccountToken: false
{{- end }}
