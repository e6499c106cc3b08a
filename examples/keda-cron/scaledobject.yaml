# A pause Deployment under KEDA's cron scaler, which forewarm.yaml replaces.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: pause}
spec:
  scaleTargetRef: {name: pause}
  triggers:
    - type: cron
      name: office
      metadata: {timezone: Europe/Berlin, start: "0 8 * * 1-5", end: "0 18 * * 1-5", desiredReplicas: "5"}
    - type: cron
      name: weekend
      metadata: {timezone: Europe/Berlin, start: "0 20 * * 5", end: "0 6 * * 1", desiredReplicas: "1"}
    - type: cron
      name: hourly
      metadata: {timezone: UTC, start: "30 * * * *", end: "45 * * * *", desiredReplicas: "2"}
    - type: cron
      name: billing
      metadata: {timezone: Europe/Berlin, start: "0 6 1 * *", end: "0 6 3 * *", desiredReplicas: "8"}
    - type: cron
      name: autumn
      metadata: {timezone: Europe/Berlin, start: "0 8 * 9-11 1-5", end: "0 18 * 9-11 1-5", desiredReplicas: "7"}
    - type: cron
      name: new-year
      metadata: {timezone: Europe/Berlin, start: "0 0 24 12 *", end: "0 0 2 1 *", desiredReplicas: "12"}
    - type: cron
      name: month-end
      metadata: {timezone: Europe/Berlin, start: "0 0 25 * *", end: "0 0 1 * *", desiredReplicas: "10"}
