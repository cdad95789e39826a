version: "2"

run:
  build-tags: [e2e, clusterapi, ui]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      # What a command prints goes to a buffer or a terminal.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    depguard:
      rules:
        leaves:
          files: ["**/api/v1/*.go", "**/versionmap/*.go", "!$test"]
          deny:
            - {pkg: github.com/shturval-updater, desc: api/v1 and versionmap import none of our packages}
        no-cluster:
          files: ["**/bundle/*.go", "**/channel/*.go", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: bundles and channels need no cluster}
            - {pkg: sigs.k8s.io/controller-runtime, desc: bundles and channels need no cluster}
            - {pkg: github.com/shturval-updater/shturval-updater/api, desc: bundles and channels need no cluster}
            - {pkg: github.com/shturval-updater/shturval-updater/controllers, desc: bundles and channels need no cluster}
        channel:
          files: ["**/channel/*.go", "!$test"]
          deny:
            - {pkg: github.com/shturval-updater/shturval-updater/internal, desc: channel builds on bundle and versionmap alone}
        internal:
          files: ["**/internal/**/*.go", "!$test"]
          deny:
            - {pkg: github.com/shturval-updater/shturval-updater/controllers, desc: controllers import internal packages and not the reverse}
        no-test-mode:
          files: ["!**/test/**/*.go", "!$test"]
          deny:
            - {pkg: github.com/shturval-updater/shturval-updater/test, desc: the product has no test mode}
  exclusions:
    generated: lax

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/shturval-updater/shturval-updater]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
