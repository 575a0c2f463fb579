paths:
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
        reason: {type: string}
        by: {type: string}
        created: {$ref: "#/components/schemas/Time"}
        expires: {$ref: "#/components/schemas/Time"}
        ended_by: {type: string, description: Who ended it early. `expires` then says when.}
