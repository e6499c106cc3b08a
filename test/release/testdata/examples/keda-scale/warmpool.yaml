# KEDA sets nodeCount, so the manifest leaves it out. Otherwise each sync would set it back.
apiVersion: forewarm.io/v1alpha1
kind: WarmPool
metadata: {name: workers, namespace: shop}
spec:
  hardwareProfile: {cpu: 1, memory: 2Gi}
