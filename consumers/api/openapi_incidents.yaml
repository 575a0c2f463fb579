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
        - {name: severity, in: query, schema: {$ref: "#/components/schemas/Severity"}}
        - {name: rule, in: query, schema: {type: string}}
        - {name: agent, in: query, schema: {type: string}}
        - {name: server, in: query, description: The server of the leading alert., schema: {type: string}}
        - {name: session, in: query, schema: {type: string}}
        - {name: search, in: query, description: "Text in the id, title, summary, names or value, in any case.", schema: {type: string}}
        - {name: review, in: query, description: "With `state=active`, the review queue.", schema: {type: boolean}}
        - {name: campaign, in: query, description: Incidents that span the fleet., schema: {type: boolean}}
        - {name: since, in: query, description: Those with an alert in this span., schema: {$ref: "#/components/schemas/Span"}}
        - {name: after, in: query, description: The `next` of the page before., schema: {$ref: "#/components/schemas/IncidentID"}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [incidents]
                properties:
                  incidents: {type: array, items: {$ref: "#/components/schemas/Incident"}}
                  next: {$ref: "#/components/schemas/IncidentID"}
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
      summary: Set an incident's state, in the name of the token
      description: Needs the role triage or admin.
      parameters: [{$ref: "#/components/parameters/Incident"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [state]
              additionalProperties: false
              properties:
                state: {enum: [open, acknowledged, true_positive, false_positive]}
                note: {type: string, description: "At most 2,000 bytes."}
      responses:
        "200":
          description: The changed incident.
          content: {application/json: {schema: {$ref: "#/components/schemas/Incident"}}}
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
                required: [waiting, traffic, hours, rules, agents]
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
        history:
          type: array
          description: The last 50 decisions, oldest first.
          items:
            type: object
            required: [id, incident, state, by, at]
            properties:
              id: {type: string}
              incident: {$ref: "#/components/schemas/IncidentID"}
              state: {$ref: "#/components/schemas/State"}
              by: {type: string}
              at: {$ref: "#/components/schemas/Time"}
              note: {type: string}
    Shares:
      type: array
      items:
        type: object
        properties: {name: {type: string}, incidents: {type: integer}, false_positive: {type: integer}}
