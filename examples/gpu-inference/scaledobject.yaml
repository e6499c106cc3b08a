# KEDA adds a vLLM server for each 16 requests that run or wait. See docs/gpu-inference.md.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: vllm, namespace: inference}
spec:
  scaleTargetRef: {name: vllm}
  minReplicaCount: 1
  maxReplicaCount: 8
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: sum(vllm:num_requests_running{namespace="inference"} + vllm:num_requests_waiting{namespace="inference"})
        threshold: "16"
