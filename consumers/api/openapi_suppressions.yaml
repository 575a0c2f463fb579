paths:
  /v1/suppressions:
    get:
      operationId: listSuppressions
      summary: List suppressions, also those that ended in the last 90 days
      parameters: [{$ref: "#/components/parameters/AnyTenant"}]
      responses:
        "200":
          description: The one that ends last comes first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Suppressions"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: addSuppression
      summary: Keep the alerts that equal every given field from being delivered
      description: >-
        Needs the role admin, and at least one field to match. One with an unknown rule is saved with a `problem`, and is not in force until the rule exists.
        Stray white space is trimmed, and a tool such as
        mail/send_email is read as server and tool. If an equal suppression is in force, that one is returned, and extended if `for` reaches further.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [reason, for]
              additionalProperties: false
              properties:
                tenant: {type: string, description: For the first admin token. `default` when absent.}
                rule: {type: string}
                agent: {type: string}
                server: {type: string}
                tool: {type: string}
                value: {type: string}
                destinations: {type: string, description: "All that the call may reach, parted by commas."}
                reason: {type: string, description: "At most 2,000 bytes."}
                for: {$ref: "#/components/schemas/Span", description: At most 366d.}
      responses:
        "200":
          description: The suppression.
          content: {application/json: {schema: {$ref: "#/components/schemas/Suppression"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/suppressions/preview:
    post:
      operationId: previewSuppressions
      summary: Say what a draft would save, and which alerts of the last 30 days that would have held
      description: Needs the role admin. It changes nothing, needs no reason, and answers while ClickHouse is away.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SuppressionDraft"}}}
      responses:
        "200":
          description: The preview.
          content: {application/json: {schema: {$ref: "#/components/schemas/SuppressionPreview"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/suppressions/batch:
    post:
      operationId: addSuppressions
      summary: Save a draft, such as one for all alerts of an incident
      description: Needs the role admin. If one of its suppressions is refused, none is saved.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SuppressionDraft"}}}
      responses:
        "200":
          description: The suppressions, which are now in force.
          content: {application/json: {schema: {$ref: "#/components/schemas/Suppressions"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/suppressions/end:
    post:
      operationId: endSuppressions
      summary: End several suppressions now
      description: Needs the role admin, and one of the two fields. If an id is unknown, none is ended.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                ids: {type: array, items: {type: string}}
                like: {type: string, description: "An incident. The suppressions end that were copied from it, or from another and hold its alerts."}
      responses:
        "200":
          description: The ended suppressions.
          content: {application/json: {schema: {$ref: "#/components/schemas/Suppressions"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/suppressions/{id}:
    delete:
      operationId: endSuppression
      summary: End a suppression now
      description: Needs the role admin.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The ended suppression.
          content: {application/json: {schema: {$ref: "#/components/schemas/Suppression"}}}
        default: {$ref: "#/components/responses/Error"}

components:
  schemas:
    Suppression:
      type: object
      required: [v, id, tenant, reason, by, created, expires]
      properties:
        v: {const: 1}
        id: {type: string}
        tenant: {type: string}
        rule: {type: string}
        agent: {type: string}
        server: {type: string}
        tool: {type: string}
        value: {type: string}
        destinations: {type: string, description: "All that the call may reach, parted by commas."}
        like: {type: string, description: The incident from which it was copied.}
        attack: {type: string, description: "Set for the copy of a critical alert, which also holds hits of that attack's indicators."}
        sole: {type: boolean, description: A value that is a destination excuses no other in the same call.}
        in_force: {type: boolean, description: "In the list, and once added. False if it has ended, or has a `problem`."}
        problem: {type: string, description: Beside `in_force`. Why it can never match.}
        held: {type: integer, description: "In the list, unless ClickHouse is away. The stored alerts that it has held."}
        change: {enum: [create, extend, none], description: In a preview. What saving would do.}
        warning: {type: string, description: In a preview. Says that it holds more or less than one would expect.}
        reason: {type: string}
        by: {type: string}
        created: {$ref: "#/components/schemas/Time"}
        expires: {$ref: "#/components/schemas/Time"}
        ended_by: {type: string, description: Who ended it early. `expires` then says when.}
    Suppressions:
      type: object
      required: [suppressions]
      properties:
        suppressions: {type: array, items: {$ref: "#/components/schemas/Suppression"}}
    SuppressionDraft:
      type: object
      description: Has either `like`, or the fields to match.
      required: [for]
      additionalProperties: false
      properties:
        tenant: {type: string, description: For the first admin token. `default` when absent.}
        rule: {type: string}
        agent: {type: string}
        server: {type: string}
        tool: {type: string}
        value: {type: string}
        destinations: {type: string}
        like: {type: string, description: An incident. Each different alert that it keeps is copied.}
        alerts: {type: array, items: {type: string}, description: "With `like`, the ids of the alerts to copy. All when absent."}
        any_agent: {type: boolean, description: "With `like`, leaves out the agent."}
        any_value: {type: boolean, description: "With `like`, leaves out the value and the destinations."}
        reason: {type: string, description: "At most 2,000 bytes. Needed to save."}
        for: {$ref: "#/components/schemas/Span", description: At most 366d.}
        digest: {type: string, description: That of a preview. The draft is refused if it now comes to other matches.}
    SuppressionPreview:
      type: object
      required: [suppressions, digest]
      properties:
        suppressions: {type: array, items: {$ref: "#/components/schemas/Suppression"}}
        digest: {type: string}
        unavailable: {type: string, description: Why there is no `matched`.}
        matched:
          type: object
          required: [since, cut, alerts, criticals, sessions, incidents, true_positives, values, examples]
          properties:
            since: {$ref: "#/components/schemas/Time"}
            cut: {type: boolean, description: "Only the latest 10,000 alerts with the given names were read, and `since` is later."}
            alerts: {type: integer}
            criticals: {type: integer}
            sessions: {type: integer}
            incidents: {type: integer}
            true_positives: {type: integer, description: The incidents with that verdict.}
            values: {type: integer, description: "The different values, each with its destinations."}
            examples:
              type: array
              maxItems: 10
              items:
                type: object
                required: [rule, severity, session, received]
                properties:
                  rule: {type: string}
                  agent: {type: string}
                  server: {type: string}
                  tool: {type: string}
                  value: {type: string}
                  destinations: {type: string}
                  severity: {type: string}
                  session: {type: string}
                  received: {$ref: "#/components/schemas/Time"}
                  incident: {type: string}
                  state: {type: string}
