---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: shturvalnodeoperations.update.shturval.dev
spec:
  group: update.shturval.dev
  names:
    categories:
    - shturval
    kind: ShturvalNodeOperation
    listKind: ShturvalNodeOperationList
    plural: shturvalnodeoperations
    shortNames:
    - nodeoperation
    singular: shturvalnodeoperation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .status.step
      name: Step
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          ShturvalNodeOperation is the one piece of disruptive work on a node, and has the node's name.
          It only says which node and why: what runs on the host comes from the verified release of the running hop or, between updates, the installed one.
          Deleting it undoes its cordon, unless its task has failed, and puts its isolated pods back. If the node still needs the update, a new operation starts.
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
            description: ShturvalNodeOperationSpec says which node and why.
            properties:
              nodeName:
                description: nodeName is the name of the node.
                maxLength: 253
                type: string
              nodeUID:
                description: nodeUID tells the node from a later one of the same name.
                maxLength: 64
                minLength: 1
                type: string
              reason:
                description: reason is Update, Maintenance, Replace or Repair.
                enum:
                - Update
                - Maintenance
                - Replace
                - Repair
                type: string
            required:
            - nodeName
            - nodeUID
            - reason
            type: object
            x-kubernetes-validations:
            - message: is immutable; delete the operation instead
              rule: self == oldSelf
          status:
            default:
              observedGeneration: -1
            description: ShturvalNodeOperationStatus shows the step, what blocks it,
              and what must be undone.
            properties:
              blockers:
                description: blockers lists the first pods that the drain waits for.
                items:
                  description: DrainBlocker is a pod that is still on a node that
                    is being drained.
                  properties:
                    cause:
                      description: cause says why it is still there.
                      maxLength: 4096
                      type: string
                    name:
                      description: name is the pod's name.
                      maxLength: 253
                      type: string
                    namespace:
                      description: namespace is the pod's namespace.
                      maxLength: 63
                      type: string
                  required:
                  - cause
                  - name
                  - namespace
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: conditions holds Ready, Reconciling and Stalled. A stalled
                  operation stops the rollout.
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
              cordoned:
                description: cordoned is true while the node is cordoned by this operation.
                  An administrator's cordon does not count, and stays.
                type: boolean
              drainNotes:
                description: drainNotes lists the workloads that were not isolated,
                  and why.
                items:
                  description: DrainNote tells of a workload whose capacity a drain
                    has not kept, that it has waited for, or whose pod it has left
                    on the node.
                  properties:
                    message:
                      description: message says why.
                      maxLength: 1024
                      type: string
                    reason:
                      description: reason is NotIsolated, IsolationFailed, ReplacementFailed,
                        PodReturned, Awaited, Interrupted or Forced.
                      maxLength: 64
                      type: string
                    time:
                      description: time is when that happened.
                      format: date-time
                      type: string
                    workload:
                      description: workload is such as "StatefulSet shop/db".
                      maxLength: 1024
                      type: string
                  required:
                  - message
                  - reason
                  - time
                  - workload
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              etcdSnapshot:
                description: etcdSnapshot is the snapshot that was saved before the
                  control plane was changed.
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
              healthySince:
                description: healthySince is when the node was first seen Ready on
                  the new version. The soak is counted from then.
                format: date-time
                type: string
              late:
                description: late is true if the operation began between updates,
                  and so brings the node to the installed release.
                type: boolean
              machine:
                description: machine is the one that is replaced.
                properties:
                  controlPlane:
                    description: controlPlane is true if the node ran one.
                    type: boolean
                  name:
                    description: name is that of the Machine.
                    maxLength: 253
                    type: string
                  owner:
                    description: owner is such as "MachineDeployment workers".
                    maxLength: 320
                    type: string
                  pools:
                    description: pools names those in whose budget the node counts.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  successor:
                    description: successor is the node that a cycle has brought in
                      its place, and on which its DaemonSets must be ready.
                    maxLength: 253
                    type: string
                  uid:
                    description: uid tells the Machine from a later one of the same
                      name.
                    maxLength: 64
                    type: string
                required:
                - name
                - owner
                - uid
                type: object
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status answers.
                format: int64
                type: integer
              step:
                description: |-
                  step is Pending, Preparing, SavingSnapshot, UpgradingControlPlane, VerifyingControlPlane, Draining, Drained,
                  UpdatingKubelet, VerifyingKubelet, DeletingMachine, AwaitingReplacement, AwaitingWorkloads or Completed.
                maxLength: 32
                type: string
              stepStartTime:
                description: stepStartTime is when the step began. Its deadline is
                  counted from then.
                format: date-time
                type: string
              task:
                description: task is what it takes to judge the task on the host,
                  and to repeat it.
                properties:
                  firstControlPlane:
                    description: firstControlPlane is true if it runs "kubeadm upgrade
                      apply".
                    type: boolean
                  keepsKubelet:
                    description: keepsKubelet is true if it only changes the host.
                    type: boolean
                  lastHandledRetry:
                    description: lastHandledRetry is the value of spec.retry that
                      was last seen.
                    maxLength: 64
                    type: string
                  leftBehind:
                    description: |-
                      leftBehind is true if the node was seen short of the release after the task had failed. Only then does
                      its reaching the release show that somebody has finished the work by hand.
                    type: boolean
                  retries:
                    description: retries counts how often the update's spec.retry
                      has had it repeated.
                    type: integer
                type: object
              workloads:
                description: workloads is how the node's workloads stood before it
                  was disrupted. It keeps its slot in the node budget until they are
                  back to that.
                properties:
                  items:
                    description: items lists those that had a Ready pod on the node.
                      Each is dropped once it is back.
                    items:
                      description: NotedWorkload is how one workload stood.
                      properties:
                        broken:
                          description: broken names the first that were not Ready,
                            on any node. They are not waited for.
                          items:
                            maxLength: 253
                            type: string
                          maxItems: 8
                          type: array
                          x-kubernetes-list-type: atomic
                        firstReady:
                          description: firstReady is when such a pod was Ready again.
                            Its soak is counted from then, even if it flaps.
                          format: date-time
                          type: string
                        generation:
                          description: generation is that of a custom resource. One
                            that has changed since may want fewer pods.
                          format: int64
                          type: integer
                        group:
                          description: group is the API group of its kind.
                          maxLength: 253
                          type: string
                        kind:
                          description: kind is such as StatefulSet, or that of any
                            other owner of pods.
                          maxLength: 253
                          type: string
                        name:
                          description: name is the workload's name.
                          maxLength: 253
                          type: string
                        namespace:
                          description: namespace is that of its pods.
                          maxLength: 63
                          type: string
                        pods:
                          description: pods names the first that were Ready on this
                            node.
                          items:
                            maxLength: 253
                            type: string
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: atomic
                        ready:
                          description: ready is how many of its pods were Ready, with
                            those that other nodes' work had taken. For a DaemonSet,
                            only this node counts.
                          type: integer
                        unproven:
                          description: unproven is true for a DaemonSet whose pod
                            had been Ready for less than the soak.
                          type: boolean
                        waitingFor:
                          description: waitingFor says why it is not back, for the
                            first 20 items.
                          maxLength: 1024
                          type: string
                      required:
                      - kind
                      - name
                      - namespace
                      - pods
                      - ready
                      type: object
                    maxItems: 512
                    type: array
                    x-kubernetes-list-type: atomic
                  time:
                    description: time is when that was.
                    format: date-time
                    type: string
                required:
                - time
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: an operation has the name of its node
          rule: self.metadata.name == self.spec.nodeName
    served: true
    storage: true
    subresources:
      status: {}
