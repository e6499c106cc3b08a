# One warm placeholder for each 20 messages that wait.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: workers-warm, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: forewarm.io/v1alpha1, kind: WarmPool, name: workers}
  idleReplicaCount: 0
  minReplicaCount: 3
  maxReplicaCount: 8
  triggers:
    - type: rabbitmq
      metadata: {queueName: orders, mode: QueueLength, value: "20"}
      authenticationRef: {name: rabbitmq}
