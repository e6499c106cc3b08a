# Each of the chart's values, set to something other than its default. Those that exclude these are in own-objects.yaml.
config: "pools: [] # released-config"
poolNamespaces: [released-pools]
workloadNamespaces: [released-workloads]
capacityBuffers: true
nodePools: [released-nodepool]
warmPools: {enabled: true, aggregateToDefaultRoles: true}
access:
  viewers: [{kind: Group, name: released-viewers}]
  requesters: [{kind: ServiceAccount, name: released-requester, namespace: ci}]
  admins: [{kind: User, name: released-admin, apiGroup: rbac.authorization.k8s.io}]
image: {repository: registry.example.org/released-image, tag: released-tag, pullPolicy: Always}
imagePullSecrets: [{name: released-pull}]
replicaCount: 3
logLevel: debug
logFormat: text
dryRun: true
service: {type: NodePort, port: 8443, annotations: {released: service}}
tls: {secretName: released-tls}
serviceMonitor: {enabled: true, labels: {released: monitor}, interval: 45s, tlsConfig: {serverName: released-server}}
prometheusRule: {enabled: true, labels: {released: rule}}
serviceAccount: {create: true, name: released-account, annotations: {released: account}}
podDisruptionBudget: {enabled: true}
resources: {requests: {cpu: 75m}, limits: {memory: 2Gi}}
extraArgs: [--log-level=warn]
extraEnv: [{name: RELEASED, value: env}]
extraVolumes: [{name: released-volume, secret: {secretName: released-secret}}]
extraVolumeMounts: [{name: released-volume, mountPath: /released}]
extraContainers: [{name: released-container, image: released-proxy}]
podLabels: {released: label}
podAnnotations: {released: annotation}
priorityClassName: released-priority
nodeSelector: {released: node}
tolerations: [{key: released-taint, operator: Exists}]
topologySpreadConstraints: [{maxSkew: 1, topologyKey: released-zone, whenUnsatisfiable: ScheduleAnyway}]
affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: released-affinity}]}}
podSecurityContext: {fsGroup: 1234}
securityContext: {runAsUser: 4321}
fullnameOverride: warm
enabled: true
global: {released: parent}
