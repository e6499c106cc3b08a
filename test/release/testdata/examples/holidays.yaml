# yaml-language-server: $schema=../deploy/forewarm.schema.json
#
# Notebooks for a university: office hours except on holidays, and more for each exam in a calendar.
timezone: Europe/Berlin
calendars:
  holidays:
    country: DE
    region: BY
    dates: [2026-12-24, 2026-12-27..2026-12-31]
  exams:
    ics: exams.ics # a path from this file's directory, or a URL
    match: "^Exam"
pools:
  - name: notebooks
    hardwareProfile: {cpu: 3.5, memory: 12Gi}
    leadTime: 15m
    costPerHour: 0.19
    windows:
      - name: office
        days: mon-fri
        start: "08:00"
        end: "18:00"
        except: [holidays]
        nodeCount: 3
      - name: exams
        calendar: exams
        nodeCount: 12
      - name: enrolment
        from: 2027-03-01T09:00
        until: 2027-03-01T15:00
        nodeCount: 20
