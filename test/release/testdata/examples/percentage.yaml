# yaml-language-server: $schema=../deploy/forewarm.schema.json
#
# Spare room for a fifth of a Deployment's replicas, on nodes set aside for it.
# Placeholders take the Deployment's requests and images, and follow each rollout.
pools:
  - name: checkout
    workload:
      kind: Deployment
      namespace: shop
      name: checkout
    percentage: 20 # 1 spare at 5 replicas, 4 at 20
    scaleDownDelay: 10m
    maxNodeCount: 10
    # Left out, these two are taken from the Deployment as well.
    nodeSelector:
      dedicated: checkout
    tolerations:
      - {key: dedicated, value: checkout, effect: NoSchedule}
