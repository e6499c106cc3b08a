# yaml-language-server: $schema=../deploy/forewarm.schema.json
#
# Inference: a warm GPU by day, on a node that has already pulled the model's image.
pools:
  - name: inference
    hardwareProfile:
      cpu: 6
      memory: 24Gi
      computeKind: gpu # one nvidia.com/gpu, and its toleration
    # No window, trigger or hold can keep more than two GPUs warm.
    limits:
      nvidia.com/gpu: 2
    images:
      - registry.example.org/models/chat:2.1
    # A GPU node must start, load its driver and pull a large image.
    leadTime: 20m
    degradedAfter: 30m
    scaleDownDelay: 15m
    costPerHour: 1.2
    windows:
      - name: day
        start: "07:00"
        end: "22:00"
        nodeCount: 1
