# What the first release wrote for a pool of three placeholders and one image.
daemonSet:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata:
    labels:
      forewarm.io/instance: NAMESPACE
      forewarm.io/pool: web
    name: c3pp-web-images
    namespace: NAMESPACE
  spec:
    revisionHistoryLimit: 1
    selector:
      matchLabels:
        forewarm.io/instance: NAMESPACE
        forewarm.io/pool: web
        forewarm.io/role: image-cache
    template:
      metadata:
        annotations:
          forewarm.io/spec-hash: 7134e19cc28ab53a
        labels:
          c3__warm_images_ready-0: 0false0
          forewarm.io/instance: NAMESPACE
          forewarm.io/pool: web
          forewarm.io/role: image-cache
      spec:
        automountServiceAccountToken: false
        containers:
        - command:
          - /.forewarm/forewarm-idle
          env:
          - name: NVIDIA_VISIBLE_DEVICES
            value: void
          image: shop:1
          imagePullPolicy: IfNotPresent
          name: image-3309cf224132
          resources:
            limits:
              cpu: "0"
              memory: "0"
            requests:
              cpu: "0"
              memory: "0"
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
          - mountPath: /.forewarm
            name: forewarm-idle
            readOnly: true
          workingDir: /
        enableServiceLinks: false
        initContainers:
        - command:
          - /forewarm-idle
          - install
          - /.forewarm/forewarm-idle
          image: forewarm:test
          imagePullPolicy: IfNotPresent
          name: install-idle
          resources:
            limits:
              cpu: "0"
              memory: "0"
            requests:
              cpu: "0"
              memory: "0"
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
          - mountPath: /.forewarm
            name: forewarm-idle
        nodeSelector:
          kubernetes.io/os: linux
          test: NAMESPACE
        priorityClassName: forewarm-image-cache
        securityContext:
          runAsGroup: 65535
          runAsNonRoot: true
          runAsUser: 65535
          seccompProfile:
            type: RuntimeDefault
        terminationGracePeriodSeconds: 0
        volumes:
        - emptyDir: {}
          name: forewarm-idle
    updateStrategy:
      type: OnDelete
  status:
    currentNumberScheduled: 0
    desiredNumberScheduled: 0
    numberMisscheduled: 0
    numberReady: 0
deployment:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    labels:
      forewarm.io/instance: NAMESPACE
      forewarm.io/pool: web
    name: c3pp-web
    namespace: NAMESPACE
  spec:
    replicas: 3
    revisionHistoryLimit: 1
    selector:
      matchLabels:
        forewarm.io/instance: NAMESPACE
        forewarm.io/pool: web
        forewarm.io/role: placeholder
    strategy:
      rollingUpdate:
        maxSurge: 0
        maxUnavailable: 100%
      type: RollingUpdate
    template:
      metadata:
        annotations:
          cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
        labels:
          forewarm.io/instance: NAMESPACE
          forewarm.io/pool: web
          forewarm.io/role: placeholder
      spec:
        automountServiceAccountToken: false
        containers:
        - image: registry.k8s.io/pause:3.10
          imagePullPolicy: IfNotPresent
          name: pause
          resources:
            limits:
              cpu: "3"
            requests:
              cpu: "3"
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
        enableServiceLinks: false
        nodeSelector:
          test: NAMESPACE
        priorityClassName: forewarm-placeholder
        securityContext:
          runAsGroup: 65535
          runAsNonRoot: true
          runAsUser: 65535
          seccompProfile:
            type: RuntimeDefault
        terminationGracePeriodSeconds: 0
        topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              forewarm.io/instance: NAMESPACE
              forewarm.io/pool: web
              forewarm.io/role: placeholder
          maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
  status: {}
