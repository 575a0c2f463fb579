version: "2"

run:
  timeout: 10m
  relative-path-mode: cfg

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gochecknoinits
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    misspell:
      mode: restricted
    # Which folder may import which. Tests may import what they need.
    depguard:
      rules:
        schemas:
          files: ["${base-path}/schemas/**", "!$test"]
          deny:
            - {pkg: github.com/chainwatch/chainwatch/, desc: schemas imports nothing of ours}
        internal:
          files: ["${base-path}/internal/**", "!$test"]
          deny:
            - {pkg: github.com/chainwatch/chainwatch/producers, desc: internal imports only schemas}
            - {pkg: github.com/chainwatch/chainwatch/detectors, desc: internal imports only schemas}
            - {pkg: github.com/chainwatch/chainwatch/consumers, desc: internal imports only schemas}
            - {pkg: github.com/chainwatch/chainwatch/dashboards, desc: internal imports only schemas}
        producers:
          files: ["${base-path}/producers/**", "!$test"]
          deny:
            - {pkg: github.com/chainwatch/chainwatch/detectors, desc: producers import only schemas and internal}
            - {pkg: github.com/chainwatch/chainwatch/consumers, desc: producers import only schemas and internal}
            - {pkg: github.com/chainwatch/chainwatch/dashboards, desc: producers import only schemas and internal}
        detectors:
          files: ["${base-path}/detectors/**", "!$test"]
          deny:
            - {pkg: github.com/chainwatch/chainwatch/producers, desc: detectors are pure}
            - {pkg: github.com/chainwatch/chainwatch/consumers, desc: detectors are pure}
            - {pkg: github.com/chainwatch/chainwatch/dashboards, desc: detectors are pure}
            - {pkg: github.com/chainwatch/chainwatch/internal/auth, desc: detectors are pure}
            - {pkg: github.com/chainwatch/chainwatch/internal/bus, desc: detectors are pure}
            - {pkg: github.com/chainwatch/chainwatch/internal/clickhouse, desc: detectors are pure}
            - {pkg: github.com/chainwatch/chainwatch/internal/config, desc: detectors are pure}
            - {pkg: github.com/chainwatch/chainwatch/internal/eventfile, desc: detectors are pure}
            - {pkg: os$, desc: detectors are pure}
            - {pkg: os/exec, desc: detectors are pure}
            - {pkg: net/http, desc: detectors are pure}
            - {pkg: database/sql, desc: detectors are pure}
        consumers:
          files: ["${base-path}/consumers/**", "!$test"]
          deny:
            - {pkg: github.com/chainwatch/chainwatch/producers, desc: consumers import only detectors and schemas and internal}
            - {pkg: github.com/chainwatch/chainwatch/dashboards, desc: consumers import only detectors and schemas and internal}
        services:
          files: ["${base-path}/consumers/worker/**", "${base-path}/consumers/store/**", "${base-path}/consumers/notifier/**", "${base-path}/consumers/judge/**", "${base-path}/consumers/api/**", "${base-path}/consumers/console/**", "!$test"]
          deny:
            - {pkg: github.com/chainwatch/chainwatch/consumers/worker$, desc: services meet only on the bus or in ClickHouse}
            - {pkg: github.com/chainwatch/chainwatch/consumers/store$, desc: services meet only on the bus or in ClickHouse}
            - {pkg: github.com/chainwatch/chainwatch/consumers/notifier$, desc: services meet only on the bus or in ClickHouse}
            - {pkg: github.com/chainwatch/chainwatch/consumers/judge$, desc: services meet only on the bus or in ClickHouse}
        dashboards:
          files: ["${base-path}/dashboards/**", "!$test"]
          deny:
            - {pkg: github.com/chainwatch/chainwatch/producers, desc: dashboards import only schemas}
            - {pkg: github.com/chainwatch/chainwatch/detectors, desc: dashboards import only schemas}
            - {pkg: github.com/chainwatch/chainwatch/consumers, desc: dashboards import only schemas}
            - {pkg: github.com/chainwatch/chainwatch/internal, desc: dashboards import only schemas}
        emit:
          files: ["${base-path}/cmd/chainwatch-emit/**", "!$test"]
          deny:
            - {pkg: github.com/chainwatch/chainwatch/detectors, desc: the emitter links no server or model}
            - {pkg: github.com/chainwatch/chainwatch/consumers, desc: the emitter links no server or model}
            - {pkg: github.com/chainwatch/chainwatch/dashboards, desc: the emitter links no server or model}
            - {pkg: github.com/chainwatch/chainwatch/internal/clickhouse, desc: the emitter links no server or model}
            - {pkg: github.com/chainwatch/chainwatch/producers/collector, desc: the emitter links no server or model}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [bodyclose]}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
