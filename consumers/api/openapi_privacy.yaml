paths:
  /v1/erasures:
    post:
      operationId: erase
      summary: Erase what a person or a session has done so far
      description: Needs the role admin, and one of user and session. It cannot be undone. Asking again is harmless.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                tenant: {type: string, description: For the first admin token. `default` when absent.}
                user: {type: string, description: Exactly as events have it.}
                session: {type: string}
                dry_run: {type: boolean, description: Only count what would go.}
      responses:
        "200":
          description: The erasure, which now waits its turn, or the counts of a dry run.
          content: {application/json: {schema: {$ref: "#/components/schemas/Erasure"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/erasures/{id}:
    get:
      operationId: getErasure
      summary: Say how far an erasure is
      description: Needs the role admin.
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: The erasure.
          content: {application/json: {schema: {$ref: "#/components/schemas/Erasure"}}}
        default: {$ref: "#/components/responses/Error"}

components:
  schemas:
    Erasure:
      type: object
      required: [tenant, state, before, counts]
      properties:
        id: {type: string, description: A dry run has none.}
        tenant: {type: string}
        state: {enum: [planned, waiting, erasing, done], description: A dry run is `planned`. The counts are 0 while it is `waiting`.}
        before: {type: string, format: date-time, description: "When it came into force, and until then when it was asked for. Later events are kept."}
        finished: {type: string, format: date-time}
        counts:
          type: object
          properties:
            sessions: {type: integer}
            shared_sessions: {type: integer, description: Sessions that name other people too. Only the person's own events go.}
            events: {type: integer}
            alerts: {type: integer}
            incidents: {type: integer}
            edited_alerts: {type: integer, description: Other people's alerts that lose a quote.}
            edited_incidents: {type: integer, description: Incidents that stay for other people's sake.}
        problem: {type: string, description: Why the last attempt failed. Another follows.}
        behind: {type: array, items: {type: string}, description: Consumers that had yet to clear their saved state at the end.}
        bus_expires:
          type: string
          format: date-time
          description: When the bus's logs have dropped their copy. Absent until it is done, and if the broker keeps them for ever.
