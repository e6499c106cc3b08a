apiVersion: v2
name: forewarm
description: Keeps Kubernetes nodes warm ahead of demand
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
keywords: [autoscaling, overprovisioning, image-cache, forecast]
