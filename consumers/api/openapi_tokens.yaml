paths:
  /v1/enrol:
    post:
      operationId: enrol
      summary: Trade an enrolment token for a token that is bound to a machine and its person
      description: >-
        Served by the role `collector`. 401 says whether the enrolment token is unknown, expired or revoked, and
        403 that it has reached its limit or is for another user or host. Earlier tokens of the machine stay in force.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [user, host]
              properties:
                user: {type: string, description: At most 128 bytes of visible characters.}
                host: {type: string, description: "At most 253 bytes of visible characters, with no @."}
      responses:
        "200":
          description: The machine's token.
          content:
            application/json:
              schema:
                type: object
                required: [token, id, name, tenant]
                properties:
                  token: {type: string, description: "Its text, which cannot be had again."}
                  id: {type: string}
                  name: {type: string}
                  tenant: {type: string}
                  group: {type: string}
        default: {$ref: "#/components/responses/Error"}

  /v1/tokens:
    get:
      operationId: listTokens
      summary: List tokens, also those that have ended
      description: Needs the role admin.
      parameters: [{$ref: "#/components/parameters/AnyTenant"}]
      responses:
        "200":
          description: The oldest comes first.
          content:
            application/json:
              schema:
                type: object
                required: [tokens]
                properties:
                  tokens: {type: array, items: {$ref: "#/components/schemas/Token"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createToken
      summary: Create a token
      description: Needs the role admin.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [role]
              additionalProperties: false
              properties:
                tenant: {type: string, description: For the first admin token. `default` when absent.}
                role: {enum: [emit, enrol, read, triage, admin]}
                name: {type: string, description: "At most 200 bytes. When absent, USER@HOST for a bound token, and else the id."}
                user: {type: string, description: "With `host`, binds an emit token. On an enrolment token, either one fixes who may enrol."}
                host: {type: string}
                group: {type: string, description: For the roles emit and enrol.}
                for: {$ref: "#/components/schemas/Span", description: How long it lasts. An enrolment token must have one.}
                limit: {type: integer, maximum: 20000, default: 1000, description: How many tokens an enrolment token may make.}
      responses:
        "200":
          description: The token, with its text in `token`.
          content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/tokens/{id}:
    delete:
      operationId: revokeToken
      summary: Revoke a token
      description: Needs the role admin.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
        - {name: machines, in: query, description: Also revoke every token that this enrolment token made., schema: {type: boolean}}
      responses:
        "200":
          description: The revoked token.
          content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/tokens/{id}/group:
    put:
      operationId: moveToken
      summary: Move a token with the role emit to another group
      description: Needs the role admin.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [group]
              additionalProperties: false
              properties:
                group: {type: string, description: Empty for none.}
      responses:
        "200":
          description: The token in its new group.
          content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}
        default: {$ref: "#/components/responses/Error"}

components:
  schemas:
    Token:
      type: object
      required: [id, name, tenant, role, created, state]
      properties:
        id: {type: string}
        name: {type: string}
        tenant: {type: string}
        role: {enum: [emit, enrol, read, triage, admin]}
        user: {type: string}
        host: {type: string}
        group: {type: string}
        state: {enum: [active, expired, revoked]}
        created: {$ref: "#/components/schemas/Time"}
        created_by: {type: string}
        expires: {$ref: "#/components/schemas/Time"}
        revoked: {$ref: "#/components/schemas/Time"}
        last_used: {$ref: "#/components/schemas/Time", description: To within five minutes. Absent if no use is known.}
        limit: {type: integer}
        enrolled: {type: integer, description: "In a list, how many tokens an enrolment token has made."}
        enrolled_by: {type: string, description: The id of the enrolment token that made it.}
        enrolled_from: {type: string, description: The address that the collector saw.}
        duplicate: {type: boolean, description: "In a list, another active token has the same user and host."}
        token: {type: string, description: "Only on creation: the text, which cannot be had again."}
        machines_revoked: {type: integer, description: Only on revocation.}
