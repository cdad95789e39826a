---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: shturvalupdatechannels.update.shturval.dev
spec:
  group: update.shturval.dev
  names:
    categories:
    - shturval
    kind: ShturvalUpdateChannel
    listKind: ShturvalUpdateChannelList
    plural: shturvalupdatechannels
    shortNames:
    - updatechannel
    singular: shturvalupdatechannel
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.channel
      name: Channel
      type: string
    - jsonPath: .status.installedVersion
      name: Installed
      type: string
    - jsonPath: .status.available[0].version
      name: Newest
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.lastSyncTime
      name: Synced
      type: date
    - jsonPath: .spec.repository
      name: Repository
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          ShturvalUpdateChannel says where releases come from and who may sign them, and lists those on offer.
          Whoever can write it can run code as root on every node.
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
            description: ShturvalUpdateChannelSpec names a registry and the keys to
              trust.
            properties:
              caBundle:
                description: caBundle holds PEM certificates that are trusted for
                  the registry, besides the public roots.
                maxLength: 65536
                type: string
                x-kubernetes-validations:
                - message: holds a private key; give only the certificates
                  rule: '!self.contains(''PRIVATE KEY'')'
              channel:
                default: stable
                description: channel selects the version map. Defaults to "stable".
                maxLength: 63
                pattern: ^[a-z0-9]+([._-][a-z0-9]+)*$
                type: string
              interval:
                default: 6h
                description: |-
                  interval is the time between polls, such as "30m". Defaults to 6h. A failed poll is
                  repeated within five minutes, and a change of the spec or of any label polls at once.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of 1m or more, such as 6h
                  rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('1m')
              plainHTTP:
                description: plainHTTP talks to the registry without TLS. Signatures
                  are checked all the same.
                type: boolean
              publicKeys:
                description: |-
                  publicKeys holds the PEM public keys that may sign releases and maps. One match is enough,
                  so list the old and the new key while they rotate.
                items:
                  maxLength: 4096
                  type: string
                  x-kubernetes-validations:
                  - message: is a private key; give the .pub file
                    rule: '!self.contains(''PRIVATE KEY'')'
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              pullSecret:
                description: pullSecret names a Secret of type kubernetes.io/dockerconfigjson
                  in the channel's namespace.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              repository:
                description: |-
                  repository is the registry and prefix that releases were loaded into, such as
                  "registry.example.com/platform". The nodes pull from the same address.
                maxLength: 255
                minLength: 1
                type: string
              suspend:
                description: suspend stops polling, and no hop starts. A hop that
                  has begun goes on.
                type: boolean
            required:
            - publicKeys
            - repository
            type: object
          status:
            default:
              observedGeneration: -1
            description: ShturvalUpdateChannelStatus is the result of the latest poll.
            properties:
              available:
                description: |-
                  available lists the versions that can be installed, newest first. Every release on
                  their routes is signed by a trusted key and complete in the registry.
                items:
                  description: AvailableVersion is a version that can be installed.
                  properties:
                    firstOffered:
                      description: firstOffered is when this cluster first found that
                        it could install the version.
                      format: date-time
                      type: string
                    kubernetes:
                      description: kubernetes is the Kubernetes version that it runs
                        on.
                      maxLength: 128
                      type: string
                    route:
                      description: route lists the versions that are installed on
                        the way, ending in this one.
                      items:
                        maxLength: 128
                        type: string
                      maxItems: 1024
                      type: array
                      x-kubernetes-list-type: atomic
                    version:
                      description: version is the platform version.
                      maxLength: 128
                      type: string
                  required:
                  - route
                  - version
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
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
              installedVersion:
                description: installedVersion is the platform version that the routes
                  start from.
                maxLength: 128
                type: string
              lastHandledRefresh:
                description: lastHandledRefresh is the value of the update.shturval.dev/refresh
                  label that was last answered.
                maxLength: 63
                type: string
              lastSyncTime:
                description: lastSyncTime is when the latest poll ended, whatever
                  its result.
                format: date-time
                type: string
              mapRevision:
                description: mapRevision is the highest revision of the version map
                  that this cluster has accepted.
                format: int64
                type: integer
              nextSyncTime:
                description: nextSyncTime is when the next poll is due.
                format: date-time
                type: string
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  was polled.
                format: int64
                type: integer
              unavailable:
                description: unavailable lists the newer versions of the map that
                  cannot be installed, newest first.
                items:
                  description: UnavailableVersion is a version that cannot be installed.
                  properties:
                    message:
                      description: message gives the cause and the remedy.
                      maxLength: 4096
                      type: string
                    reason:
                      description: reason is one word for the cause, such as ReleaseMissing.
                      maxLength: 64
                      type: string
                    version:
                      description: version is the platform version.
                      maxLength: 128
                      type: string
                  required:
                  - message
                  - reason
                  - version
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a cluster has one channel, named shturval-update
          rule: self.metadata.name == 'shturval-update'
    served: true
    storage: true
    subresources:
      status: {}
