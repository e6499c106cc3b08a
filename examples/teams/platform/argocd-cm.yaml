# Merge this into Argo CD's ConfigMap. A WarmPool is healthy once it is Ready, whether or not its nodes have come.
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, namespace: argocd}
data:
  resource.customizations.health.forewarm.io_WarmPool: |
    if obj.status ~= nil and obj.status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(obj.status.conditions or {}) do
        if condition.type == "Ready" and condition.status == "True" then
          return {status = "Healthy", message = obj.status.reason}
        elseif condition.type == "Ready" then
          return {status = "Degraded", message = condition.message}
        end
      end
    end
    return {status = "Progressing", message = "Waiting for Forewarm"}
