apiVersion: v1
kind: Namespace
metadata:
  name: forewarm
  labels:
    pod-security.kubernetes.io/enforce: restricted
