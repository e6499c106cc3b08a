# The search team keeps this in its own repository.
apiVersion: forewarm.io/v1alpha1
kind: WarmPool
metadata: {name: ci-runners, namespace: search}
spec:
  hardwareProfile: {cpu: 1, memory: 2Gi}
  nodeCount: 2
  timezone: Europe/Berlin
  calendars:
    offsite: {dates: [2027-06-14..2027-06-15]}
  windows:
    - {name: release day, from: 2027-06-01T08:00, until: 2027-06-01T18:00, nodeCount: 5}
    - {name: offsite, calendar: offsite, nodeCount: 0}
