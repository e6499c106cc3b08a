# Five whole nodes on weekdays, whatever their size. Forewarm measures what a node has left after its DaemonSet pods.
pools:
  - name: ci
    nodeSelector: {pool: ci}
    hardwareProfile: {fillNode: true}
    windows:
      - {days: mon-fri, start: "08:00", end: "18:00", nodeCount: 5}
