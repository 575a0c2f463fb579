paths:
  /v1/session:
    get:
      operationId: getSession
      summary: Read a session with its steps and alerts
      description: >-
        A row is a call with its result, or one other event. A page holds 200 rows or 32 MiB. Without page, event, call and call_id,
        it gives the 1,000 events, within 32 MiB, that are nearest to the gravest alerts.
      parameters:
        - {$ref: "#/components/parameters/Session"}
        - {$ref: "#/components/parameters/OneTenant"}
        - {name: page, in: query, schema: {type: string}, description: "A page's number, from 1, or `alerts` for the 500 rows nearest to the gravest alerts."}
        - {name: event, in: query, schema: {type: string}, description: "The page that holds the event of this id."}
        - {name: call, in: query, schema: {type: integer, minimum: 1}, description: "The page that holds the call of this number, which is its step's index."}
        - {name: call_id, in: query, schema: {type: string}, description: "The page that holds the first call of this id."}
      responses:
        "200":
          description: The part of the session.
          content: {application/json: {schema: {$ref: "#/components/schemas/SessionPart"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/session/row:
    get:
      operationId: getSessionRow
      summary: Read one call with its result, or one other event, with its encoded text decoded
      parameters:
        - {$ref: "#/components/parameters/Session"}
        - {$ref: "#/components/parameters/OneTenant"}
        - {name: event, in: query, schema: {type: string}, description: "The row of the event of this id."}
        - {name: call, in: query, schema: {type: integer, minimum: 1}, description: "The row of the call of this number, which is its step's index."}
        - {name: call_id, in: query, schema: {type: string}, description: "The row of the first call of this id."}
      responses:
        "200":
          description: The session, with the events of this row alone.
          content: {application/json: {schema: {$ref: "#/components/schemas/SessionPart"}}}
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
    SessionPart:
      type: object
      required: [tenant, session, events, steps, alerts, totals]
      properties:
        tenant: {type: string}
        session: {type: string}
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
        alerts:
          type: array
          description: The session's 1,000 gravest. A page or a row also has up to 1,000 more that fired in it.
          items: {$ref: "#/components/schemas/Alert"}
        omitted: {type: integer, description: How many events were left out.}
        unjudged: {type: integer, description: How many events are dead letters or still wait for a worker.}
        rows:
          type: array
          items:
            type: object
            required: [number, events]
            properties:
              number: {type: integer, description: Counts the session's rows from 1.}
              events: {type: array, items: {type: integer}, description: "Positions in `events`, from 0."}
              step: {$ref: "#/components/schemas/Step"}
              repeat: {type: boolean, description: "A second emitter's report of a call or a result."}
        totals:
          type: object
          description: Of the whole session.
          required: [rows, events, calls, alerts, critical, warning]
          properties:
            rows: {type: integer}
            events: {type: integer}
            calls: {type: integer}
            alerts: {type: integer, description: Includes info and shadow alerts.}
            critical: {type: integer}
            warning: {type: integer}
            first: {type: string, format: date-time}
            last: {type: string, format: date-time}
        page: {type: integer, description: "The page that this is, or that holds this row."}
        pages: {type: integer}
        at: {type: integer, description: The number of the row that was asked for.}
        decoded:
          type: array
          description: Only of one row. Secrets in the decoded text are masked.
          items:
            type: object
            required: [event, encoding, original, text]
            properties:
              event: {type: string}
              encoding: {type: string, description: "Layers are joined by +, outermost first."}
              original: {type: string, description: The first 200 bytes of the encoded text.}
              text: {type: string}
        undecoded: {type: boolean, description: "There is more encoded text than `decoded` has room for."}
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
