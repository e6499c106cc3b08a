# A forecast that KEDA scales the workload itself from, with deploy/examples/keda-scaledobject.yaml.
prometheus:
  url: http://prometheus.monitoring:9090
pools:
  - name: web
    hardwareProfile: {cpu: 1, memory: 2Gi}
    leadTime: 10m       # how long a pod takes to be ready on a new node
    forecast:
      query: sum(rate(http_requests_total{app="shop"}[2m]))
      perNode: 100      # requests a second that one pod serves
      observeOnly: true # KEDA's pods take the place of placeholders
