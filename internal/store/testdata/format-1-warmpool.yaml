apiVersion: v1
kind: ConfigMap
metadata:
  name: forewarm-warmpool-search.ci-runners
  labels: {forewarm.io/instance: forewarm, forewarm.io/pool: search.ci-runners}
data:
  format: "1"
  origin: file
  holds: '[{"id":"build","nodeCount":2,"expiresAt":"2027-01-04T12:00:00Z","acceptedAt":"2027-01-04T11:00:00Z"}]'
  warmPool: '{"uid":"first","createdAt":"2027-01-04T08:00:00Z"}'
