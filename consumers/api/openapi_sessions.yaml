paths:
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

components:
  schemas:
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
