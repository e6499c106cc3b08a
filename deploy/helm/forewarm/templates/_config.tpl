{{- define "forewarm.config" -}}
{{- if and (kindIs "string" .Values.config) (not (trim .Values.config)) -}}
  {{- fail "config is empty, which would remove every pool: check the file, or write \"pools: []\" if you mean it" -}}
{{- end -}}
{{- $config := .Values.config | default "pools: []\n" -}}
{{- if kindIs "string" $config }}{{ $config }}{{ else }}{{ toYaml $config }}{{ end -}}
{{- end }}

{{/* Refuses a config that needs rights which the values do not grant. The daemon checks everything else. */}}
{{- define "forewarm.checkRights" -}}
{{- $writable := append .Values.poolNamespaces .Release.Namespace -}}
{{- $readable := .Values.workloadNamespaces -}}
{{- $allPods := .Values.watchAllPods -}}
{{- $pools := (include "forewarm.config" . | fromYaml).pools -}}
{{- range $pool := ternary $pools list (kindIs "slice" $pools) -}}
  {{- if kindIs "map" $pool -}}
    {{- $home := $pool.namespace | default $.Release.Namespace | toString -}}
    {{- if not (or (has "*" $writable) (has $home $writable)) -}}
      {{- fail (printf "pool %v keeps its objects in namespace %q: add that to the value poolNamespaces" $pool.name $home) -}}
    {{- end -}}
    {{- if and (eq (toString $pool.backend) "capacityBuffer") (not $.Values.capacityBuffers) -}}
      {{- fail (printf "pool %v uses a CapacityBuffer: set the value capacityBuffers to true" $pool.name) -}}
    {{- end -}}
    {{- if and (kindIs "map" $pool.hardwareProfile) (not (or $allPods $.Values.fillNode)) -}}
      {{- if eq (toString $pool.hardwareProfile.fillNode) "true" -}}
        {{- fail (printf "pool %v measures its nodes: set the value watchAllPods or fillNode to true" $pool.name) -}}
      {{- end -}}
    {{- end -}}
    {{- if and $pool.nodePool (not (has (toString $pool.nodePool) ($.Values.nodePools | default list))) -}}
      {{- fail (printf "pool %v scales NodePool %v: add that to the value nodePools" $pool.name $pool.nodePool) -}}
    {{- end -}}
    {{- $reads := $pool.podNamespaces | default list | join "," | nospace | splitList "," | compact -}}
    {{- if $allPods }}{{ $reads = list }}{{ end -}}
    {{- if kindIs "map" $pool.workload -}}
      {{- $reads = append $reads ($pool.workload.namespace | default $home | toString) -}}
    {{- end -}}
    {{- if not (has "*" $readable) -}}
      {{- if and $pool.podSelector (not $reads) (not $allPods) -}}
        {{- fail (printf "pool %v looks for pods in all namespaces: give it podNamespaces, or set the value watchAllPods to true" $pool.name) -}}
      {{- end -}}
      {{- range $reads -}}
        {{- if not (has . $readable) -}}
          {{- fail (printf "pool %v reads from namespace %q: add that to the value workloadNamespaces" $pool.name .) -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* Refuses a calendar file in the config's folder, which holds only the config unless a volume is mounted there. */}}
{{- define "forewarm.checkCalendars" -}}
{{- $calendars := (include "forewarm.config" . | fromYaml).calendars -}}
{{- range $name, $calendar := ternary $calendars dict (kindIs "map" $calendars) -}}
  {{- if and (kindIs "map" $calendar) $calendar.ics -}}
    {{- $ics := toString $calendar.ics -}}
    {{- $path := ternary $ics (print "/etc/forewarm/" $ics) (isAbs $ics) | clean -}}
    {{- $missing := and (not (contains "://" $ics)) (hasPrefix "/etc/forewarm/" $path) -}}
    {{- range $.Values.extraVolumeMounts -}}
      {{- if hasPrefix (print (clean (toString .mountPath)) "/") (print $path "/") }}{{ $missing = false }}{{ end -}}
    {{- end -}}
    {{- if $missing -}}
      {{- fail (printf "calendar %s reads %s, which nothing mounts: give its ics a URL, or mount the file with the values extraVolumes and extraVolumeMounts and write its full path" $name $path) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end }}
