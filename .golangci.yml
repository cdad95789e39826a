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
          files: ["**/api/v1/*.go", "**/versionmap/*.go", "**/hosttask/*.go", "!$test"]
          deny:
            - {pkg: github.com/shturval-updater, desc: api/v1 and versionmap and hosttask import none of our packages}
        no-cluster:
          files: ["**/bundle/*.go", "**/bundle/build/*.go", "**/channel/*.go", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: bundles and channels need no cluster}
            - {pkg: sigs.k8s.io/controller-runtime, desc: bundles and channels need no cluster}
        channel:
          files: ["**/channel/*.go", "!$test"]
          deny:
            - {pkg: github.com/shturval-updater/shturval-updater/internal, desc: channel builds on bundle and versionmap alone}
            - {pkg: github.com/shturval-updater/shturval-updater/api, desc: a channel needs no cluster}
        reader:
          files: ["**/bundle/*.go", "!$test"]
          deny:
            - {pkg: helm.sh, desc: only bundle/build links Helm}
            - {pkg: github.com/shturval-updater/shturval-updater/internal/release/helmchart, desc: only bundle/build links Helm}
            - {pkg: github.com/shturval-updater/shturval-updater/internal/release/chartimages, desc: only bundle/build links Helm}
            - {pkg: github.com/shturval-updater/shturval-updater/internal/release/releasefile, desc: only bundle/build links Helm}
        # Each folder of internal/ may import its own packages and the layers below it. The longest matching prefix decides.
        base:
          files: ["**/internal/base/**/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/shturval-updater/shturval-updater/versionmap
            - github.com/shturval-updater/shturval-updater/internal/host/hosttask
            - github.com/shturval-updater/shturval-updater/internal/base
          deny:
            - {pkg: github.com/shturval-updater/shturval-updater/, desc: "base is a layer; see CONTRIBUTING.md"}
        oci:
          files: ["**/internal/oci/*.go", "**/internal/oci/**/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/shturval-updater/shturval-updater/versionmap
            - github.com/shturval-updater/shturval-updater/internal/host/hosttask
            - github.com/shturval-updater/shturval-updater/internal/base
            - github.com/shturval-updater/shturval-updater/internal/oci
          deny:
            - {pkg: github.com/shturval-updater/shturval-updater/, desc: "oci is a layer; see CONTRIBUTING.md"}
        release:
          files: ["**/internal/release/**/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/shturval-updater/shturval-updater/versionmap
            - github.com/shturval-updater/shturval-updater/internal/host/hosttask
            - github.com/shturval-updater/shturval-updater/internal/base
            - github.com/shturval-updater/shturval-updater/internal/oci
            - github.com/shturval-updater/shturval-updater/internal/release
          deny:
            - {pkg: github.com/shturval-updater/shturval-updater/, desc: "release is a layer; see CONTRIBUTING.md"}
        kube:
          files: ["**/internal/kube/**/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/shturval-updater/shturval-updater/versionmap
            - github.com/shturval-updater/shturval-updater/internal/host/hosttask
            - github.com/shturval-updater/shturval-updater/internal/base
            - github.com/shturval-updater/shturval-updater/internal/oci
            - github.com/shturval-updater/shturval-updater/internal/release
            - github.com/shturval-updater/shturval-updater/internal/kube
            - github.com/shturval-updater/shturval-updater/api/v1
            - github.com/shturval-updater/shturval-updater/bundle$
            - github.com/shturval-updater/shturval-updater/channel
          deny:
            - {pkg: github.com/shturval-updater/shturval-updater/, desc: "kube is a layer; see CONTRIBUTING.md"}
        nodes:
          files: ["**/internal/nodes/**/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/shturval-updater/shturval-updater/versionmap
            - github.com/shturval-updater/shturval-updater/internal/host/hosttask
            - github.com/shturval-updater/shturval-updater/internal/base
            - github.com/shturval-updater/shturval-updater/internal/oci
            - github.com/shturval-updater/shturval-updater/internal/release
            - github.com/shturval-updater/shturval-updater/internal/kube
            - github.com/shturval-updater/shturval-updater/internal/nodes
            - github.com/shturval-updater/shturval-updater/api/v1
            - github.com/shturval-updater/shturval-updater/bundle$
            - github.com/shturval-updater/shturval-updater/channel
          deny:
            - {pkg: github.com/shturval-updater/shturval-updater/, desc: "nodes is a layer; see CONTRIBUTING.md"}
        platform:
          files: ["**/internal/platform/**/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/shturval-updater/shturval-updater/versionmap
            - github.com/shturval-updater/shturval-updater/internal/host/hosttask
            - github.com/shturval-updater/shturval-updater/internal/base
            - github.com/shturval-updater/shturval-updater/internal/oci
            - github.com/shturval-updater/shturval-updater/internal/release
            - github.com/shturval-updater/shturval-updater/internal/kube
            - github.com/shturval-updater/shturval-updater/internal/nodes
            - github.com/shturval-updater/shturval-updater/internal/platform
            - github.com/shturval-updater/shturval-updater/api/v1
            - github.com/shturval-updater/shturval-updater/bundle$
            - github.com/shturval-updater/shturval-updater/channel
          deny:
            - {pkg: github.com/shturval-updater/shturval-updater/, desc: "platform is a layer; see CONTRIBUTING.md"}
        checks:
          files: ["**/internal/checks/**/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/shturval-updater/shturval-updater/versionmap
            - github.com/shturval-updater/shturval-updater/internal/host/hosttask
            - github.com/shturval-updater/shturval-updater/internal/base
            - github.com/shturval-updater/shturval-updater/internal/oci
            - github.com/shturval-updater/shturval-updater/internal/release
            - github.com/shturval-updater/shturval-updater/internal/kube
            - github.com/shturval-updater/shturval-updater/internal/nodes
            - github.com/shturval-updater/shturval-updater/internal/platform
            - github.com/shturval-updater/shturval-updater/internal/checks
            - github.com/shturval-updater/shturval-updater/api/v1
            - github.com/shturval-updater/shturval-updater/bundle$
            - github.com/shturval-updater/shturval-updater/channel
          deny:
            - {pkg: github.com/shturval-updater/shturval-updater/, desc: "checks is a layer; see CONTRIBUTING.md"}
        host:
          files: ["**/internal/host/*.go", "**/internal/host/**/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/shturval-updater/shturval-updater/versionmap
            - github.com/shturval-updater/shturval-updater/internal/base
            - github.com/shturval-updater/shturval-updater/internal/oci
            - github.com/shturval-updater/shturval-updater/internal/release
            - github.com/shturval-updater/shturval-updater/internal/host
            - github.com/shturval-updater/shturval-updater/api/v1
            - github.com/shturval-updater/shturval-updater/bundle$
          deny:
            - {pkg: github.com/shturval-updater/shturval-updater/, desc: "host is a layer; see CONTRIBUTING.md"}
        operator:
          files: ["**/internal/operator/**/*.go", "**/controllers/**/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/shturval-updater/shturval-updater/versionmap
            - github.com/shturval-updater/shturval-updater/internal/host/hosttask
            - github.com/shturval-updater/shturval-updater/internal/base
            - github.com/shturval-updater/shturval-updater/internal/oci
            - github.com/shturval-updater/shturval-updater/internal/release
            - github.com/shturval-updater/shturval-updater/internal/kube
            - github.com/shturval-updater/shturval-updater/internal/nodes
            - github.com/shturval-updater/shturval-updater/internal/platform
            - github.com/shturval-updater/shturval-updater/internal/checks
            - github.com/shturval-updater/shturval-updater/internal/operator
            - github.com/shturval-updater/shturval-updater/api/v1
            - github.com/shturval-updater/shturval-updater/bundle$
            - github.com/shturval-updater/shturval-updater/channel
          deny:
            - {pkg: github.com/shturval-updater/shturval-updater/, desc: "the controllers and their wiring import only the layers below"}
        stm:
          files: ["**/internal/stm/**/*.go", "**/cmd/stm/*.go", "**/hack/**/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/shturval-updater/shturval-updater/versionmap
            - github.com/shturval-updater/shturval-updater/internal/host/hosttask
            - github.com/shturval-updater/shturval-updater/internal/base
            - github.com/shturval-updater/shturval-updater/internal/oci
            - github.com/shturval-updater/shturval-updater/internal/release
            - github.com/shturval-updater/shturval-updater/internal/kube
            - github.com/shturval-updater/shturval-updater/internal/nodes
            - github.com/shturval-updater/shturval-updater/internal/platform
            - github.com/shturval-updater/shturval-updater/internal/checks
            - github.com/shturval-updater/shturval-updater/internal/stm
            - github.com/shturval-updater/shturval-updater/api/v1
            - github.com/shturval-updater/shturval-updater/bundle
            - github.com/shturval-updater/shturval-updater/channel
            - github.com/shturval-updater/shturval-updater/charts
          deny:
            - {pkg: github.com/shturval-updater/shturval-updater/, desc: "stm is a layer; see CONTRIBUTING.md"}
        bundle:
          files: ["**/bundle/*.go", "**/bundle/build/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/shturval-updater/shturval-updater/versionmap
            - github.com/shturval-updater/shturval-updater/internal/host/hosttask
            - github.com/shturval-updater/shturval-updater/internal/base
            - github.com/shturval-updater/shturval-updater/internal/oci
            - github.com/shturval-updater/shturval-updater/internal/release
            - github.com/shturval-updater/shturval-updater/bundle$
          deny:
            - {pkg: github.com/shturval-updater/shturval-updater/, desc: "a bundle needs no cluster"}
        # A new folder of internal/ needs a rule of its own, and a row in CONTRIBUTING.md.
        unlisted:
          files:
            - "**/internal/**/*.go"
            - "!**/internal/base/**"
            - "!**/internal/oci/**"
            - "!**/internal/release/**"
            - "!**/internal/host/**"
            - "!**/internal/kube/**"
            - "!**/internal/nodes/**"
            - "!**/internal/platform/**"
            - "!**/internal/checks/**"
            - "!**/internal/operator/**"
            - "!**/internal/stm/**"
          deny:
            - {pkg: github.com/shturval-updater/, desc: "this folder is no layer; see CONTRIBUTING.md"}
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
