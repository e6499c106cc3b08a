# yaml-language-server: $schema=../../deploy/forewarm.schema.json
#
# Each window is open for the same times as the KEDA trigger of the same name in scaledobject.yaml. See docs/migrating.md.
timezone: Europe/Berlin
calendars:
  month-end: {ics: month-end.ics}
pools:
  - name: web
    hardwareProfile: {cpu: 3.5, memory: 12Gi}
    leadTime: 10m
    windows:
      - {name: office, days: mon-fri, start: "08:00", end: "18:00", nodeCount: 5}
      - {name: weekend, from: fri 20:00, until: mon 06:00, nodeCount: 1}
      - {name: hourly, timezone: UTC, cron: "30 * * * *", duration: 15m, nodeCount: 2}
      - {name: billing, cron: "0 6 1 * *", duration: 2d, nodeCount: 8}
      - {name: autumn, cron: "0 8 * 9-11 1-5", duration: 10h, nodeCount: 7}
      - {name: new-year, cron: "0 0 24 12 *", duration: 9d, nodeCount: 12}
      - {name: month-end, calendar: month-end, nodeCount: 10}
