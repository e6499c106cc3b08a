# yaml-language-server: $schema=../deploy/forewarm.schema.json
# Prices, a team that shares a cap on GPUs, and budgets for a pool, the team and the whole installation.
timezone: Europe/Berlin
prices: {cpu: 0.035, memory: 0.005, nvidia.com/gpu: 3.5} # an hour of one core, one GiB or one GPU
budget: {monthly: 20000}
teams:
  - name: search
    limits: {nvidia.com/gpu: 8}
    budget: {daily: 150, monthly: 3000}
pools:
  - name: web
    team: search
    hardwareProfile: {cpu: 4, memory: 8Gi}
    podSelector: app=web # lets the report say how many starts the pool has saved
    budget: {daily: 40}
    windows:
      - {days: mon-fri, start: "08:00", end: "18:00", nodeCount: 5}
  - name: ranker
    team: search
    hardwareProfile: {cpu: 8, memory: 32Gi, computeKind: gpu}
    podSelector: app=ranker
    windows:
      - {days: mon-fri, start: "08:00", end: "18:00", nodeCount: 2}
