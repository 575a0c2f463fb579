paths:
  /v1/sessions:
    get:
      operationId: searchSessions
      summary: Find sessions, the latest match first
      description: >-
        A session must match each of `q`, `value` and `text`. The other parameters narrow the events that can match.
        A secret in any of them is replaced by its marker. The role triage may give neither `value`, `text` nor `effect`, and its `q` finds only names and ids.
      parameters:
        - $ref: "#/components/parameters/AnyTenant"
        - {name: q, in: query, description: "A value, a text, a name, or the id of a session, alert, incident or block.", schema: {type: string, maxLength: 8192}}
        - {name: value, in: query, description: "A destination, path or secret, or an alert's value.", schema: {type: string, maxLength: 8192}}
        - {name: text, in: query, description: "Text in any content, in any case.", schema: {type: string, maxLength: 8192}}
        - {name: session, in: query, schema: {type: string}}
        - {name: agent, in: query, schema: {type: string}}
        - {name: user, in: query, schema: {type: string}}
        - {name: host, in: query, description: The machine that the agent ran on., schema: {type: string}}
        - {name: server, in: query, schema: {type: string}}
        - {name: tool, in: query, schema: {type: string}}
        - {name: effect, in: query, schema: {$ref: "#/components/schemas/Effect"}}
        - {name: since, in: query, description: "When events were received: RFC 3339, or a span back from now.", schema: {type: string}}
        - {name: until, in: query, schema: {type: string}}
        - {name: after, in: query, description: The `next` of the page before., schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
      responses:
        "200":
          description: One page. It may be short or empty and still have a `next`, if the search paused to answer in time.
          content:
            application/json:
              schema:
                type: object
                required: [sessions, notes]
                properties:
                  sessions: {type: array, items: {$ref: "#/components/schemas/FoundSession"}}
                  next: {type: string}
                  since: {$ref: "#/components/schemas/Time", description: "Without it, the search goes back to the oldest that is stored."}
                  until: {$ref: "#/components/schemas/Time"}
                  notes: {$ref: "#/components/schemas/Texts", description: "What was left out, in words."}
                  unread: {enum: [q, value], description: The parameter for which not all content was read. Give its value as `text` to read all.}
        default: {$ref: "#/components/responses/Error"}

components:
  schemas:
    Effect: {enum: [read, write, delete, execute, network, send, configure]}
    FoundSession:
      type: object
      required: [tenant, session, first, last, calls, matches, match_count, alert_count, incidents, incident_count]
      properties:
        tenant: {type: string}
        session: {type: string}
        agent: {type: string}
        user: {type: string}
        host: {type: string}
        first: {$ref: "#/components/schemas/Time"}
        last: {$ref: "#/components/schemas/Time"}
        calls: {type: integer}
        match_count: {type: integer}
        matches:
          type: array
          description: The first five for each of `q`, `value` and `text`. One without an `event_id` is the session as a whole.
          items:
            type: object
            required: [time]
            properties:
              event_id: {type: string}
              time: {$ref: "#/components/schemas/Time"}
              kind: {type: string}
              server: {type: string}
              tool: {type: string}
              effect: {$ref: "#/components/schemas/Effect"}
              field: {enum: [destination, path, secret, evidence, alert, block, incident, session, agent, user, host, server, tool, text, args, result, tools, instructions]}
              value: {type: string, description: What matched.}
              excerpt: {type: string, description: "The content around it, as it is stored."}
              link: {type: string, description: The path of the event's row in the console.}
        alert_count: {type: integer}
        alert:
          type: object
          description: The gravest.
          properties:
            id: {type: string}
            event_id: {type: string}
            rule: {type: string}
            severity: {$ref: "#/components/schemas/Severity"}
            title: {type: string}
        incident_count: {type: integer}
        incidents:
          type: array
          description: The ten gravest.
          items:
            type: object
            properties:
              id: {$ref: "#/components/schemas/IncidentID"}
              severity: {$ref: "#/components/schemas/Severity"}
              state: {$ref: "#/components/schemas/State"}
              title: {type: string}
