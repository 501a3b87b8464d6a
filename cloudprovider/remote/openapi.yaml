openapi: 3.0.3
info:
  title: Plimsoll provider
  version: v1
  description: |
    The three calls that Plimsoll's http provider makes. Bodies are the JSON form of the plimsoll.v1 messages.
    A field that has its zero value may be left out. A field that is not described here makes a listing fail.
    Paths and errors follow the Connect protocol, so a server generated for Connect works as it is.
  license:
    name: Apache-2.0
security:
  - bearer: []
  - {}
paths:
  /plimsoll.v1.AutoscalerService/ListNodeGroups:
    post:
      operationId: ListNodeGroups
      summary: Read every group
      description: List a group that cannot be read whole with its error. Never leave it out or show it with fewer instances.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ListNodeGroupsRequest"}
      responses:
        "200":
          description: The groups.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ListNodeGroupsResponse"}
        default: {$ref: "#/components/responses/Error"}
  /plimsoll.v1.AutoscalerService/ScaleNodeGroup:
    post:
      operationId: ScaleNodeGroup
      summary: Set a group's target
      description: |
        The target is absolute, so a repeat changes nothing. Answer once the cloud has accepted it.
        Refuse a size outside the bounds (out_of_range), a size below the number of instances (failed_precondition)
        and an expectedRevision that is not the group's (aborted).

        A group with a catalogue grows only by launches. Succeed and change nothing if the requestId has been carried out, or the
        target is targetSize already. Otherwise the target must be targetSize less the counts (aborted). If only some
        machines can be had, keep them, count them in the target and answer with the reason PARTIAL.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ScaleNodeGroupRequest"}
      responses:
        "200":
          description: Accepted. Plimsoll reads the group next, so an empty object will do.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ScaleNodeGroupResponse"}
        default: {$ref: "#/components/responses/Error"}
  /plimsoll.v1.AutoscalerService/DeleteNode:
    post:
      operationId: DeleteNode
      summary: Remove one instance and lower the target by one
      description: |
        An instance that is gone or being deleted is a success that changes nothing.
        Refuse another group's instance, and a running one while the group is at its minimum (failed_precondition).
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/DeleteNodeRequest"}
      responses:
        "200":
          description: Accepted. Plimsoll reads the group next, so an empty object will do.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/DeleteNodeResponse"}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  responses:
    Error:
      description: Any status from 400 up. The body's reason decides what Plimsoll does, or else its code, or else the status.
      content:
        application/json:
          schema:
            type: object
            required: [code]
            properties:
              code:
                description: A gRPC code in lower case. The last three leave a write's outcome unknown; the others promise that nothing changed.
                type: string
                enum: [not_found, aborted, invalid_argument, out_of_range, failed_precondition, resource_exhausted,
                  unauthenticated, permission_denied, unimplemented, unavailable, deadline_exceeded, internal]
              reason:
                description: Tells apart failures that share a code. Without it, resource_exhausted means QUOTA.
                type: string
                enum: [OUT_OF_CAPACITY, QUOTA, THROTTLED, MISCONFIGURED, PARTIAL]
              message: {type: string, description: Shown to the operator.}
  schemas:
    ListNodeGroupsRequest:
      type: object
      properties:
        knownCatalogues:
          description: The catalogueVersion that the caller has, by group ID. A group that still has that version may be listed without its offerings.
          type: object
          additionalProperties: {type: string}
    ListNodeGroupsResponse:
      type: object
      properties:
        groups: {type: array, items: {$ref: "#/components/schemas/NodeGroup"}}
    ScaleNodeGroupRequest:
      type: object
      required: [groupId, targetSize]
      properties:
        groupId: {type: string}
        targetSize: {type: integer, format: int32}
        expectedRevision: {type: string, description: Sent only if the listing gave a revision.}
        execution: {$ref: "#/components/schemas/Execution"}
        sessionToken: {type: string, description: Never sent to a provider.}
        launches: {type: array, items: {$ref: "#/components/schemas/Launch"}, description: Sent only when a group with a catalogue grows.}
        requestId: {type: string, description: "Sent with launches: at most 36 lower-case letters, digits and hyphens, the same for each repeat."}
    ScaleNodeGroupResponse:
      type: object
      properties:
        previousSize: {type: integer, format: int32}
        targetSize: {type: integer, format: int32}
        revision: {type: string}
    DeleteNodeRequest:
      type: object
      required: [groupId, instanceId]
      properties:
        groupId: {type: string}
        instanceId: {type: string, description: The instance's id in the listing.}
        drainCheck: {$ref: "#/components/schemas/DrainCheck"}
        execution: {$ref: "#/components/schemas/Execution"}
        sessionToken: {type: string, description: Never sent to a provider.}
    DeleteNodeResponse:
      type: object
      properties:
        result: {$ref: "#/components/schemas/DeleteResult"}
        targetSize: {type: integer, format: int32}
        revision: {type: string}
    NodeGroup:
      type: object
      properties:
        id: {type: string}
        minSize: {type: integer, format: int32}
        maxSize: {type: integer, format: int32}
        targetSize: {type: integer, format: int32, description: The number of instances wanted. Those being deleted do not count.}
        revision: {type: string, description: Optional. Any text that changes with the target makes resizes conditional.}
        hourlyPrice: {type: number, format: double, description: "The price of one node. Absent means unknown, and zero means free."}
        template: {$ref: "#/components/schemas/NodeTemplate"}
        instances: {type: array, items: {$ref: "#/components/schemas/Instance"}}
        error: {$ref: "#/components/schemas/Failure"}
        hold: {$ref: "#/components/schemas/Hold"}
        lastGrowthFailure: {$ref: "#/components/schemas/Failure"}
        offerings: {type: array, items: {$ref: "#/components/schemas/Offering"}, description: "The catalogue, if Plimsoll is to choose what each new node is."}
        catalogueVersion: {type: string, description: "Optional. Any text that changes whenever the offerings do, such as their hash."}
        shortages: {type: array, items: {$ref: "#/components/schemas/Shortage"}}
        readTime: {type: string, format: date-time, description: "When the cloud was asked, if the answer comes from a cache."}
        pendingLaunches: {type: array, items: {$ref: "#/components/schemas/Launch"}, description: Not read from a provider.}
    Offering:
      description: One kind of node that can be bought. Its template is laid over the group's.
      type: object
      properties:
        id: {type: string, description: "Stable, and unique in its group."}
        hourlyPrice: {type: number, format: double}
        template: {$ref: "#/components/schemas/NodeTemplate"}
        reserved: {type: integer, format: int32, description: "Set for capacity that is paid for already: the most instances of it that the group can have."}
    Shortage:
      description: What cannot be had for now. That is the offerings with the IDs and those with all of the labels, or with neither the whole group.
      type: object
      properties:
        failure: {$ref: "#/components/schemas/Failure"}
        offeringIds: {type: array, items: {type: string}}
        labels: {type: object, additionalProperties: {type: string}}
        retryTime: {type: string, format: date-time}
    Launch:
      description: A number of machines of one kind.
      type: object
      properties:
        count: {type: integer, format: int32}
        offeringIds: {type: array, items: {type: string}, description: "Offerings that would all do, the best first."}
    NodeTemplate:
      description: The Node that a new instance will register. Without it, a group grows only once one of its nodes has been seen.
      type: object
      properties:
        labels: {type: object, additionalProperties: {type: string}}
        taints: {type: array, items: {$ref: "#/components/schemas/Taint"}}
        allocatable: {type: object, additionalProperties: {type: string}, example: {cpu: 3900m, memory: 15Gi, pods: "110"}}
        devices: {type: array, items: {$ref: "#/components/schemas/DeviceSet"}}
        attachLimits: {type: object, additionalProperties: {type: integer, format: int32}, description: "The most volumes that a node can attach, by CSI driver."}
        declaredFeatures: {type: array, items: {type: string}}
        zones: {type: array, items: {type: string}, description: "The zones among which the cloud places new nodes, if the group spans several."}
    Taint:
      type: object
      properties:
        key: {type: string}
        value: {type: string}
        effect: {type: string, description: "NoSchedule, PreferNoSchedule or NoExecute."}
    DeviceSet:
      description: A number of identical DRA devices.
      type: object
      properties:
        driver: {type: string}
        count: {type: integer, format: int32}
        attributes: {type: object, additionalProperties: {type: string}}
        capacity: {type: object, additionalProperties: {type: string}}
    Instance:
      type: object
      properties:
        id: {type: string, description: "Stable, and never used again for another machine."}
        providerId: {type: string, description: "The Node's spec.providerID, where that differs from the id."}
        state: {$ref: "#/components/schemas/InstanceState"}
        failure: {$ref: "#/components/schemas/Failure"}
        createTime: {type: string, format: date-time}
        notice: {$ref: "#/components/schemas/Notice"}
        drift: {type: string, description: "How the instance differs from one that its group would launch now. Empty if it does not."}
        offeringId: {type: string, description: "The offering that the instance became, in a group with a catalogue."}
    Notice:
      description: A cloud's warning that an instance is about to be lost. With no deadline, that may be at any moment.
      type: object
      properties:
        message: {type: string}
        deadlineTime: {type: string, format: date-time}
    Failure:
      description: Why a group cannot be read, or why an instance will not become a working node.
      type: object
      properties:
        kind: {$ref: "#/components/schemas/FailureKind"}
        message: {type: string}
        time: {type: string, format: date-time}
    Hold:
      description: A request to leave a group alone for now, or only to remove nothing from it.
      type: object
      properties:
        scope: {$ref: "#/components/schemas/HoldScope"}
        message: {type: string}
    InstanceState:
      type: string
      enum: [INSTANCE_STATE_UNSPECIFIED, INSTANCE_STATE_CREATING, INSTANCE_STATE_RUNNING, INSTANCE_STATE_DELETING]
    FailureKind:
      type: string
      enum: [FAILURE_KIND_UNSPECIFIED, FAILURE_KIND_OUT_OF_CAPACITY, FAILURE_KIND_QUOTA, FAILURE_KIND_THROTTLED, FAILURE_KIND_CONFLICT,
        FAILURE_KIND_NOT_FOUND, FAILURE_KIND_MISCONFIGURED, FAILURE_KIND_OUTCOME_UNKNOWN, FAILURE_KIND_REFUSED]
    HoldScope:
      type: string
      enum: [HOLD_SCOPE_UNSPECIFIED, HOLD_SCOPE_REMOVALS, HOLD_SCOPE_ALL]
    Execution:
      description: Never sent to a provider. A dry run ends at the backend.
      type: string
      enum: [EXECUTION_UNSPECIFIED, EXECUTION_APPLY, EXECUTION_DRY_RUN]
    DrainCheck:
      description: Always DRAIN_CHECK_FORCE, because the backend has made the check.
      type: string
      enum: [DRAIN_CHECK_UNSPECIFIED, DRAIN_CHECK_REQUIRE, DRAIN_CHECK_FORCE]
    DeleteResult:
      type: string
      enum: [DELETE_RESULT_UNSPECIFIED, DELETE_RESULT_DELETED, DELETE_RESULT_ALREADY_GONE]
