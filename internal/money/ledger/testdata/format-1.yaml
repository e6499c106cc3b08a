# A ledger in format 1. Every later version must read it whole. Never change it.
items:
  - metadata:
      name: forewarm-ledger-17-current
      namespace: home
      labels: {forewarm.io/instance: forewarm, forewarm.io/ledger: current}
    data:
      format: "1"
      columns: day,team,seconds,unpricedSeconds,unscheduledSeconds,cost,warmStarts,coldStarts,savedStarts,savedSeconds
      account.web: '{"meter":{"opened":"2027-01-30T08:00:00Z","since":"2027-02-01T09:00:00Z","count":2,"unscheduled":1,"team":"search","price":0.5,"countsStarts":true,"timeToWarm":95},"counted":{"until":1801471800,"later":{"0b7c1f2e":1801472400}}}'
      days.web: |
        2027-02-01,search,7200,0,0,1,1,0,1,95
      addedLater: a key that this version does not know
  - metadata:
      name: forewarm-ledger-17-2027-01
      namespace: home
      labels: {forewarm.io/instance: forewarm, forewarm.io/ledger: 2027-01}
    data:
      format: "1"
      columns: day,team,seconds,unpricedSeconds,unscheduledSeconds,cost,warmStarts,coldStarts,savedStarts,savedSeconds
      days.web: |
        2027-01-30,,3600,3600,0,,,,,
        2027-01-31,search,36000,0,600,5,930,12,611,58045
