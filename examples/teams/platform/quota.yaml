# A second limit, which Kubernetes itself enforces. It counts placeholders only, so the team's real pods do not use it up.
apiVersion: v1
kind: ResourceQuota
metadata: {name: placeholders, namespace: search}
spec:
  hard: {requests.cpu: "8"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [forewarm-placeholder]}
