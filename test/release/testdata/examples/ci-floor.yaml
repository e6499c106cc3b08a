# yaml-language-server: $schema=../deploy/forewarm.schema.json
#
# CI runners: two spare nodes by day, and room for twenty at the nightly build.
# A floor counts the runners themselves, so placeholders go as runners arrive, and nothing is bought twice.
timezone: America/New_York
pools:
  - name: ci
    hardwareProfile: {cpu: 7, memory: 26Gi}
    podSelector: app=ci-runner
    podNamespaces: [ci]
    leadTime: 10m
    maxNodeCount: 40
    windows:
      - name: workday
        days: weekdays
        start: "08:00"
        end: "19:00"
        nodeCount: 2
      - name: nightly
        cron: "0 2 * * *"
        duration: 45m
        floor: 20
