image:
  # Where you pushed what deploy/Containerfile builds.
  repository: localhost/arbora
  # The default is the chart's appVersion. Pools with GPUs add "-cuda" to it.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

coordinator:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 4Gi}
  nodeSelector: {}
  tolerations: []
  env: []

# Each entry is a pool, and you may add more. A worker has a slot for each core of its CPU limit, unless
# `slots` says otherwise, and caches up to half of its memory limit.
workers:
  cpu:
    enabled: true
    replicas: 2
    resources:
      requests: {cpu: 1, memory: 2Gi}
      limits: {cpu: 2, memory: 4Gi}
    nodeSelector: {}
    tolerations: []
    env: []
    # With this, KEDA sets `replicas`: one worker for each `tasksPerWorker` queued or running tasks.
    autoscaling: {enabled: false, minReplicas: 0, maxReplicas: 16, tasksPerWorker: 2}
  gpu:
    enabled: false
    replicas: 1
    gpu: true
    resources:
      requests: {cpu: 2, memory: 8Gi}
      limits: {cpu: 4, memory: 16Gi}
    nodeSelector: {}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    env: []
    autoscaling: {enabled: false, minReplicas: 0, maxReplicas: 4, tasksPerWorker: 64}

# How long a worker that is being stopped may go on with its tasks.
drainSeconds: 60

# Claims that workers mount read-only: `plantations: my-claim` is file:///imagery/plantations to jobs.
imagery: {}
# URLs under which jobs may read, such as s3://bucket/rasters. Give workers the credentials in their `env`.
allow: []

store:
  # Used unless s3.url is set.
  volume:
    # ReadWriteOnce keeps all coordinators on the volume's node. ReadWriteMany spreads them.
    accessMode: ReadWriteOnce
    size: 50Gi
    # The default is the cluster's default class.
    storageClass: ""
    existingClaim: ""
  s3:
    # s3://BUCKET/PREFIX
    url: ""
    endpoint: ""
    region: ""
    # A secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. For a pod's role, see serviceAccounts.
    existingSecret: ""
    # Workers then use the bucket themselves, which spares the leader and lets them read every job's data.
    fromWorkers: false

etcd:
  # Used unless external.urls is set.
  bundled:
    image: registry.k8s.io/etcd:3.5.21-0
    # 1, 3 or 5. It cannot be changed later.
    replicas: 3
    size: 4Gi
    storageClass: ""
    resources:
      requests: {cpu: 50m, memory: 128Mi}
      limits: {memory: 1Gi}
    nodeSelector: {}
    tolerations: []
  external:
    urls: []
    # A secret with ca.crt. With clientCertificate, it also has tls.crt and tls.key.
    tlsSecret: ""
    clientCertificate: true
    user: ""
    # A secret with the key `password`.
    passwordSecret: ""

access:
  # Secrets that hold coordinator.toml, worker.toml and client.toml. By default the chart makes them.
  existingSecrets: {coordinator: "", worker: "", client: ""}
  # How long the certificates that the chart makes are valid.
  days: 3650

service:
  # ClusterIP, NodePort or LoadBalancer.
  type: ClusterIP
  port: 7070
  nodePort: null
  annotations: {}

networkPolicy:
  enabled: true
  # Peers that may call the coordinators, besides workers. The default is the namespace's pods with a ClusterIP
  # service, and anyone with another type.
  clients: []
  # Peers that may read metrics.
  monitors:
    - namespaceSelector: {}

serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s

keda:
  # The Prometheus that scrapes the ServiceMonitor, such as http://prometheus-operated.monitoring:9090.
  prometheusUrl: ""
  cooldownSeconds: 300

serviceAccounts:
  coordinator: {annotations: {}}
  worker: {annotations: {}}

logLevel: info
clusterDomain: cluster.local
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
