# yaml-language-server: $schema=../deploy/forewarm.schema.json
#
# Warm nodes for work that is queued but has no pods yet. The trigger that asks for most wins.
prometheus:
  url: http://prometheus.monitoring:9090
pools:
  - name: workers
    hardwareProfile: {cpu: 3.5, memory: 12Gi}
    podSelector: app=worker
    scaleDownDelay: 5m
    maxNodeCount: 25
    triggers:
      # A number in a JSON document such as {"queue": {"waiting": 42}}.
      - name: queue
        url: http://jobs.batch/stats
        valueLocation: queue.waiting
        perNode: 10
        activationThreshold: 3
        interval: 15s
      # This total includes the jobs that run, so the workers that exist are subtracted.
      - name: backlog
        query: sum(jobs{state=~"queued|running"})
        perNode: 4
        subtract: pods
