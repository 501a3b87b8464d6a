version: "2"

run:
  build-tags: [browser, python]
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
        controller:
          files: ["**/controller/**", "!**/test/**", "!$test"]
          deny:
            - pkg: github.com/plimsoll-autoscaler/plimsoll/server
              desc: the controller knows the backend only through the API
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
