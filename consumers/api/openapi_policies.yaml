paths:
  /v1/policy:
    get:
      operationId: getOwnPolicy
      summary: Get the policy for the emitters of this token
      description: >-
        Needs the role emit, and is served by collectors. Each answer to POST /v1/events has the policy's tag in the header Chainwatch-Policy.
        What is absent is left to the emitter's own settings.
      responses:
        "200":
          description: The narrowest setting of each field.
          content:
            application/json:
              schema:
                type: object
                required: [v, tenant, token_id, tag]
                properties:
                  v: {const: 1}
                  tenant: {type: string}
                  token_id: {type: string}
                  mode: {enum: [watch, ask, block]}
                  no_verdict: {enum: [pass, block]}
                  contact: {type: string}
                  tag: {type: string}
        default: {$ref: "#/components/responses/Error"}

  /v1/policies:
    get:
      operationId: listPolicies
      summary: List the settings for tenants, groups and people
      parameters: [{$ref: "#/components/parameters/AnyTenant"}]
      responses:
        "200":
          description: The wider scopes come first.
          content: {application/json: {schema: {type: object, required: [policies], properties: {policies: {type: array, items: {$ref: "#/components/schemas/Policy"}}}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: changePolicy
      summary: Change the setting for a tenant, a group or a person
      description: Needs the role admin. A field that is absent stays. One that is empty is left to the next wider scope.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                tenant: {type: string, description: For the first admin token. `default` when absent.}
                group: {type: string}
                user: {type: string}
                mode: {enum: ["", watch, ask, block]}
                no_verdict: {enum: ["", pass, block]}
                contact: {type: string, description: One line of at most 200 bytes.}
      responses:
        "200":
          description: The setting as it is now.
          content: {application/json: {schema: {$ref: "#/components/schemas/Policy"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/policies/preview:
    get:
      operationId: previewPolicy
      summary: Count what the mode block would have done to a tenant, a group or a person
      parameters:
        - {$ref: "#/components/parameters/OneTenant"}
        - {name: group, in: query, schema: {type: string}}
        - {name: user, in: query, schema: {type: string}}
        - {name: since, in: query, description: 7d when absent., schema: {$ref: "#/components/schemas/Span"}}
      responses:
        "200":
          description: By the rules that were in force at the time.
          content: {application/json: {schema: {$ref: "#/components/schemas/Preview"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/blocks/{id}:
    get:
      operationId: getBlock
      summary: Find a block by the id in its message
      parameters:
        - {name: id, in: path, required: true, schema: {type: string, pattern: "^[0-9a-f]{32}$"}}
      responses:
        "200":
          description: The block, without the content of its step.
          content: {application/json: {schema: {$ref: "#/components/schemas/Block"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/lifts:
    get:
      operationId: listLifts
      summary: List lifts, also those that ended in the last 30 days
      parameters: [{$ref: "#/components/parameters/AnyTenant"}]
      responses:
        "200":
          description: The one that ends last comes first.
          content: {application/json: {schema: {type: object, required: [lifts], properties: {lifts: {type: array, items: {$ref: "#/components/schemas/Lift"}}}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: liftBlock
      summary: Let the retry of a blocked step pass, for the same person on the same machine
      description: Needs the role admin.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [block]
              additionalProperties: false
              properties:
                block: {type: string, description: The id in the block's message.}
                for: {$ref: "#/components/schemas/Span", description: At most 30d. 1d when absent.}
                reason: {type: string, description: One line of at most 200 bytes.}
      responses:
        "200":
          description: The lift, which is now in force.
          content: {application/json: {schema: {$ref: "#/components/schemas/Lift"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/lifts/{id}:
    delete:
      operationId: endLift
      summary: End a lift now
      description: Needs the role admin.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The ended lift.
          content: {application/json: {schema: {$ref: "#/components/schemas/Lift"}}}
        default: {$ref: "#/components/responses/Error"}

components:
  schemas:
    Policy:
      type: object
      required: [tenant, by, changed, tokens]
      properties:
        v: {const: 1}
        tenant: {type: string}
        group: {type: string}
        user: {type: string}
        mode: {enum: [watch, ask, block]}
        no_verdict: {enum: [pass, block]}
        contact: {type: string}
        by: {type: string}
        changed: {$ref: "#/components/schemas/Time"}
        problem: {type: string, description: Why the newest row cannot be read. The one before it is in force.}
        tokens: {type: integer, description: The active tokens in the scope that may send events.}
    Preview:
      type: object
      required: [tenant, since, tokens, sessions, calls, blocked, withheld, asked, held_sessions, causes]
      properties:
        tenant: {type: string}
        group: {type: string}
        user: {type: string}
        since: {$ref: "#/components/schemas/Time"}
        tokens: {type: integer}
        sessions: {type: integer, description: An estimate past some tens of thousands.}
        calls: {type: integer}
        blocked: {type: integer, description: Dangerous calls.}
        withheld: {type: integer, description: "Other dangerous steps, such as results."}
        asked: {type: integer, description: Doubtful calls.}
        held_sessions: {type: integer, description: Sessions with any of the three.}
        causes:
          type: array
          items:
            type: object
            properties:
              action: {enum: [blocked, withheld, asked]}
              title: {type: string}
              rule: {type: string}
              steps: {type: integer}
              sessions: {type: integer}
              people: {type: integer}
              true_positives: {type: integer, description: Sessions that have an incident with this verdict.}
              false_positives: {type: integer}
              latest: {type: string, description: The id of the latest such block.}
    Block:
      type: object
      required: [id, tenant, reason, received, session, event_id, kind]
      properties:
        id: {type: string}
        tenant: {type: string}
        user: {type: string}
        host: {type: string}
        verified: {type: boolean}
        fingerprint: {type: string, description: The same for a retry of the step.}
        doubt: {type: boolean, description: The user was to be asked.}
        reason: {type: string}
        received: {$ref: "#/components/schemas/Time"}
        session: {type: string}
        event_id: {type: string}
        agent: {type: string}
        kind: {type: string}
        server: {type: string}
        tool: {type: string}
        incident: {$ref: "#/components/schemas/IncidentID"}
        lift: {$ref: "#/components/schemas/Lift", description: Set while one is in force.}
    Lift:
      type: object
      required: [id, tenant, fingerprint, block, by, created, expires]
      properties:
        v: {const: 1}
        id: {type: string}
        tenant: {type: string}
        user: {type: string}
        host: {type: string}
        verified: {type: boolean}
        fingerprint: {type: string, description: The same for a retry of the step.}
        block: {type: string}
        reason: {type: string}
        by: {type: string}
        created: {$ref: "#/components/schemas/Time"}
        expires: {$ref: "#/components/schemas/Time"}
        ended_by: {type: string}
