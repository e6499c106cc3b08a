# Keep just enough spare capacity for what the next ten minutes will bring.
#
# See what it would have done:   forewarm backtest --config examples/forecast.yaml --report shop.html
timezone: Europe/Berlin
prometheus:
  url: http://prometheus.monitoring:9090
calendars:
  holidays: {country: DE, region: BY}
pools:
  - name: shop
    hardwareProfile: {cpu: 4, memory: 8Gi}
    leadTime: 10m       # how long a node takes to arrive and pull its images
    maxNodeCount: 20
    forecast:
      query: sum(rate(http_requests_total{app="shop"}[2m]))
      perNode: 200      # requests a second that 4 CPUs of the shop serve
      quantile: 0.95
      holidays: [holidays]
      observeOnly: true # remove this once the status shows that the forecast can be trusted
