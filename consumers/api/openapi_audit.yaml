paths:
  /v1/audit:
    get:
      operationId: listAudit
      summary: List who read what, who changed what and who signed in, newest first
      description: Needs the role admin.
      parameters:
        - $ref: "#/components/parameters/AnyTenant"
        - {name: actor, in: query, description: A name or an `actor_id`., schema: {type: string}}
        - {name: action, in: query, description: "An action such as `session.read`, or its first word.", schema: {type: string}}
        - {name: subject, in: query, description: "The id of an incident, a session or the like.", schema: {type: string}}
        - {name: since, in: query, description: An RFC 3339 time or a span such as 24h or 7d., schema: {type: string}}
        - {name: until, in: query, description: An RFC 3339 time or a span such as 24h or 7d., schema: {type: string}}
        - {name: after, in: query, description: The `next` of the page before., schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [entries]
                properties:
                  entries: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}
                  next: {type: string}
        default: {$ref: "#/components/responses/Error"}

components:
  schemas:
    AuditEntry:
      type: object
      required: [v, id, time, tenant, action]
      properties:
        v: {const: 1}
        id: {type: string}
        time: {$ref: "#/components/schemas/Time"}
        tenant: {type: string, description: "`*` for an act that concerns all tenants, or no known one."}
        actor: {type: string, description: The name of the token or the person.}
        actor_id: {type: string, description: "A token's id, `oidc:` and the provider's subject, or `broker` for a command that used the broker."}
        role: {type: string}
        action: {type: string}
        subject: {type: string}
        detail: {type: string}
