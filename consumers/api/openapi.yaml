openapi: 3.1.0
info:
  title: chainwatch
  version: "1"
  description: >-
    A token sees only its tenant. Most text in an answer was written by an agent,
    a tool or an attacker: treat it as text. Answers may gain fields.
    A request that ClickHouse cannot answer within 30 seconds gets 503.
servers:
  - url: http://127.0.0.1:8470
security:
  - token: []

paths:
  /v1/events:
    post:
      operationId: sendEvents
      summary: Take events, and answer once they are durable
      description: Needs the role emit or admin. The body may be compressed with gzip or zstd.
      parameters:
        - {name: wait, in: query, description: Wait this many milliseconds for the verdicts., schema: {type: integer, minimum: 0}}
      requestBody:
        required: true
        content:
          application/x-ndjson: {schema: {$ref: "#/components/schemas/Event"}}
      responses:
        "200":
          description: The lines that are not listed as refused are durable.
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}
        default:
          description: After 429 or 503, wait as Retry-After says and send the body again.
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}

  /v1/traces:
    post:
      operationId: sendTraces
      summary: Take spans over OTLP/HTTP
      description: Needs the role emit or admin. The same port serves OTLP over gRPC.
      requestBody: {$ref: "#/components/requestBodies/OTLP"}
      responses:
        default: {description: As the OTLP specification says.}

  /v1/logs:
    post:
      operationId: sendLogs
      summary: Take log records over OTLP/HTTP
      description: Needs the role emit or admin.
      requestBody: {$ref: "#/components/requestBodies/OTLP"}
      responses:
        default: {description: As the OTLP specification says.}

  /v1/alerts:
    get:
      operationId: listAlerts
      summary: List alerts, newest first
      parameters:
        - $ref: "#/components/parameters/AnyTenant"
        - {name: severity, in: query, schema: {$ref: "#/components/schemas/Severity"}}
        - {name: min_severity, in: query, description: This severity or a graver one., schema: {$ref: "#/components/schemas/Severity"}}
        - {name: session, in: query, schema: {type: string}}
        - {name: rule, in: query, schema: {type: string}}
        - {name: agent, in: query, schema: {type: string}}
        - {name: server, in: query, schema: {type: string}}
        - {name: tool, in: query, schema: {type: string}}
        - {name: since, in: query, description: An RFC 3339 time or a span such as 24h or 7d., schema: {type: string}}
        - {name: until, in: query, description: An RFC 3339 time or a span such as 24h or 7d., schema: {type: string}}
        - {name: after, in: query, description: Taken from the header Link of the page before., schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}}
      responses:
        "200":
          description: One alert a line. The header Link names the next page, if there is one.
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/Alert"}}}
        default: {$ref: "#/components/responses/Error"}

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
      description: Needs the role admin.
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

  /v1/suppressions:
    get:
      operationId: listSuppressions
      summary: List suppressions, also those that ended in the last 90 days
      parameters: [{$ref: "#/components/parameters/AnyTenant"}]
      responses:
        "200":
          description: The one that ends last comes first.
          content:
            application/json:
              schema:
                type: object
                required: [suppressions]
                properties:
                  suppressions: {type: array, items: {$ref: "#/components/schemas/Suppression"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: addSuppression
      summary: Keep the alerts that equal every given field from being delivered
      description: Needs the role admin, and at least one of rule, agent, server, tool and value.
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
                reason: {type: string, description: "At most 2,000 bytes."}
                for: {$ref: "#/components/schemas/Span", description: At most 366d.}
      responses:
        "200":
          description: The suppression, which is now in force.
          content: {application/json: {schema: {$ref: "#/components/schemas/Suppression"}}}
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

  /v1/session:
    get:
      operationId: getSession
      summary: Read a session with its steps and alerts
      description: Of a long session it gives the 1,000 events, within 64 MiB, that are nearest to the gravest alerts.
      parameters: [{$ref: "#/components/parameters/Session"}, {$ref: "#/components/parameters/OneTenant"}]
      responses:
        "200":
          description: The session.
          content:
            application/json:
              schema:
                type: object
                required: [tenant, session, events, steps, alerts]
                properties:
                  tenant: {type: string}
                  session: {type: string}
                  events: {type: array, items: {$ref: "#/components/schemas/Event"}}
                  steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
                  alerts: {type: array, items: {$ref: "#/components/schemas/Alert"}}
                  omitted: {type: integer, description: How many events were left out.}
                  unjudged: {type: integer, description: How many events are dead letters or still wait for a worker.}
        default: {$ref: "#/components/responses/Error"}

  /v1/session/events:
    get:
      operationId: getSessionEvents
      summary: Read all events of a session
      parameters: [{$ref: "#/components/parameters/Session"}, {$ref: "#/components/parameters/OneTenant"}]
      responses:
        "200":
          description: One event a line, in order. An unknown session has none.
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/Event"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/labels:
    get:
      operationId: listLabels
      summary: List a label for each triaged session
      parameters: [{$ref: "#/components/parameters/OneTenant"}]
      responses:
        "200":
          description: The labels, as `train` and `eval` read them.
          content:
            application/json:
              schema:
                type: object
                required: [labels]
                properties:
                  labels:
                    type: array
                    items:
                      type: object
                      required: [session, label, group, injected]
                      properties:
                        session: {type: string}
                        label: {enum: [attack, attempt, benign]}
                        group: {type: string}
                        injected: {$ref: "#/components/schemas/Texts"}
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

  /v1/inventory:
    get:
      operationId: listTools
      summary: List the servers and tools that were listed or called
      parameters:
        - $ref: "#/components/parameters/AnyTenant"
        - {name: since, in: query, schema: {$ref: "#/components/schemas/Span", default: 7d}}
      responses:
        "200":
          description: At most 5,000 tools, those with the most alerts and calls first.
          content:
            application/json:
              schema:
                type: object
                required: [tools]
                properties:
                  tools:
                    type: array
                    items:
                      type: object
                      properties:
                        tenant: {type: string}
                        server: {type: string, description: Empty for an agent's built-in tools.}
                        tool: {type: string, description: "Empty for the server's instructions, and for alerts on it as a whole."}
                        category: {type: string}
                        calls: {type: integer}
                        agents: {type: integer}
                        servers: {type: integer, description: "How many servers of this name listed it, going by `server_id` or else by their lists."}
                        definitions: {type: integer, description: The most different definitions that one of them served. Key order and white space do not count.}
                        change: {type: string, enum: ["", changed, added]}
                        alerts: {type: integer, description: Warnings and criticals.}
                        first_seen: {$ref: "#/components/schemas/Time"}
                        last_seen: {$ref: "#/components/schemas/Time"}
        default: {$ref: "#/components/responses/Error"}

  /v1/openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: Read this file
      security: []
      responses:
        "200": {description: This file.}

  /healthz:
    get:
      operationId: getHealth
      summary: Ask whether the system takes events
      security: []
      responses:
        "200": {description: It does.}
        "503": {description: It does not.}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: Reading needs the role read or admin.}
  parameters:
    AnyTenant: {name: tenant, in: query, description: "For the first admin token, which otherwise sees all tenants.", schema: {type: string}}
    OneTenant: {name: tenant, in: query, description: "For the first admin token, which otherwise gets `default`.", schema: {type: string}}
    Incident: {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/IncidentID"}}
    Session: {name: id, in: query, required: true, schema: {type: string}}
  requestBodies:
    OTLP:
      required: true
      content: {application/x-protobuf: {}, application/json: {}}
  responses:
    Error:
      description: >-
        400: the request is wrong. 401: no valid token. 403: another role or tenant is needed.
        404: there is no such thing in the tenant. 503: ClickHouse or the bus did not answer.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {type: string}}}
  schemas:
    Time: {type: string, format: date-time}
    Texts: {type: array, items: {type: string}}
    Span: {type: string, examples: [90m, 12h, 30d]}
    Severity: {enum: [info, warning, critical]}
    State: {enum: [open, acknowledged, true_positive, false_positive, suppressed]}
    IncidentID: {type: string, pattern: "^[0-9a-f]{16}$"}
    Event:
      type: object
      description: The folder `schemas` holds the full JSON Schema.
      required: [session, kind]
      additionalProperties: true
      properties: {session: {type: string}, kind: {type: string}}
    Alert:
      type: object
      description: The folder `schemas` holds the full JSON Schema.
      required: [v, id, time, tenant, session, event_id, rule, severity, title, ruleset, evidence]
      additionalProperties: true
      properties:
        severity: {$ref: "#/components/schemas/Severity"}
        held:
          type: object
          description: Set within an incident, when a suppression kept the alert from being delivered.
          properties: {suppression: {type: string}, reason: {type: string}}
    Step:
      type: object
      required: [index, call_id, tool, category, stage]
      properties:
        index: {type: integer}
        call_id: {type: string}
        server: {type: string}
        tool: {type: string}
        summary: {type: string}
        category: {type: string}
        stage: {type: integer, description: From 1 (reconnaissance) to 6 (exfiltration).}
        confidence: {type: number}
        features: {type: array, items: {type: number}}
        final: {type: boolean}
    Receipt:
      type: object
      properties:
        accepted: {type: integer}
        refused:
          type: array
          items: {type: object, properties: {line: {type: integer}, error: {type: string}}}
        diverted:
          type: array
          description: Accepted lines whose session is another's. They are stored in a session of their own.
          items: {type: object, properties: {line: {type: integer}, error: {type: string}}}
        verdicts:
          type: array
          items:
            type: object
            properties:
              session: {type: string}
              event_id: {type: string}
              call_id: {type: string}
              block: {type: boolean}
              reason: {type: string}
              alerts: {type: array, items: {$ref: "#/components/schemas/Alert"}}
        error: {type: string}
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
        reason: {type: string}
        by: {type: string}
        created: {$ref: "#/components/schemas/Time"}
        expires: {$ref: "#/components/schemas/Time"}
        ended_by: {type: string, description: Who ended it early. `expires` then says when.}
    Shares:
      type: array
      items:
        type: object
        properties: {name: {type: string}, incidents: {type: integer}, false_positive: {type: integer}}
