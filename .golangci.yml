version: "2"

run:
  build-tags: [browser, python, kueue, newest]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocognit
    - gocritic
    - godox
    - intrange
    - makezero
    - misspell
    - nolintlint
    - predeclared
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        everywhere:
          deny:
            - pkg: k8s.io/kubernetes
              desc: its replace directives would break go install and every integrator
        # The layers of docs/architecture.md. Go itself refuses a cycle, so a rule names only
        # the packages that a layer could reach without one.
        internal:
          files: ["${config-path}/internal/**", "!$test"]
          deny:
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/client, desc: a higher layer}
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/cloudprovider/, desc: a higher layer}
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/server, desc: a higher layer}
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/controller, desc: a higher layer}
        client:
          files: ["${config-path}/client/**", "!$test"]
          deny:
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/cloudprovider/, desc: a higher layer}
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/server, desc: a higher layer}
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/controller, desc: a higher layer}
        providers:
          files: ["${config-path}/cloudprovider/**", "!$test"]
          deny:
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/server, desc: a higher layer}
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/controller, desc: a higher layer}
        server:
          files: ["${config-path}/server/**", "!$test"]
          deny:
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/controller, desc: the halves meet only in the API}
        controller:
          files: ["${config-path}/controller/**", "!$test"]
          deny:
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/server, desc: the halves meet only in the API}
        planner:
          files: ["**/server/internal/{timing,stored,retry,model,volumes,devices,packing,placement,template,inventory,demand,provision,disruption,explain}/**", "!$test"]
          deny:
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/server/internal/planner, desc: a step never holds the planner or a provider}
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/server/internal/session, desc: a step never holds the planner or a provider}
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/server/internal/groups, desc: a step never holds the planner or a provider}
        below-inventory:
          files: ["**/server/internal/{timing,stored,retry,model,volumes,devices,packing,placement,template}/**", "!$test"]
          deny:
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory, desc: a later step}
        below-provision:
          files: ["**/server/internal/demand/**", "!$test"]
          deny:
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/server/internal/provision, desc: a later step}
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/server/internal/disruption, desc: a later step}
        below-disruption:
          files: ["**/server/internal/provision/**", "!$test"]
          deny:
            - {pkg: github.com/plimsoll-autoscaler/plimsoll/server/internal/disruption, desc: a later step}
        provider-contract:
          files: ["**/cloudprovider/*.go", "!$test"]
          allow: [$gostd]
    gocognit:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: file-length-limit
          arguments: [{max: 500}]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Only names outside internal folders are promises to integrators.
      - path: (^|/)internal/
        linters: [revive]
        text: "^exported: "

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/plimsoll-autoscaler/plimsoll]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
