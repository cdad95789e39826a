---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: shturvalnodepools.update.shturval.dev
spec:
  group: update.shturval.dev
  names:
    categories:
    - shturval
    kind: ShturvalNodePool
    listKind: ShturvalNodePoolList
    plural: shturvalnodepools
    shortNames:
    - updatepool
    singular: shturvalnodepool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.unavailable
      name: Unavailable
      type: integer
    - jsonPath: .status.maxUnavailable
      name: Max
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          ShturvalNodePool gives a group of nodes a node budget, and says how they are updated, drained and repaired.
          The nodes that are in no pool share a budget of one.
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
            description: ShturvalNodePoolSpec says which nodes are in the pool, and
              how many may be out at a time.
            properties:
              autoRepair:
                description: autoRepair says whether and when unhealthy nodes are
                  replaced.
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
              clusterAPI:
                description: clusterAPI names the pool's MachineDeployment and machine
                  templates.
                properties:
                  machineDeployment:
                    description: |-
                      machineDeployment is the one whose machines are the pool's nodes. Defaults to the
                      MachineDeployment or KubeadmControlPlane that owns them, so only a pool that has never had a node needs it.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  templates:
                    description: templates names the infrastructure machine template
                      for each Kubernetes version.
                    items:
                      description: MachineTemplate is the template of the machines
                        for one Kubernetes version.
                      properties:
                        kubernetes:
                          description: kubernetes is such as "1.34.3".
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be a version of three numbers, such as 1.34.3
                            rule: self.matches('^v?(0|[1-9][0-9]{0,8})[.](0|[1-9][0-9]{0,8})[.](0|[1-9][0-9]{0,8})([-+][0-9A-Za-z.+-]+)?$')
                        name:
                          description: name is that of a template of the kind that
                            the pool uses now, in the Cluster's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - kubernetes
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - kubernetes
                    x-kubernetes-list-type: map
                type: object
              cycle:
                description: cycle asks for every node to be replaced.
                properties:
                  id:
                    description: id is any text, such as a date. A new one asks for
                      a new cycle, or resumes one that has failed.
                    maxLength: 64
                    minLength: 1
                    type: string
                  kubernetes:
                    description: |-
                      kubernetes is the version of the new machines, such as "1.34.3". It must suit
                      the control plane, and cannot go down. Defaults to the one in use.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a version of three numbers, such as 1.34.3
                      rule: self.matches('^v?(0|[1-9][0-9]{0,8})[.](0|[1-9][0-9]{0,8})[.](0|[1-9][0-9]{0,8})([-+][0-9A-Za-z.+-]+)?$')
                  maxSurge:
                    anyOf:
                    - type: integer
                    - type: string
                    description: maxSurge stands for the pool's in this cycle.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 0, without quotes, or a percentage
                        from 0% to 100%
                      rule: 'type(self) == string ? self.matches(''^(100|[1-9]?[0-9])%$'')
                        : self >= 0'
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: maxUnavailable stands for the pool's in this cycle.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 0, without quotes, or a percentage
                        from 0% to 100%
                      rule: 'type(self) == string ? self.matches(''^(100|[1-9]?[0-9])%$'')
                        : self >= 0'
                  template:
                    description: |-
                      template is the infrastructure machine template of the new machines. Defaults to the
                      one in use or, for another Kubernetes version, to the one in clusterAPI.templates.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - id
                type: object
              drain:
                description: drain says how the nodes are drained. What it leaves
                  out is as in the ShturvalUpdate.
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
                    description: timeout is how long a drain may take before onTimeout
                      applies.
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
              maxSurge:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  maxSurge is how many machines a cycle may add before it removes old ones. It is a number,
                  or a percentage such as "10%", which is rounded up. Defaults to 1.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a number from 0, without quotes, or a percentage
                    from 0% to 100%
                  rule: 'type(self) == string ? self.matches(''^(100|[1-9]?[0-9])%$'')
                    : self >= 0'
              maxUnavailable:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  maxUnavailable is how many nodes may be out at a time, whatever the cause. It is a number, or a percentage such as "10%",
                  which is rounded up. Defaults to 0 for a cycle. An update in place, maintenance and repair have at least 1.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a number from 0, without quotes, or a percentage
                    from 0% to 100%
                  rule: 'type(self) == string ? self.matches(''^(100|[1-9]?[0-9])%$'')
                    : self >= 0'
              nodeSelector:
                description: |-
                  nodeSelector selects the nodes by their labels. An empty one selects all.
                  A node that is in several pools counts in each, and takes the drain settings of the first by name.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              strategy:
                default: InPlace
                description: strategy is InPlace or RollingUpdate, and says how an
                  update treats the nodes.
                enum:
                - InPlace
                - RollingUpdate
                type: string
            required:
            - nodeSelector
            type: object
            x-kubernetes-validations:
            - fieldPath: .maxUnavailable
              message: with the strategy InPlace, must be a number from 1 or a percentage
                from 1%
              rule: self.strategy != 'InPlace' || !has(self.maxUnavailable) || !(string(self.maxUnavailable)
                in ['0', '0%'])
            - fieldPath: .maxSurge
              message: maxSurge and maxUnavailable cannot both be 0; maxUnavailable
                is 0 if left out
              rule: '!has(self.maxSurge) || !(string(self.maxSurge) in [''0'', ''0%''])
                || has(self.maxUnavailable) && !(string(self.maxUnavailable) in [''0'',
                ''0%''])'
          status:
            default:
              observedGeneration: -1
            description: ShturvalNodePoolStatus counts the pool's nodes, and shows
              its cycle and its repairs.
            properties:
              conditions:
                description: conditions holds Ready, Reconciling and Stalled.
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
              cycle:
                description: cycle shows the running or the latest cycle.
                properties:
                  awaited:
                    description: awaited is when a new machine last became healthy,
                      while more are awaited. The deadline for those counts from then.
                    properties:
                      nodes:
                        description: nodes is the count.
                        type: integer
                      time:
                        description: time is the moment.
                        format: date-time
                        type: string
                    required:
                    - nodes
                    - time
                    type: object
                  done:
                    description: done is the number of nodes that are replaced.
                    type: integer
                  endTime:
                    description: endTime is when the cycle ended.
                    format: date-time
                    type: string
                  estimatedEndTime:
                    description: estimatedEndTime is when the cycle will end at its
                      present pace.
                    format: date-time
                    type: string
                  id:
                    description: id is that of the latest spec.cycle that was taken
                      up.
                    maxLength: 64
                    type: string
                  inFlight:
                    description: inFlight is the number of nodes that are being drained
                      or deleted, or whose replacement is awaited.
                    type: integer
                  kubernetes:
                    description: kubernetes is the version of the new machines.
                    maxLength: 128
                    type: string
                  maxSurge:
                    description: maxSurge is how many machines there may be above
                      size, with those that are being deleted.
                    type: integer
                  maxUnavailable:
                    description: maxUnavailable is how far the available nodes may
                      fall below size.
                    type: integer
                  message:
                    description: message says why the cycle has stopped, or how it
                      ended.
                    maxLength: 4096
                    type: string
                  owner:
                    description: owner is such as "MachineDeployment workers". It
                      is empty if the cycle was refused, and has changed nothing.
                    maxLength: 320
                    type: string
                  pace:
                    description: 'pace is where the estimate counts from: the start,
                      or the end of the latest pause.'
                    properties:
                      nodes:
                        description: nodes is the count.
                        type: integer
                      time:
                        description: time is the moment.
                        format: date-time
                        type: string
                    required:
                    - nodes
                    - time
                    type: object
                  poolGeneration:
                    description: poolGeneration is the generation of the spec that
                      the cycle began with.
                    format: int64
                    type: integer
                  reason:
                    description: reason is the cause of a failure, such as MachinesNotComing,
                      or Cancelled.
                    maxLength: 64
                    type: string
                  remaining:
                    description: remaining is the number of old nodes that are untouched.
                    type: integer
                  resumed:
                    description: resumed is true if the cycle goes on where an earlier
                      one has stopped.
                    type: boolean
                  setback:
                    description: setback is set while a node's operation has stalled.
                      The cycle goes on by itself once the cause is fixed.
                    properties:
                      message:
                        description: message is that operation's.
                        maxLength: 4096
                        type: string
                      reason:
                        description: reason is that of the operation which has stalled,
                          such as WorkloadsNotBack.
                        maxLength: 64
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  size:
                    description: size is the number of machines that the pool had,
                      and has again at the end.
                    type: integer
                  startTime:
                    description: startTime is when the cycle was taken up. It fails
                      30 days later.
                    format: date-time
                    type: string
                  state:
                    description: state is Running, Paused, Stopping, Completed, Failed
                      or Cancelled.
                    maxLength: 32
                    type: string
                  template:
                    description: template is that of the new machines.
                    maxLength: 253
                    type: string
                  update:
                    description: update is the platform version whose update has asked
                      for the cycle. It is empty for spec.cycle.
                    maxLength: 128
                    type: string
                  waitingFor:
                    description: waitingFor says what has to happen next.
                    maxLength: 1024
                    type: string
                  warnings:
                    description: warnings names the labels and taints that were set
                      by hand, and that new nodes will lack, and a CoreDNS that keeps
                      its image.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - startTime
                - state
                type: object
              maxUnavailable:
                description: maxUnavailable is the budget, as a number.
                type: integer
              nodes:
                description: nodes is the number of nodes in the pool.
                type: integer
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status answers.
                format: int64
                type: integer
              owners:
                description: owners names what owns the machines of the pool's nodes,
                  such as "MachineDeployment workers". One stays listed while it has
                  no node.
                items:
                  maxLength: 320
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              repairs:
                description: repairs shows the pool's repairs.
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
              unavailable:
                description: unavailable is the number of those that are down or being
                  worked on.
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
