# Values for actions-runner-controller's gha-runner-scale-set chart. Use them beside your own, which name the
# repository or organisation and its secret. See docs/github-runners.md.
minRunners: 0
maxRunners: 40
template:
  metadata:
    labels: {app: github-runner}
  spec:
    nodeSelector: {pool: runners}
    tolerations: [{key: runners, operator: Exists, effect: NoSchedule}]
    containers:
      - name: runner
        image: registry.example.org/actions-runner:2
        command: [/home/runner/run.sh]
        resources:
          requests: {cpu: 3, memory: 12Gi}
