# yaml-language-server: $schema=../../deploy/forewarm.schema.json
#
# Warm nodes for the runners in runner-values.yaml. See docs/github-runners.md.
pools:
  - name: runners
    timezone: America/New_York
    costPerHour: 0.19 # the price of one placeholder, for forewarm report
    # One placeholder is the size of one runner, and goes where the runners go.
    hardwareProfile: {cpu: 3, memory: 12Gi}
    nodeSelector: {pool: runners}
    tolerations: [{key: runners, operator: Exists, effect: NoSchedule}]
    images: [registry.example.org/actions-runner:2]
    podSelector: app=github-runner
    podNamespaces: [arc-runners]
    leadTime: 10m
    nodeCount: 1
    maxNodeCount: 40
    windows:
      - {name: workday, days: mon-fri, start: "08:00", end: "19:00", nodeCount: 4}
      # GitHub reads a workflow's schedule in UTC by default.
      - {name: nightly, timezone: UTC, cron: "0 6 * * *", duration: 45m, floor: 20}
