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
          ShturvalNodePool gives a group of nodes a disruption budget and drain settings of their own.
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
                      isolationTimeout is how long a replacement may take before the pod is put back and evicted as usual.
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
              maxUnavailable:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  maxUnavailable is how many nodes may be out at a time, for updates and maintenance together, with those that
                  are down. It is a number, or a percentage such as "10%", which is rounded up. Defaults to 1.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a number from 1, without quotes, or a percentage
                    from 1% to 100%
                  rule: 'type(self) == string ? self.matches(''^(100|[1-9][0-9]?)%$'')
                    : self >= 1'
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
                description: strategy is InPlace.
                enum:
                - InPlace
                type: string
            required:
            - nodeSelector
            type: object
          status:
            default:
              observedGeneration: -1
            description: ShturvalNodePoolStatus counts the pool's nodes.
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
