paths:
  /v1/checkin:
    post:
      operationId: checkIn
      summary: Report on a machine's installation
      description: >-
        Needs the role emit or admin, and is served by the collector. A bound token fixes host and user.
        Another gets 403 for an enrolled machine, and past coverage.max_claimed machines. After 429 or 503, send it again later.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CheckIn"}}}
      responses:
        "200":
          description: The check-in, and any alert that follows from it, is durable.
          content:
            application/json:
              schema: {type: object, required: [id, verified], properties: {id: {type: string}, verified: {type: boolean}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/emitters:
    get:
      operationId: listEmitters
      summary: List machines, those in trouble first
      description: Needs the role read, triage or admin. It also answers while ClickHouse is away.
      parameters:
        - $ref: "#/components/parameters/AnyTenant"
        - {name: state, in: query, schema: {anyOf: [{const: trouble}, {$ref: "#/components/schemas/MachineState"}]}}
        - {name: group, in: query, schema: {type: string}}
        - {name: search, in: query, description: "Part of a host or user, or a machine's id.", schema: {type: string}}
      responses:
        "200":
          description: The machines.
          content:
            application/json:
              schema:
                type: object
                required: [emitters, totals]
                properties:
                  emitters: {type: array, items: {$ref: "#/components/schemas/Machine"}}
                  totals:
                    type: object
                    description: Counts the machines that match every filter but state.
                    required: [machines, trouble, states]
                    properties:
                      machines: {type: integer}
                      trouble: {type: integer}
                      states: {type: object, additionalProperties: {type: integer}}
                  partial: {type: string, description: "What the list lacks, if anything."}
        default: {$ref: "#/components/responses/Error"}

  /v1/emitters/{id}:
    delete:
      operationId: forgetEmitter
      summary: Take a retired machine off the list
      description: Needs the role admin. The machine comes back if it checks in, enrols or sends an event. Its token is not revoked.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The machine as it was listed.
          content: {application/json: {schema: {$ref: "#/components/schemas/Machine"}}}
        default: {$ref: "#/components/responses/Error"}

components:
  schemas:
    CheckIn:
      type: object
      description: At most 32 KiB.
      required: [v]
      additionalProperties: true
      properties:
        v: {const: 1}
        host: {type: string, maxLength: 255, description: Needed unless the token is bound.}
        user: {type: string, maxLength: 255}
        release: {type: string}
        managed: {type: boolean}
        every: {type: integer, minimum: 0, description: "Seconds between the check-ins of the machine's timer, or 0 without one."}
        mode: {type: string}
        agents:
          type: array
          maxItems: 16
          items:
            type: object
            required: [name]
            properties:
              name: {type: string, maxLength: 64}
              wired: {type: boolean}
              disabled: {type: string, description: What keeps the hooks from firing.}
              last_hook: {$ref: "#/components/schemas/Time"}
              last_unwatched: {$ref: "#/components/schemas/Time"}
        spool_bytes: {type: integer, minimum: 0}
        dropped: {type: integer, minimum: 0}
        refused: {type: integer, minimum: 0}
        uninstalled: {type: boolean}
    MachineState:
      description: The gravest first. Those before events_only are trouble.
      enum: [uninstalled, hooks_off, unwatched, silent, locked_out, dropping, backlog, unwired, off_policy, never_checked_in, events_only, away, ok]
    Machine:
      type: object
      required: [id, tenant, host, user, verified, state, problems, managed, agents, spool_bytes, dropped, refused]
      properties:
        id: {type: string}
        tenant: {type: string}
        host: {type: string}
        user: {type: string}
        verified: {type: boolean, description: A bound token fixed host and user.}
        token: {type: string, description: The token's name.}
        group: {type: string}
        state: {$ref: "#/components/schemas/MachineState"}
        problems: {$ref: "#/components/schemas/Texts"}
        last_seen: {$ref: "#/components/schemas/Time"}
        last_check_in: {$ref: "#/components/schemas/Time"}
        last_event: {$ref: "#/components/schemas/Time"}
        release: {type: string}
        managed: {type: boolean}
        mode: {type: string}
        policy_mode: {type: string, description: "The mode that the policy wants, where it differs."}
        agents:
          type: array
          items:
            type: object
            required: [name, wired, hooks]
            properties:
              name: {type: string}
              wired: {type: boolean}
              hooks: {enum: [firing, never_fired, unwatched, disabled, removed, not_wired, unknown]}
              disabled: {type: string}
              last_hook: {$ref: "#/components/schemas/Time"}
              last_unwatched: {$ref: "#/components/schemas/Time"}
        spool_bytes: {type: integer}
        dropped: {type: integer}
        refused: {type: integer}
