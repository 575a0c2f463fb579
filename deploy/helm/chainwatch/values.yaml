# See docs/kubernetes.md. Required: image.repository, image.tag or image.digest, config.bus.url and clickhouseDSN.

# An image built from the Dockerfile.
image:
  repository: ""
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The config file, with any key of docs/configuration.md. Write a secret as ${env:NAME}, and list NAME in secretEnv.
config:
  bus:
    url: ""

# The Secret that holds clickhouse.dsn. Only the roles that use ClickHouse get it.
clickhouseDSN:
  name: ""
  key: dsn

# The text of a rule file, as from --set-file rules=rules.yaml. A change needs no restart.
rules: ""

# Each pod's variables: NAME: text, and NAME: {name: SECRET, key: KEY}.
env: {}
secretEnv: {}
# Secrets whose keys each pod gets as files, in /etc/chainwatch/secrets/SECRET/.
secretFiles: []

# What each deployment has, unless it says otherwise. Maps are merged, and lists are replaced.
defaults:
  replicas: 1
  # A volume that only one node can mount needs {maxSurge: 0, maxUnavailable: 1}.
  rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # GOMEMLIMIT follows the memory limit. There is no CPU limit, because throttling delays verdicts that agents wait for.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  # Added to env, secretEnv and secretFiles above.
  env: {}
  secretEnv: {}
  secretFiles: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  # Set runAsUser, runAsGroup and fsGroup to null where the cluster assigns them.
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  serviceAccountName: ""
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # For a deployment with the role collector or console.
  service:
    type: ClusterIP
    annotations: {}

# Every role must be in some deployment. Remove one with null.
deployments:
  collector:
    roles: [collector]
    replicas: 2
    # Three times collector.max_held_bytes.
    resources: {limits: {memory: 1536Mi}}
  console:
    roles: [console]
  worker:
    roles: [worker]
    replicas: 2
    # Sessions take a few times worker.max_state_bytes.
    resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {memory: 2Gi}}
  fleet:
    roles: [fleet]
    resources: {limits: {memory: 2Gi}}
  store:
    roles: [store]
  notifier:
    roles: [incidents, notifier]
  # Idle until config.judge names a model.
  judge:
    roles: [judge]

ingress:
  # Naming a host turns it on.
  host: ""
  className: ""
  annotations: {}
  # The Secret with the host's certificate.
  tlsSecret: ""
  # OTLP over gRPC has an Ingress of its own, because controllers choose the backend's protocol by annotation.
  grpc:
    enabled: false
    annotations: {}
