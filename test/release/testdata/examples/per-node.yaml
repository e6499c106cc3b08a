# On weekdays, one core and 2Gi of each web node are kept free for bursts. The pool brings no node of its own.
pools:
  - name: slice
    backend: perNode
    nodeSelector: {pool: web}
    hardwareProfile: {cpu: 1, memory: 2Gi}
    windows:
      - {days: mon-fri, nodeCount: 1}
