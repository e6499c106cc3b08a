# yaml-language-server: $schema=../deploy/forewarm.schema.json
#
# A forecast sets the size of a CapacityBuffer, which Karpenter or Cluster Autoscaler fills without placeholder pods.
prometheus:
  url: http://prometheus.monitoring:9090
pools:
  - name: api
    backend: capacityBuffer
    hardwareProfile: {cpu: 2, memory: 4Gi}
    nodeCount: 1
    maxNodeCount: 30
    leadTime: 5m
    forecast:
      query: sum(rate(http_requests_total{app="api"}[2m]))
      perNode: 200 # requests a second that one placeholder's worth serves
      quantile: 0.95
