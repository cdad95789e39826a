---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: shturvalupdates.update.shturval.dev
spec:
  group: update.shturval.dev
  names:
    categories:
    - shturval
    kind: ShturvalUpdate
    listKind: ShturvalUpdateList
    plural: shturvalupdates
    singular: shturvalupdate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.currentVersion
      name: Current
      type: string
    - jsonPath: .status.target.version
      name: Target
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: ShturvalUpdate asks for a platform version and shows the way
          there.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: ShturvalUpdateSpec holds the wanted version and the settings
              of an update.
            properties:
              autoRepair:
                description: autoRepair turns all automatic repair on or off, and
                  holds the times for every pool.
                properties:
                  diskPressure:
                    description: diskPressure is how long a node may have DiskPressure.
                      Defaults to 30m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of 1s or more, such as 10m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  enabled:
                    description: |-
                      enabled has unhealthy nodes replaced. In the ShturvalUpdate, false turns that off for every pool,
                      and the periodic health checks too unless healthChecks.enabled is set. A repair that is asked for by hand always works. Defaults to true.
                    type: boolean
                  forceDrainAfter:
                    description: |-
                      forceDrainAfter is how long the drain of a repair may take before its pods are deleted, past their budgets.
                      Without it that is 1h, and pods that are Ready on a Ready node keep their budgets.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of 1s or more, such as 10m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  machineNotStarted:
                    description: machineNotStarted is how long a new machine may take
                      to become available. Defaults to 30m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of 1s or more, such as 10m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  machineUnavailable:
                    description: machineUnavailable is how long a machine that was
                      provisioned may be unavailable. Defaults to 10m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of 1s or more, such as 10m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  nodeMissing:
                    description: nodeMissing is how long an available machine may
                      have no node. Defaults to 10m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of 1s or more, such as 10m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  notReady:
                    description: notReady is how long a node may be not Ready. Defaults
                      to 10m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of 1s or more, such as 10m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                type: object
              cancelVersion:
                description: |-
                  cancelVersion ends the update whose target is this version, such as "2.15.0". Nothing is undone, and no
                  schedule starts it again.
                maxLength: 128
                pattern: ^(v?[0-9]+[.][0-9]+[.][0-9]+(-[0-9A-Za-z.-]+)?)?$
                type: string
              clusterAPI:
                description: clusterAPI says where the Machines of this cluster are.
                properties:
                  kubeconfigSecret:
                    description: |-
                      kubeconfigSecret names a Secret in the updater's namespace whose key "value" holds a kubeconfig
                      of the management cluster. Without it, the Machines are looked for in this cluster.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                type: object
              drain:
                default: {}
                description: drain says how nodes are drained.
                properties:
                  gracePeriod:
                    description: gracePeriod is how long an evicted pod gets to shut
                      down, such as "2m". Defaults to each pod's own.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of 1s or more, such as 2m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  isolation:
                    description: isolation starts the replacement of a Deployment's
                      pod, and waits for it, before the pod is evicted. Defaults to
                      true.
                    type: boolean
                  isolationTimeout:
                    description: |-
                      isolationTimeout is how long a replacement may take. If it has no node by then, the pod is put back and evicted as usual.
                      If it has one and is not available, the drain keeps the pod and stops.
                      Defaults to the Deployment's progressDeadlineSeconds, which is usually 10m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of 1s or more, such as 10m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  localData:
                    description: localData is Evict or Block, for a pod with an emptyDir
                      volume, whose data is lost with it. Defaults to Evict.
                    enum:
                    - Evict
                    - Block
                    type: string
                  onTimeout:
                    description: |-
                      onTimeout is Stop, to name what blocks the drain and keep trying, or Force, to delete
                      the pods that are left, past their budgets and these settings. Defaults to Stop.
                    enum:
                    - Stop
                    - Force
                    type: string
                  timeout:
                    default: 30m
                    description: timeout is how long a drain may take before onTimeout
                      applies, and how long it lets a Job finish. Defaults to 30m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of 1s or more, such as 30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  unmanagedPods:
                    description: unmanagedPods is Evict or Block, for a pod without
                      a controller, which nothing would replace. Defaults to Block.
                    enum:
                    - Evict
                    - Block
                    type: string
                type: object
              healthChecks:
                description: healthChecks turns the periodic health checks on or off.
                properties:
                  enabled:
                    description: enabled runs the checks. Without it, they follow
                      autoRepair.enabled, which defaults to true.
                    type: boolean
                type: object
              helmTimeout:
                default: 10m
                description: |-
                  helmTimeout is how long one Helm release, the updater's own included, may take
                  to become ready. Defaults to 10m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of 1s or more, such as 10m
                  rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('1s')
              ignoreWindowFor:
                description: ignoreWindowFor lets the scheduled update to this version,
                  such as "2.15.0", go on outside its windows.
                maxLength: 128
                pattern: ^(v?[0-9]+[.][0-9]+[.][0-9]+(-[0-9A-Za-z.-]+)?)?$
                type: string
              kubeadm:
                description: kubeadm holds settings for every run of "kubeadm upgrade".
                properties:
                  ignorePreflightErrors:
                    description: ignorePreflightErrors names the kubeadm checks whose
                      errors are only warnings, such as "SystemVerification".
                    items:
                      maxLength: 128
                      pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: set
                  mirroredAs:
                    description: |-
                      mirroredAs is kubeadm's imageRepository, such as "registry.k8s.io", where that is not the channel's
                      repository and the nodes get the same images under it all the same.
                    maxLength: 255
                    type: string
                  patchesDir:
                    description: |-
                      patchesDir is a folder on every node with kubeadm patches, such as "/etc/kubernetes/patches".
                      kubeadm writes the static pod manifests anew, and loses patches that it is not given again.
                    maxLength: 255
                    pattern: ^/[^\n]*$
                    type: string
                type: object
              nodes:
                default: {}
                description: nodes says how long the updater waits for a node.
                properties:
                  soak:
                    default: 1m
                    description: |-
                      soak is how long a node must stay Ready on the new version before the next one starts,
                      and how long after a service's upgrade the other workloads must still be as they were.
                      Defaults to 1m, as Kubernetes takes 50s to notice a kubelet that has died.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 1m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('0s')
                  timeout:
                    default: 30m
                    description: |-
                      timeout is how long each step on a node, other than the drain, may take before
                      the update fails, and how long a cycle waits for a new node. Defaults to 30m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of 1s or more, such as 30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                type: object
              paused:
                description: 'paused holds any update: no stage or node starts, a
                  drain is called off, and a host that is being changed finishes.'
                type: boolean
              retry:
                description: |-
                  retry asks for one more try of what has failed, each time that it gets a new value, such as the present time.
                  It repeats a failed task on a node, and the upgrade of a service, also one that a person has rolled back.
                  It does nothing for a later failure, and removing it asks for nothing.
                maxLength: 64
                type: string
              services:
                description: |-
                  services excludes services of a release, or gives the names they have in this cluster.
                  It applies to the node configuration module and to removals too.
                items:
                  description: ServiceOverride adapts one service of a release to
                    this cluster.
                  properties:
                    chart:
                      description: |-
                        chart is the name of the chart that the Helm release has in this cluster, where the platform release
                        expects another. It allows the upgrade from that chart, or its removal.
                      maxLength: 250
                      type: string
                    exclude:
                      description: 'exclude leaves the service alone: it is not installed,
                        upgraded or removed.'
                      type: boolean
                    name:
                      description: name is the service's name in the release.
                      maxLength: 53
                      minLength: 1
                      type: string
                    namespace:
                      description: namespace is the namespace of the Helm release
                        in this cluster. Defaults to the one in the release.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    releaseName:
                      description: releaseName is the name of the Helm release in
                        this cluster. Defaults to name.
                      maxLength: 53
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              version:
                description: |-
                  version is the platform version to install, such as "2.15.0". Versions in between are
                  installed on the way. It cannot be changed to a version below status.floor. One that a
                  schedule has since passed does nothing. An update that is asked for here ignores windows.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: must be a version of three numbers, such as 2.15.0
                  rule: self.matches('^v?(0|[1-9][0-9]{0,17})[.](0|[1-9][0-9]{0,17})[.](0|[1-9][0-9]{0,17})(-[0-9A-Za-z.-]+)?$')
              waive:
                description: waive lifts health checks, each for one target.
                items:
                  description: Waiver lifts one health check for one target.
                  properties:
                    check:
                      description: check is the name of a health check, such as "Drains".
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: this check cannot be waived; fix what it reports
                        rule: '!(self in [''Artifacts'', ''Platforms'', ''UpdaterVersion'',
                          ''VersionSkew'', ''ControlPlaneReady'', ''NodePods'', ''Machines''])'
                    version:
                      description: version is the target of the update, such as "2.15.0".
                        The waiver holds for each hop on the way there.
                      maxLength: 128
                      pattern: ^v?[0-9]+[.][0-9]+[.][0-9]+(-[0-9A-Za-z.-]+)?$
                      type: string
                  required:
                  - check
                  - version
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
            type: object
          status:
            default:
              observedGeneration: -1
            description: ShturvalUpdateStatus shows the installed version and the
              progress of an update.
            properties:
              cancelled:
                description: cancelled lists the versions above currentVersion whose
                  update was cancelled or abandoned. No schedule starts them.
                items:
                  maxLength: 128
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: conditions holds Ready, Reconciling and Stalled, and
                  TemplatesOutdated while that is true.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currentVersion:
                description: currentVersion is the last platform version that was
                  installed in full.
                maxLength: 128
                type: string
              etcdSnapshots:
                description: etcdSnapshots lists the snapshots that are kept on the
                  control planes, newest first.
                items:
                  description: EtcdSnapshot is a verified snapshot of etcd, saved
                    before the control plane of its node was changed.
                  properties:
                    node:
                      description: node is the node whose disk holds it.
                      maxLength: 253
                      type: string
                    path:
                      description: path is the file on that node.
                      maxLength: 512
                      type: string
                    revision:
                      description: revision is the latest etcd revision in it.
                      format: int64
                      type: integer
                    sha256:
                      description: sha256 is the file's checksum, as sha256sum prints
                        it.
                      maxLength: 64
                      type: string
                    size:
                      description: size is that of the file, in bytes.
                      format: int64
                      type: integer
                    time:
                      description: time is when it was saved.
                      format: date-time
                      type: string
                  required:
                  - node
                  - path
                  - revision
                  - sha256
                  - size
                  - time
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              floor:
                description: |-
                  floor is the highest version whose installation has begun. No target may lie below it.
                  While it is above currentVersion, the hop to it is unfinished.
                maxLength: 128
                type: string
              health:
                description: health sums up the latest periodic health checks. "stm
                  diagnose" shows their problems.
                properties:
                  failed:
                    description: failed names the checks that have found a problem.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  time:
                    description: time is when they ran.
                    format: date-time
                    type: string
                  unknown:
                    description: unknown names those that could not look everywhere.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - time
                type: object
              history:
                description: history lists the latest hops, newest first.
                items:
                  description: HistoryEntry records one hop.
                  properties:
                    digest:
                      description: digest pins the signed release. Nothing else is
                        installed under this version.
                      maxLength: 160
                      type: string
                    endTime:
                      description: endTime is when the hop ended.
                      format: date-time
                      type: string
                    from:
                      description: from is the version that was installed before.
                      maxLength: 128
                      type: string
                    kubernetes:
                      description: kubernetes is the Kubernetes version that it runs
                        on.
                      maxLength: 128
                      type: string
                    result:
                      description: result is Unfinished, Completed or Superseded.
                      maxLength: 32
                      type: string
                    startTime:
                      description: startTime is when the hop began.
                      format: date-time
                      type: string
                    version:
                      description: version is the platform version.
                      maxLength: 128
                      type: string
                  required:
                  - digest
                  - from
                  - result
                  - startTime
                  - version
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
              lateNodes:
                description: lateNodes shows the nodes that are behind currentVersion
                  between updates, such as one that has joined on an older kubelet.
                properties:
                  count:
                    description: count is their number.
                    type: integer
                  failed:
                    description: failed is true while the work on one of them needs
                      a person. No other is begun meanwhile.
                    type: boolean
                  message:
                    description: message says what is being done, or when it will
                      be.
                    maxLength: 4096
                    type: string
                  names:
                    description: names lists the first of them.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - count
                - message
                - names
                type: object
              nodes:
                description: nodes counts the nodes in the Kubernetes stage of that
                  hop.
                properties:
                  total:
                    description: total is the number of nodes in the cluster.
                    type: integer
                  updated:
                    description: updated is the number of nodes that are on the hop's
                      Kubernetes version, or past it.
                    type: integer
                required:
                - total
                - updated
                type: object
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status answers.
                format: int64
                type: integer
              phase:
                description: phase is Idle, Blocked, Updating, UpdatePaused, Cancelled
                  or Failed.
                maxLength: 32
                type: string
              preflight:
                description: preflight shows the checks that ran before the latest
                  hop, or that keep it from starting.
                properties:
                  checks:
                    description: checks lists every check.
                    items:
                      description: Check is the result of one check.
                      properties:
                        name:
                          description: name is what spec.waive calls the check.
                          maxLength: 64
                          type: string
                        notes:
                          description: notes lists what is worth knowing and blocks
                            nothing, such as data that a drain loses. A status holds
                            the first ten.
                          items:
                            description: Problem is one finding of a check.
                            properties:
                              message:
                                description: message says what is wrong.
                                maxLength: 4096
                                type: string
                              object:
                                description: object is what has the problem, such
                                  as "Pod shop/cart-0".
                                maxLength: 4096
                                type: string
                              reason:
                                description: reason names the problem in one word,
                                  such as BudgetExhausted.
                                maxLength: 64
                                type: string
                              remedy:
                                description: remedy says what to do.
                                maxLength: 4096
                                type: string
                            required:
                            - message
                            - object
                            - reason
                            type: object
                          maxItems: 10
                          type: array
                          x-kubernetes-list-type: atomic
                        omitted:
                          description: omitted is the number of problems and notes
                            that are not listed.
                          type: integer
                        problems:
                          description: |-
                            problems lists what was found, and then, with the reason CheckUnknown, what could not be looked at.
                            A status holds the first ten. "stm update plan" shows all.
                          items:
                            description: Problem is one finding of a check.
                            properties:
                              message:
                                description: message says what is wrong.
                                maxLength: 4096
                                type: string
                              object:
                                description: object is what has the problem, such
                                  as "Pod shop/cart-0".
                                maxLength: 4096
                                type: string
                              reason:
                                description: reason names the problem in one word,
                                  such as BudgetExhausted.
                                maxLength: 64
                                type: string
                              remedy:
                                description: remedy says what to do.
                                maxLength: 4096
                                type: string
                            required:
                            - message
                            - object
                            - reason
                            type: object
                          maxItems: 10
                          type: array
                          x-kubernetes-list-type: atomic
                        result:
                          description: result is Passed, Failed, Waived, Unknown or
                            Skipped.
                          maxLength: 32
                          type: string
                        waivable:
                          description: waivable is true for a health check.
                          type: boolean
                      required:
                      - name
                      - result
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  time:
                    description: time is when the checks first gave this result.
                    format: date-time
                    type: string
                  version:
                    description: version is the target that was checked.
                    maxLength: 128
                    type: string
                required:
                - checks
                - time
                - version
                type: object
              repairs:
                description: repairs shows the repairs of all nodes, in a pool or
                  not.
                properties:
                  held:
                    description: held lists the first nodes that are due for a repair,
                      and do not get it now.
                    items:
                      description: HeldRepair is a node or machine that is due for
                        a repair, and does not get it now.
                      properties:
                        message:
                          description: message says what is wrong with it, and why
                            it is not repaired.
                          maxLength: 1024
                          type: string
                        name:
                          description: name is that of the node or, without one, of
                            the Machine.
                          maxLength: 253
                          type: string
                        reason:
                          description: reason is such as TooManyUnhealthy.
                          maxLength: 64
                          type: string
                        requested:
                          description: requested is true if a person has asked for
                            the repair.
                          type: boolean
                      required:
                      - message
                      - name
                      - reason
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                  recent:
                    description: recent lists the latest repairs, newest first.
                    items:
                      description: Repair is the replacement of one machine.
                      properties:
                        cause:
                          description: cause is NotReady, DiskPressure, MachineUnavailable,
                            MachineNotStarted, NodeMissing or Requested.
                          maxLength: 64
                          type: string
                        machine:
                          description: machine is the name of the Machine.
                          maxLength: 253
                          type: string
                        message:
                          description: message says what the repair waits for, or
                            how it ended.
                          maxLength: 1024
                          type: string
                        node:
                          description: node is the name of its node, if it had one.
                          maxLength: 253
                          type: string
                        startTime:
                          description: startTime is when the repair began.
                          format: date-time
                          type: string
                        state:
                          description: state is Running, Completed, Failed or CalledOff.
                          maxLength: 32
                          type: string
                      required:
                      - cause
                      - machine
                      - startTime
                      - state
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              route:
                description: route lists the hops of the running or the latest update.
                items:
                  description: Hop is one release on a route.
                  properties:
                    digest:
                      description: digest pins the signed release. Nothing else is
                        installed under this version.
                      maxLength: 160
                      type: string
                    kubernetes:
                      description: kubernetes is the Kubernetes version that it runs
                        on.
                      maxLength: 128
                      type: string
                    version:
                      description: version is the platform version.
                      maxLength: 128
                      type: string
                  required:
                  - digest
                  - version
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-type: atomic
              stages:
                description: stages shows the running or the latest hop, which is
                  the one to floor.
                items:
                  description: Stage is one of the five stages of a hop.
                  properties:
                    completionTime:
                      description: completionTime is when the stage was completed
                        or skipped.
                      format: date-time
                      type: string
                    message:
                      description: message says what the stage does, did or waits
                        for.
                      maxLength: 4096
                      type: string
                    name:
                      description: name is Updater, RemoveServices, NodeConfig, Kubernetes
                        or Services.
                      maxLength: 32
                      type: string
                    startTime:
                      description: startTime is when the stage began.
                      format: date-time
                      type: string
                    state:
                      description: state is NotStarted, Running, Completed, Skipped
                        or Failed.
                      maxLength: 32
                      type: string
                  required:
                  - name
                  - state
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              target:
                description: target is the version that was asked for and is not reached
                  yet.
                properties:
                  schedule:
                    description: schedule names the ShturvalUpdateSchedule that chose
                      the version. It is empty for an update by hand.
                    maxLength: 253
                    type: string
                  startTime:
                    description: startTime is when the first hop of a scheduled update
                      began.
                    format: date-time
                    type: string
                  version:
                    description: version is the platform version.
                    maxLength: 128
                    type: string
                required:
                - version
                type: object
            type: object
        type: object
        x-kubernetes-validations:
        - message: a cluster has one ShturvalUpdate, named shturval-update
          rule: self.metadata.name == 'shturval-update'
        - fieldPath: .spec.version
          messageExpression: '''downgrade refused: '' + self.spec.version + '' is
            below '' + oldSelf.status.floor + '', which this cluster has installed
            or begun to install; choose '' + oldSelf.status.floor + '' or later'''
          rule: '!has(self.spec.version) || !has(oldSelf.status) || !has(oldSelf.status.floor)
            || (has(oldSelf.spec.version) && oldSelf.spec.version == self.spec.version)
            || !self.spec.version.matches(''^v?[0-9]{1,18}[.][0-9]{1,18}[.][0-9]{1,18}(-|$)'')
            || [self.spec.version.findAll(''[0-9]+'', 3)].all(v, [oldSelf.status.floor.findAll(''[0-9]+'',
            3)].all(f, int(v[0]) != int(f[0]) ? int(v[0]) > int(f[0]) : int(v[1])
            != int(f[1]) ? int(v[1]) > int(f[1]) : int(v[2]) != int(f[2]) ? int(v[2])
            > int(f[2]) : !self.spec.version.contains(''-'') || oldSelf.status.floor.contains(''-'')))'
    served: true
    storage: true
    subresources:
      status: {}
