# The platform's Helm values. They turn WarmPools on for the teams in forewarm.yaml.
warmPools:
  enabled: true
  aggregateToDefaultRoles: true # whoever may edit in a namespace may keep WarmPools there
poolNamespaces: [search, shop]
workloadNamespaces: [search, shop]
