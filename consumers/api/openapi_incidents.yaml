paths:
  /v1/incidents:
    get:
      operationId: listIncidents
      summary: List incidents, newest first, each with only its leading alert
      parameters:
        - $ref: "#/components/parameters/AnyTenant"
        - name: state
          in: query
          description: "`active` is open or acknowledged, and above info unless `review` or `severity` is given."
          schema: {enum: [active, open, acknowledged, true_positive, false_positive, suppressed, all], default: all}
        - {name: severity, in: query, description: "`info`, `warning` or `critical`, or several with commas between.", schema: {type: string}}
        - {name: rule, in: query, description: The rule of any of its alerts., schema: {type: string}}
        - {name: agent, in: query, schema: {type: string}}
        - {name: server, in: query, description: The server of the leading alert., schema: {type: string}}
        - {name: session, in: query, schema: {type: string}}
        - {name: search, in: query, description: "Text in the id, the names, any alert or a note, in any case. At most 4,096 bytes.", schema: {type: string}}
        - {name: review, in: query, description: "With `state=active`, the review queue.", schema: {type: boolean}}
        - {name: campaign, in: query, description: Incidents that span the fleet., schema: {type: boolean}}
        - {name: since, in: query, description: "Those with an alert since this time, or in this span back from now.", schema: {type: string, examples: [24h, "2026-06-01T12:00:00Z"]}}
        - {name: until, in: query, description: "Those that opened before this time, or longer ago than this span.", schema: {type: string}}
        - {name: alerts, in: query, description: "`kept` gives each incident's 10 most telling alerts.", schema: {enum: [leading, kept], default: leading}}
        - {name: before, in: query, description: The `previous` of the page after., schema: {$ref: "#/components/schemas/IncidentID"}}
        - {name: after, in: query, description: The `next` of the page before., schema: {$ref: "#/components/schemas/IncidentID"}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [incidents, total, offset]
                properties:
                  incidents: {type: array, items: {$ref: "#/components/schemas/Incident"}}
                  total: {type: integer, description: Counts the whole list.}
                  offset: {type: integer, description: Counts the incidents before this page.}
                  next: {$ref: "#/components/schemas/IncidentID"}
                  previous: {$ref: "#/components/schemas/IncidentID"}
        default: {$ref: "#/components/responses/Error"}

  /v1/incidents/suggestions:
    get:
      operationId: suggestIncidentFilters
      summary: List the rules, agents and servers that most incidents have, up to 200 of each
      parameters: [{$ref: "#/components/parameters/AnyTenant"}]
      responses:
        "200":
          description: The names.
          content:
            application/json:
              schema:
                type: object
                required: [rules, agents, servers]
                properties:
                  rules: {$ref: "#/components/schemas/Texts"}
                  agents: {$ref: "#/components/schemas/Texts"}
                  servers: {$ref: "#/components/schemas/Texts"}
        default: {$ref: "#/components/responses/Error"}

  /v1/incidents/triage:
    post:
      operationId: triageIncidents
      summary: Set the state of many incidents, or add a note to them
      description: Needs the role triage or admin. Each incident is changed or refused by itself.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [incidents]
              additionalProperties: false
              properties:
                incidents:
                  type: array
                  minItems: 1
                  maxItems: 500
                  items:
                    type: object
                    required: [id]
                    properties: {id: {type: string}, revision: {$ref: "#/components/schemas/SeenRevision"}}
                state: {$ref: "#/components/schemas/NewState"}
                note: {$ref: "#/components/schemas/Note"}
      responses:
        "200":
          description: What became of each, in the order asked. The incidents have only their leading alert.
          content:
            application/json:
              schema:
                type: object
                required: [applied, refused]
                properties:
                  applied: {type: array, items: {$ref: "#/components/schemas/Incident"}}
                  refused:
                    type: array
                    items:
                      type: object
                      required: [id, status, error]
                      properties:
                        id: {type: string}
                        status: {type: integer, description: "What a request for this incident alone would have got. With 409 come `news` and `incident`."}
                        error: {type: string}
                        news: {$ref: "#/components/schemas/Texts"}
                        incident: {$ref: "#/components/schemas/Incident"}
        default: {$ref: "#/components/responses/Error"}

  /v1/incidents/{id}:
    get:
      operationId: getIncident
      summary: Read an incident
      parameters: [{$ref: "#/components/parameters/Incident"}]
      responses:
        "200":
          description: The incident.
          content: {application/json: {schema: {$ref: "#/components/schemas/Incident"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/incidents/{id}/triage:
    post:
      operationId: triageIncident
      summary: Set an incident's state or add a note, in the name of the token
      description: Needs the role triage or admin.
      parameters: [{$ref: "#/components/parameters/Incident"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                state: {$ref: "#/components/schemas/NewState"}
                note: {$ref: "#/components/schemas/Note"}
                revision: {$ref: "#/components/schemas/SeenRevision"}
      responses:
        "200":
          description: The changed incident.
          content: {application/json: {schema: {$ref: "#/components/schemas/Incident"}}}
        "409":
          description: The revision is stale, and nothing was changed.
          content:
            application/json:
              schema:
                type: object
                required: [error, news, incident]
                properties:
                  error: {type: string}
                  news: {$ref: "#/components/schemas/Texts", description: "What has changed since, in sentences."}
                  incident: {$ref: "#/components/schemas/Incident"}
        default: {$ref: "#/components/responses/Error"}

  /v1/summary:
    get:
      operationId: getSummary
      summary: Count the incidents without a verdict, and the last 24 hours
      parameters: [{$ref: "#/components/parameters/AnyTenant"}]
      responses:
        "200":
          description: The counts.
          content:
            application/json:
              schema:
                type: object
                required: [waiting, traffic, hours, rules, agents, filters]
                properties:
                  waiting:
                    type: object
                    properties: {critical: {type: integer}, warning: {type: integer}, review: {type: integer}, campaigns: {type: integer}}
                  traffic:
                    type: object
                    properties: {agents: {type: integer}, sessions: {type: integer}, calls: {type: integer}}
                  hours:
                    type: array
                    items:
                      type: object
                      properties: {start: {$ref: "#/components/schemas/Time"}, incidents: {type: integer}, critical: {type: integer}}
                  rules: {$ref: "#/components/schemas/Shares"}
                  agents: {$ref: "#/components/schemas/Shares"}
                  filters:
                    type: object
                    description: >-
                      The query strings of /v1/incidents that were counted: one for each field of `waiting`,
                      and `shares`, to which a `rule` or an `agent` is added.
                    additionalProperties: {type: string}
        default: {$ref: "#/components/responses/Error"}

components:
  schemas:
    Incident:
      type: object
      required: [v, id, tenant, revision, state, severity, title, summary, sessions, session_count, rules, opened, updated, alerts, alert_count, held_count]
      properties:
        v: {const: 1}
        id: {$ref: "#/components/schemas/IncidentID"}
        tenant: {type: string}
        revision: {type: integer, description: Grows by one with every change.}
        state: {$ref: "#/components/schemas/State"}
        severity: {$ref: "#/components/schemas/Severity"}
        title: {type: string}
        summary: {type: string}
        agent: {type: string}
        group: {type: string, description: Set on a campaign or a tool definition.}
        sessions: {$ref: "#/components/schemas/Texts", description: The first 200.}
        session_count: {type: integer}
        sources: {$ref: "#/components/schemas/Texts", description: "On a campaign, the first 20 servers and tools through which it came."}
        source_count: {type: integer}
        rules:
          type: object
          description: The highest severity of each rule, among the alerts that were not held.
          additionalProperties: {$ref: "#/components/schemas/Severity"}
        references: {$ref: "#/components/schemas/Texts"}
        review: {type: boolean}
        opened: {$ref: "#/components/schemas/Time"}
        updated: {$ref: "#/components/schemas/Time"}
        alerts: {type: array, description: "The 10 most telling, the leading one first.", items: {$ref: "#/components/schemas/Alert"}}
        alert_count: {type: integer}
        held_count: {type: integer}
        kind_count: {type: integer, description: Counts the alerts that are not more of the same.}
        history: {type: array, description: "The last 50 decisions, oldest first.", items: {$ref: "#/components/schemas/Triage"}}
        notes: {type: array, description: "The last 50 notes that were added alone, oldest first. They have no state.", items: {$ref: "#/components/schemas/Triage"}}
    Triage:
      type: object
      required: [id, incident, by, at]
      properties:
        id: {type: string}
        incident: {$ref: "#/components/schemas/IncidentID"}
        state: {$ref: "#/components/schemas/State"}
        by: {type: string}
        at: {$ref: "#/components/schemas/Time"}
        note: {type: string}
    NewState: {enum: [open, acknowledged, true_positive, false_positive], description: "Without one, the note is added alone."}
    Note: {type: string, maxLength: 2000}
    SeenRevision: {type: integer, minimum: 1, description: "The revision that was seen. If it is stale, the request is refused. Without one, nothing is checked."}
    Shares:
      type: array
      items:
        type: object
        properties: {name: {type: string}, incidents: {type: integer}, false_positive: {type: integer}}
