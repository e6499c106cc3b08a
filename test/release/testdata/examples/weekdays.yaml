# yaml-language-server: $schema=../deploy/forewarm.schema.json
#
# Five warm nodes from Monday to Friday, and none at the weekend.
pools:
  - name: web
    # One placeholder. This one fills a node of 4 CPUs and 16 GiB, and leaves room for its DaemonSets.
    hardwareProfile:
      cpu: 3.5
      memoryMb: 12288
    timezone: UTC
    windows:
      - name: weekdays
        days: mon-fri
        nodeCount: 5
      - name: weekend
        days: sat-sun
        nodeCount: 0
