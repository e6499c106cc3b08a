# A record as format 1 stores it. Every later version must open it whole, so never edit this file.
apiVersion: v1
kind: ConfigMap
metadata:
  name: forewarm-pool-web
  labels:
    forewarm.io/instance: forewarm
    forewarm.io/pool: web
data:
  format: "1"
  origin: api
  overrides: '[{"path":["hardwareProfile","cpu"],"value":2,"setAt":"2027-01-04T08:00:00Z","by":"ops"},{"path":["nodeCount"],"value":3,"setAt":"2027-01-04T08:00:00Z","by":"ops"},{"path":["nodeCount"],"value":9,"setAt":"2027-01-04T09:00:00Z","by":"oncall","expiresAt":"2027-01-04T11:00:00Z"}]'
  holds: '[{"id":"scheduled__2027-01-04T00:00:00+00:00","nodeCount":20,"expiresAt":"2027-01-04T12:00:00Z","reason":"nightly build","acceptedAt":"2027-01-04T08:30:00Z","by":"ci"},{"id":"batch","floor":10,"podSelector":"job=etl","noRefill":true,"startAt":"2027-01-04T10:00:00Z","expiresAt":"2027-01-04T13:00:00Z","acceptedAt":"2027-01-04T08:45:00Z","by":"airflow"}]'
  memory: '{"sources":{"forecast":{"total":7,"inUse":2,"unknownSince":"2027-01-04T09:58:00Z","peaks":[{"total":12,"ended":"2027-01-04T09:57:00Z"}]}},"mostPods":{"batch job=etl":4}}'
  shape: '{"of":"Deployment/shop/web","selector":{"matchLabels":{"app":"shop"}},"requests":{"cpu":"1500m"},"nodeSelector":{"tier":"web"},"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"spot","operator":"DoesNotExist"}]}]}},"tolerations":[{"key":"web","operator":"Exists"}],"images":["registry.example.org/shop:1.4"],"imagePullSecrets":[{"name":"pull"}]}'
  reconcileAt: '"2027-01-04T09:30:00Z"'
