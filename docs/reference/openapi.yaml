# Generated from the declarations. CONTRIBUTING.md says how to change it.
openapi: 3.1.0
info:
  title: Caravan
  version: v1
  description: The HTTP API of a Caravan agent. Every route also takes region and pretty. For paging and filters, see ../api.md.
servers: [{"url": "http://127.0.0.1:4646"}]
security: [{}, {"token": []}]
paths:
  "/.well-known/jwks.json":
    "get": {"description":"With ACLs on, it needs no token.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"additionalProperties":{"items":{"additionalProperties":{"type":"string"},"type":["object","null"]},"type":["array","null"]},"type":["object","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Gives the public keys that verify workloads' identities."}
  "/.well-known/openid-configuration":
    "get": {"description":"With ACLs on, it needs no token.","responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/keys.discovery"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Gives the OIDC discovery document for workloads' identities."}
  "/v1/acl/auth-method":
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"$ref":"#/components/parameters/import"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLAuthMethod"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLAuthMethod"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Creates or updates an auth method."}
  "/v1/acl/auth-method/{name}":
    "delete": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Deletes an auth method and its binding rules."}
    "get": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLAuthMethod"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows an auth method, without its secret."}
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/import"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLAuthMethod"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLAuthMethod"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Creates or updates an auth method."}
  "/v1/acl/auth-methods":
    "get": {"description":"With ACLs on, it needs no token.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/access.methodStub"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the names and types of the auth methods."}
  "/v1/acl/binding-rule":
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"$ref":"#/components/parameters/import"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLBindingRule"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLBindingRule"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Creates or updates a binding rule."}
  "/v1/acl/binding-rule/{id}":
    "delete": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Deletes a binding rule."}
    "get": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLBindingRule"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a binding rule."}
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/import"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLBindingRule"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLBindingRule"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Creates or updates a binding rule."}
  "/v1/acl/binding-rules":
    "get": {"description":"With ACLs on, it needs a management token.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/ACLBindingRule"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the binding rules."}
  "/v1/acl/bootstrap":
    "put": {"description":"With ACLs on, it needs no token.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.bootstrapRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.shownToken"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Makes the cluster's first management token."}
  "/v1/acl/identity/client-introduction-token":
    "put": {"description":"With ACLs on, it needs node:write.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.introductionRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.signedToken"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Makes a token that lets new nodes register."}
  "/v1/acl/join-token":
    "put": {"description":"With ACLs on, it needs a management token.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.joinTokenRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.newJoinToken"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Makes a token with which an agent can join the cluster."}
  "/v1/acl/join-token/{id}":
    "delete": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/keep_nodes"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.revocation"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Revokes a join token and, unless told to keep them, the nodes that came by it."}
  "/v1/acl/join-tokens":
    "get": {"description":"With ACLs on, it needs a management token.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/access.listedJoinToken"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the join tokens, and how many nodes came by each."}
  "/v1/acl/login":
    "put": {"description":"With ACLs on, it needs no token.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.loginRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.shownToken"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Exchanges a JWT for an ACL token."}
  "/v1/acl/oidc/auth-url":
    "put": {"description":"With ACLs on, it needs no token.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.loginRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.authURLAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Begins a login by OIDC, and gives the provider's address for the browser."}
  "/v1/acl/oidc/complete-auth":
    "put": {"description":"With ACLs on, it needs no token.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.loginRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.shownToken"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Finishes a login by OIDC, and gives an ACL token."}
  "/v1/acl/policies":
    "get": {"description":"With ACLs on, it needs no particular right, and shows only what the caller may see.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/access.policyStub"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the policies that the caller has, or all for a management token."}
  "/v1/acl/policy/self":
    "get": {"description":"With ACLs on, it needs a token.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/access.policyStub"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the policies that the caller has, or all for a management token."}
  "/v1/acl/policy/{name}":
    "delete": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Deletes a policy."}
    "get": {"description":"With ACLs on, it needs a management token, or one with that policy.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.shownPolicy"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a policy with its rules."}
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLPolicy"}}}},"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Creates or replaces a policy."}
  "/v1/acl/role":
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"$ref":"#/components/parameters/import"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLRole"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLRole"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Creates or updates a role."}
  "/v1/acl/role/name/{name}":
    "get": {"description":"With ACLs on, it needs a management token, or one with that role.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLRole"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a role."}
  "/v1/acl/role/{id}":
    "delete": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Deletes a role."}
    "get": {"description":"With ACLs on, it needs a management token, or one with that role.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLRole"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a role."}
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/import"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLRole"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLRole"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Creates or updates a role."}
  "/v1/acl/roles":
    "get": {"description":"With ACLs on, it needs no particular right, and shows only what the caller may see.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/ACLRole"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the roles that the caller has, or all for a management token."}
  "/v1/acl/token":
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"$ref":"#/components/parameters/import"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLToken"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.shownToken"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Creates or updates a token."}
  "/v1/acl/token/onetime":
    "put": {"description":"With ACLs on, it needs an ACL token.","responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.oneTimeAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Makes a secret that can be exchanged once for the caller's token."}
  "/v1/acl/token/onetime/exchange":
    "put": {"description":"With ACLs on, it needs no token.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.exchangeRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.exchangeAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Exchanges a one-time secret for its token."}
  "/v1/acl/token/self":
    "get": {"description":"With ACLs on, it needs no particular right, and shows only what the caller may see.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.shownToken"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows the caller's own token."}
  "/v1/acl/token/{id}":
    "delete": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Deletes a token."}
    "get": {"description":"With ACLs on, it needs a management token, or that very token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.shownToken"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a token."}
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/import"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLToken"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.shownToken"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Creates or updates a token."}
  "/v1/acl/tokens":
    "get": {"description":"With ACLs on, it needs a management token.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/global"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/access.shownToken"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the tokens, without their secrets."}
  "/v1/agent/check/deregister/{id}":
    "put": {"description":"With ACLs on, it needs service:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Removes a registered check."}
  "/v1/agent/check/fail/{id}":
    "put": {"description":"With ACLs on, it needs service:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/note"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Renews a TTL check as critical."}
  "/v1/agent/check/pass/{id}":
    "put": {"description":"With ACLs on, it needs service:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/note"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Renews a TTL check as passing."}
  "/v1/agent/check/register":
    "put": {"description":"With ACLs on, it needs service:write.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/consul.checkDefinition"}}}},"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Registers a check with this agent."}
  "/v1/agent/check/update/{id}":
    "put": {"description":"With ACLs on, it needs service:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/note"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/consul.checkReport"}}}},"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Renews a TTL check with the status and output in the body."}
  "/v1/agent/check/warn/{id}":
    "put": {"description":"With ACLs on, it needs service:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/note"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Renews a TTL check with a warning."}
  "/v1/agent/checks":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/ns"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"additionalProperties":{"$ref":"#/components/schemas/consul.consulCheck"},"type":["object","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the checks on this agent."}
  "/v1/agent/force-leave":
    "put": {"description":"With ACLs on, it needs agent:write.","parameters":[{"$ref":"#/components/parameters/node"},{"$ref":"#/components/parameters/prune"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Takes a failed server out of the cluster."}
  "/v1/agent/health":
    "get": {"description":"With ACLs on, it needs no token.","parameters":[{"description":"The parts to judge: server, client or both.","in":"query","name":"type","required":false,"schema":{"items":{"type":"string"},"type":"array"}}],"responses":{"200":{"content":{"application/json":{"schema":{"additionalProperties":{"$ref":"#/components/schemas/agents.partHealth"},"type":["object","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Says whether the agent's server and node work."}
  "/v1/agent/host":
    "get": {"description":"With ACLs on, it needs agent:read.","parameters":[{"$ref":"#/components/parameters/node_id"},{"$ref":"#/components/parameters/server_id"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/agents.hostAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Describes an agent's machine."}
  "/v1/agent/join":
    "put": {"description":"With ACLs on, it needs agent:write.","parameters":[{"description":"The servers to join.","in":"query","name":"address","required":true,"schema":{"items":{"type":"string"},"type":"array"}}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/agents.joinAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Has this server join others."}
  "/v1/agent/members":
    "get": {"description":"With ACLs on, it needs node:read.","responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/agents.memberList"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the servers that this one knows."}
  "/v1/agent/monitor":
    "get": {"description":"With ACLs on, it needs agent:read.","parameters":[{"$ref":"#/components/parameters/log_json"},{"$ref":"#/components/parameters/log_level"},{"$ref":"#/components/parameters/node_id"},{"$ref":"#/components/parameters/plain"},{"$ref":"#/components/parameters/server_id"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Streams an agent's log."}
  "/v1/agent/pprof/{name}":
    "get": {"description":"With ACLs on, it needs agent:write.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/node_id"},{"$ref":"#/components/parameters/seconds"},{"$ref":"#/components/parameters/server_id"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Takes a Go profile of an agent."}
  "/v1/agent/reload":
    "put": {"description":"With ACLs on, it needs agent:write.","responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Has the agent read its configuration again, as SIGHUP does."}
  "/v1/agent/schedulers":
    "get": {"description":"With ACLs on, it needs agent:read.","responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/operator.schedulerList"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows whether this server's scheduler runs."}
  "/v1/agent/schedulers/config":
    "get": {"description":"With ACLs on, it needs agent:read.","responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/operator.schedulerCount"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows the number of schedulers, which is one."}
    "put": {"description":"With ACLs on, it needs agent:write.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/operator.schedulerCountRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/operator.schedulerCount"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Accepts only one scheduler for all types of job."}
  "/v1/agent/self":
    "get": {"description":"With ACLs on, it needs agent:read.","responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/agents.self"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows the agent's configuration and state."}
  "/v1/agent/servers":
    "get": {"description":"With ACLs on, it needs agent:read.","responses":{"200":{"content":{"application/json":{"schema":{"items":{"type":"string"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the servers that this node knows."}
    "put": {"description":"With ACLs on, it needs agent:write.","parameters":[{"description":"The servers that the node is to use.","in":"query","name":"address","required":true,"schema":{"items":{"type":"string"},"type":"array"}}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Replaces the servers that this node knows."}
  "/v1/agent/service/deregister/{id}":
    "put": {"description":"With ACLs on, it needs service:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Removes a registered service and its checks."}
  "/v1/agent/service/maintenance/{id}":
    "put": {"description":"With ACLs on, it needs service:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/enable"},{"$ref":"#/components/parameters/reason"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Takes a registered service out of use, or puts it back."}
  "/v1/agent/service/register":
    "put": {"description":"With ACLs on, it needs service:write.","parameters":[{"$ref":"#/components/parameters/ns"},{"$ref":"#/components/parameters/replace-existing-checks"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/consul.serviceDefinition"}}}},"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Registers a program's own service with this agent."}
  "/v1/agent/service/{id}":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/ns"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/consul.consulService"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a service instance on this agent."}
  "/v1/agent/services":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/ns"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"additionalProperties":{"$ref":"#/components/schemas/consul.consulService"},"type":["object","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the service instances on this agent."}
  "/v1/alerts":
    "get": {"description":"With ACLs on, it needs read-job in the namespace, or node:read.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/job"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/history.Alert"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the incidents of the last week, oldest first, with who has been told of each."}
  "/v1/allocation/{id}":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/allocations.Full"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows an allocation with its job."}
  "/v1/allocation/{id}/checks":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"additionalProperties":{"$ref":"#/components/schemas/CheckStatus"},"type":["object","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows an allocation's checks, as the servers know them."}
  "/v1/allocation/{id}/services":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/ServiceRegistration"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists an allocation's service instances."}
  "/v1/allocation/{id}/stop":
    "put": {"description":"With ACLs on, it needs alloc-lifecycle in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/no_shutdown_delay"},{"$ref":"#/components/parameters/reschedule"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/allocations.stopAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Stops an allocation, so that it is replaced."}
  "/v1/allocation/{id}/why":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Diagnosis"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Says why an allocation is not healthy."}
  "/v1/allocations":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/resources"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/task_states"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/AllocationStub"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists allocations."}
  "/v1/catalog/connect/{name}":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/dc"},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/node-meta"},{"$ref":"#/components/parameters/ns"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/tag"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.catalogEntry"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a service's instances in the mesh."}
  "/v1/catalog/datacenters":
    "get": {"description":"With ACLs on, it needs no token.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"type":"string"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the datacenters."}
  "/v1/catalog/node/{node}":
    "get": {"description":"With ACLs on, it needs node:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"node","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"anyOf":[{"$ref":"#/components/schemas/consul.nodeServices"},{"type":"null"}]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a node with its services, as Consul would."}
  "/v1/catalog/nodes":
    "get": {"description":"With ACLs on, it needs node:read, or a workload's or a node's identity.","parameters":[{"$ref":"#/components/parameters/dc"},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/node-meta"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.consulNode"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the ready nodes, as Consul would."}
  "/v1/catalog/service/{name}":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/dc"},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/node-meta"},{"$ref":"#/components/parameters/ns"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/tag"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.catalogEntry"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a service's instances, as Consul would."}
  "/v1/catalog/services":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"$ref":"#/components/parameters/dc"},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/node-meta"},{"$ref":"#/components/parameters/ns"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/tag"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"additionalProperties":{"items":{"type":"string"},"type":["array","null"]},"type":["object","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the names and tags of services."}
  "/v1/client/allocation/{id}/checks":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"additionalProperties":{"$ref":"#/components/schemas/CheckStatus"},"type":["object","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows an allocation's checks, as its node knows them."}
  "/v1/client/allocation/{id}/copy":
    "get": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/direction"},{"description":"With direction=in, the name that the files get if the path is a folder.","in":"query","name":"name","required":false,"schema":{"type":"string"}},{"description":"The file or folder, as the task sees it.","in":"query","name":"path","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/task"},{"$ref":"#/components/parameters/user"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Copies files from or to a task's own root, as a tar stream over a websocket."}
  "/v1/client/allocation/{id}/exec":
    "get": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/action"},{"$ref":"#/components/parameters/command"},{"$ref":"#/components/parameters/task"},{"$ref":"#/components/parameters/tty"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Runs a command in a task, over a websocket."}
  "/v1/client/allocation/{id}/forward":
    "get": {"description":"With ACLs on, it needs alloc-exec in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/port"},{"$ref":"#/components/parameters/task"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Connects to a port of an allocation, over a websocket."}
  "/v1/client/allocation/{id}/gc":
    "get": {"description":"With ACLs on, it needs gc-allocation in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Removes a finished allocation's files from its node."}
    "put": {"description":"With ACLs on, it needs gc-allocation in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Removes a finished allocation's files from its node."}
  "/v1/client/allocation/{id}/restart":
    "put": {"description":"With ACLs on, it needs alloc-lifecycle in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/clientapi.restartRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/clientapi.answered"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Restarts an allocation's tasks in place."}
  "/v1/client/allocation/{id}/signal":
    "put": {"description":"With ACLs on, it needs alloc-lifecycle in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/clientapi.signalRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/clientapi.answered"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Sends a signal to an allocation's tasks."}
  "/v1/client/allocation/{id}/snapshot":
    "delete": {"description":"With ACLs on, it needs a later allocation on the asking node.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/heir"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Tells a node that a successor has all of an allocation's disk."}
    "get": {"description":"With ACLs on, it needs a later allocation on the asking node.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/heir"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Gives an allocation's disk to the node of its successor."}
  "/v1/client/allocation/{id}/stats":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/task"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/clientapi.allocUsage"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows what an allocation's tasks use."}
  "/v1/client/containers":
    "get": {"description":"With ACLs on, it needs node:write.","parameters":[{"$ref":"#/components/parameters/node_id"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/isolated.Listed"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the containers of a node's built-in runtime, of all namespaces, with their labels."}
  "/v1/client/fs/cat/{id}":
    "get": {"description":"With ACLs on, it needs read-fs in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/path"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Gives a file of an allocation."}
  "/v1/client/fs/logs/{id}":
    "get": {"description":"With ACLs on, it needs read-logs or read-fs in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/follow"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/offset"},{"$ref":"#/components/parameters/origin"},{"$ref":"#/components/parameters/plain"},{"$ref":"#/components/parameters/task"},{"description":"Which log: stdout or stderr.","in":"query","name":"type","required":true,"schema":{"type":"string"}}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/clientapi.frame"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Streams a task's log."}
  "/v1/client/fs/ls/{id}":
    "get": {"description":"With ACLs on, it needs read-fs in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/path"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/clientapi.fileInfo"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a folder of an allocation."}
  "/v1/client/fs/readat/{id}":
    "get": {"description":"With ACLs on, it needs read-fs in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/limit"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/offset"},{"$ref":"#/components/parameters/path"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Gives a part of a file of an allocation."}
  "/v1/client/fs/stat/{id}":
    "get": {"description":"With ACLs on, it needs read-fs in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/path"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/clientapi.fileInfo"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Describes a file of an allocation."}
  "/v1/client/fs/stream/{id}":
    "get": {"description":"With ACLs on, it needs read-fs in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/follow"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/offset"},{"$ref":"#/components/parameters/origin"},{"$ref":"#/components/parameters/path"},{"$ref":"#/components/parameters/plain"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/clientapi.frame"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Streams a file of an allocation as it grows."}
  "/v1/client/gc":
    "get": {"description":"With ACLs on, it needs node:write.","parameters":[{"$ref":"#/components/parameters/node_id"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Removes the files of a node's finished allocations."}
    "put": {"description":"With ACLs on, it needs node:write.","parameters":[{"$ref":"#/components/parameters/node_id"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Removes the files of a node's finished allocations."}
  "/v1/client/identity":
    "get": {"description":"With ACLs on, it needs node:read.","parameters":[{"$ref":"#/components/parameters/node_id"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/agents.identityAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows the claims of a node's identity."}
  "/v1/client/identity/renew":
    "put": {"description":"With ACLs on, it needs node:write.","parameters":[{"$ref":"#/components/parameters/node_id"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/agents.renewRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/agents.identityAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Has a node replace its identity, and in a secure cluster its certificate and key."}
  "/v1/client/metadata":
    "get": {"description":"With ACLs on, it needs node:read.","parameters":[{"$ref":"#/components/parameters/node_id"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/clientapi.Meta"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a node's meta."}
    "put": {"description":"With ACLs on, it needs node:write.","parameters":[{"$ref":"#/components/parameters/node_id"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/clientapi.metaRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/clientapi.Meta"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Changes a node's meta."}
  "/v1/client/stats":
    "get": {"description":"With ACLs on, it needs node:read.","parameters":[{"$ref":"#/components/parameters/node_id"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/clientapi.hostUsage"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows what a node's machine uses."}
  "/v1/dependencies":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/job"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/why.dependencies"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Gives the graph of the groups that wait for each other."}
  "/v1/deployment/allocation-health/{id}":
    "put": {"description":"With ACLs on, it needs submit-job or set-alloc-health-deployment in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/deployments.steering"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/schedule.Steered"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Marks a deployment's allocations as healthy or not."}
  "/v1/deployment/allocations/{id}":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/resources"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/task_states"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/AllocationStub"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a deployment's allocations."}
  "/v1/deployment/fail/{id}":
    "put": {"description":"With ACLs on, it needs submit-job or fail-deployment in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/deployments.steering"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/schedule.Steered"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Fails a deployment, and reverts its job if that is set to."}
  "/v1/deployment/pause/{id}":
    "put": {"description":"With ACLs on, it needs submit-job or pause-deployment in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/deployments.steering"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/schedule.Steered"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Pauses or resumes a deployment."}
  "/v1/deployment/promote/{id}":
    "put": {"description":"With ACLs on, it needs submit-job or promote-deployment in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/deployments.steering"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/schedule.Steered"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Promotes a deployment's canaries."}
  "/v1/deployment/unblock/{id}":
    "put": {"description":"With ACLs on, it needs submit-job or unblock-deployment in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Always fails, since no deployment is ever blocked."}
  "/v1/deployment/{id}":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Deployment"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a deployment."}
  "/v1/deployments":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/active"},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Deployment"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists deployments."}
  "/v1/evaluation/{id}":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/related"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Evaluation"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows an evaluation."}
  "/v1/evaluation/{id}/allocations":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/resources"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/task_states"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/AllocationStub"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the allocations that an evaluation placed."}
  "/v1/evaluations":
    "delete": {"description":"With ACLs on, it needs a management token.","responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/evaluations.countAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Deletes evaluations by ID or by filter, while scheduling is paused."}
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/job"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/status"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Evaluation"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists evaluations."}
  "/v1/evaluations/count":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/job"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/status"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/evaluations.countAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Counts evaluations."}
  "/v1/event/stream":
    "get": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"description":"The index to resume from, or next for only what happens from now on.","in":"query","name":"index","required":false,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/payloads"},{"$ref":"#/components/parameters/topic"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Streams changes by topic, as lines of JSON."}
  "/v1/health/checks/{name}":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/dc"},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/node-meta"},{"$ref":"#/components/parameters/ns"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/tag"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.consulCheck"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a service's checks."}
  "/v1/health/connect/{name}":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/dc"},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/node-meta"},{"$ref":"#/components/parameters/ns"},{"$ref":"#/components/parameters/passing"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/tag"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.healthEntry"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a service's instances in the mesh with their checks."}
  "/v1/health/node/{node}":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"node","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/dc"},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/node-meta"},{"$ref":"#/components/parameters/ns"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/tag"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.consulCheck"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a node's checks."}
  "/v1/health/service/{name}":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/dc"},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/node-meta"},{"$ref":"#/components/parameters/ns"},{"$ref":"#/components/parameters/passing"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/tag"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.healthEntry"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a service's instances with their checks."}
  "/v1/health/state/{state}":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"state","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/dc"},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/node-meta"},{"$ref":"#/components/parameters/ns"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/tag"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.consulCheck"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the checks that have a status."}
  "/v1/image":
    "delete": {"description":"With ACLs on, it needs submit-job on all of the namespace.","parameters":[{"$ref":"#/components/parameters/name"},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Removes an image that no kept version of a job names."}
    "put": {"description":"With ACLs on, it needs submit-job on all of the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/pushed.Image"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/pushed.Image"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Gives a name to an image whose blobs were sent."}
  "/v1/image/blob/{digest}":
    "put": {"description":"With ACLs on, it needs submit-job on all of the namespace.","parameters":[{"in":"path","name":"digest","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Takes a layer or a configuration, compressed with zstd, under the digest of its content."}
  "/v1/image/missing":
    "put": {"description":"With ACLs on, it needs submit-job on all of the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"items":{"type":"string"},"type":["array","null"]}}}},"responses":{"200":{"content":{"application/json":{"schema":{"items":{"type":"string"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Says which of some blobs have to be sent."}
  "/v1/images":
    "get": {"description":"With ACLs on, it needs list-jobs or read-job or submit-job in the namespace.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/pushed.Image"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the images that were pushed, with the jobs that name them."}
  "/v1/in-use":
    "get": {"description":"With ACLs on, it needs no particular right, and shows only what the caller may see.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/console.inUse"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Names the region, and the kinds of object that its cluster has any of."}
  "/v1/ingress/{id}/admit":
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/route.Ingress"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lets a node's ingress have every route and certificate."}
  "/v1/ingresses":
    "get": {"description":"With ACLs on, it needs node:read.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/route.Ingress"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the nodes that have an ingress."}
  "/v1/job/{id}":
    "delete": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/eval_priority"},{"description":"Stops a multiregion job in all its regions.","in":"query","name":"global","required":false,"schema":{"type":"boolean"}},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/no_shutdown_delay"},{"$ref":"#/components/parameters/purge"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/schedule.Receipt"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Stops a job, or purges it."}
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Job"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a job."}
    "put": {"description":"With ACLs on, it needs submit-job or register-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.jobRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.RegisterAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Submits a job, or a new version of one."}
  "/v1/job/{id}/action":
    "get": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/action"},{"$ref":"#/components/parameters/allocID"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/task"},{"$ref":"#/components/parameters/tty"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Runs one of a job's actions in an allocation, over a websocket."}
  "/v1/job/{id}/actions":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/jobs.jobAction"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the actions of a job's tasks."}
  "/v1/job/{id}/allocations":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/all"},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/resources"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/task_states"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/AllocationStub"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a job's allocations."}
  "/v1/job/{id}/deployment":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"anyOf":[{"$ref":"#/components/schemas/Deployment"},{"type":"null"}]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a job's latest deployment, or null."}
  "/v1/job/{id}/deployments":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Deployment"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a job's deployments."}
  "/v1/job/{id}/dispatch":
    "put": {"description":"With ACLs on, it needs dispatch-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/idempotency_token"},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/schedule.Order"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/schedule.Dispatched"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Starts a child of a parameterized job."}
  "/v1/job/{id}/dispatch/payload":
    "put": {"description":"With ACLs on, it needs dispatch-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/idempotency_token"},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/schedule.Dispatched"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Starts a child of a parameterized job, with the body as its payload."}
  "/v1/job/{id}/evaluate":
    "put": {"description":"With ACLs on, it needs submit-job or evaluate-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.evaluateRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.RegisterAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Has the scheduler look at a job again."}
  "/v1/job/{id}/evaluations":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Evaluation"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a job's evaluations."}
  "/v1/job/{id}/logs":
    "get": {"description":"With ACLs on, it needs read-logs or read-fs in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/alloc"},{"$ref":"#/components/parameters/follow"},{"$ref":"#/components/parameters/grep"},{"$ref":"#/components/parameters/group"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/since"},{"$ref":"#/components/parameters/stream"},{"$ref":"#/components/parameters/tail"},{"$ref":"#/components/parameters/tail_bytes"},{"$ref":"#/components/parameters/task"},{"$ref":"#/components/parameters/until"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/history.LogFrame"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Streams the output of all of a job's allocations and runs in the order of time, one JSON object a line."}
  "/v1/job/{id}/periodic/force":
    "put": {"description":"With ACLs on, it needs submit-job or dispatch-job or force-periodic-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/schedule.Receipt"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Starts a run of a periodic job now."}
  "/v1/job/{id}/plan":
    "put": {"description":"With ACLs on, it needs submit-job or plan-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.jobRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/JobPlan"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows what submitting a job would change."}
  "/v1/job/{id}/queue":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/JobStub"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the first 1,000 children that wait under a job's max_concurrent, the next one first."}
  "/v1/job/{id}/regions":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/RolloutStatus"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows how the latest rollout of a multiregion job stands in each region."}
  "/v1/job/{id}/restart":
    "delete": {"description":"With ACLs on, it needs alloc-lifecycle in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Restart"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Cancels a job's restart."}
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Restart"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a job's latest restart."}
    "put": {"description":"With ACLs on, it needs alloc-lifecycle in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/RestartSpec"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Restart"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Begins to restart or replace a job's allocations, in batches."}
  "/v1/job/{id}/restart/resume":
    "put": {"description":"With ACLs on, it needs alloc-lifecycle in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Restart"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Has a paused restart go on."}
  "/v1/job/{id}/revert":
    "put": {"description":"With ACLs on, it needs submit-job or revert-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.revertRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.RegisterAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Submits an earlier version of a job again."}
  "/v1/job/{id}/scale":
    "get": {"description":"With ACLs on, it needs read-job-scaling or read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/scaling.jobScale"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows the counts and scaling events of a job's groups."}
    "put": {"description":"With ACLs on, it needs scale-job or submit-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/scaling.scaleRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.RegisterAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Sets the count of a job's group, or records a scaling event."}
  "/v1/job/{id}/services":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/ServiceRegistration"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a job's service instances."}
  "/v1/job/{id}/stable":
    "put": {"description":"With ACLs on, it needs submit-job or stable-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.stableRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/httpapi.IndexAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Marks a version of a job as stable or not."}
  "/v1/job/{id}/submission":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/version"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/JobSubmission"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Gives the file that a version of a job was submitted as."}
  "/v1/job/{id}/summary":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/JobSummary"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Counts a job's allocations by group and status."}
  "/v1/job/{id}/versions":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/diff_tag"},{"$ref":"#/components/parameters/diff_version"},{"$ref":"#/components/parameters/diffs"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.versionsAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a job's versions, and on request how they differ."}
  "/v1/job/{id}/versions/{tag}/tag":
    "delete": {"description":"With ACLs on, it needs submit-job or tag-job-version in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"in":"path","name":"tag","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.tagAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Removes the name of a job's version."}
    "put": {"description":"With ACLs on, it needs submit-job or tag-job-version in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"in":"path","name":"tag","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.tagRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.tagAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Names a version of a job, which keeps it from being collected."}
  "/v1/job/{id}/why":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/why.jobDiagnosis"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Says why a job is not healthy."}
  "/v1/jobs":
    "get": {"description":"With ACLs on, it needs list-jobs in the namespace.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/meta"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/JobStub"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists jobs."}
    "put": {"description":"With ACLs on, it needs submit-job or register-job in the object's namespace.","parameters":[{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.jobRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.RegisterAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Submits a job, or a new version of one."}
  "/v1/jobs/check":
    "put": {"description":"With ACLs on, it needs parse-job or submit-job in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.checkRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.checkAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a job file's errors and warnings by line."}
  "/v1/jobs/import":
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/jobs.jobRequest"},"type":["array","null"]}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.RegisterAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Stores the versions of a job from another cluster, oldest first."}
  "/v1/jobs/keys":
    "get": {"description":"With ACLs on, it needs no particular right, and shows only what the caller may see.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/console.jobKeys"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Describes every key of a job file, and of each driver's config block."}
  "/v1/jobs/parse":
    "put": {"description":"With ACLs on, it needs parse-job or submit-job in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.parseRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Job"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Turns a job file, or a Compose file, into JSON."}
  "/v1/jobs/states":
    "get": {"description":"With ACLs on, it needs list-jobs or read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/children"},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/parent"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/why.jobState"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists jobs, each with one word for how it is doing, and its counts."}
  "/v1/jobs/statuses":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/include_children"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/jobs.jobStatus"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists jobs with their allocations, the latest changed first."}
    "put": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/include_children"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.statusesRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/jobs.jobStatus"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists jobs with their allocations, the latest changed first."}
  "/v1/kv/{key}":
    "delete": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"key","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/cas"},{"$ref":"#/components/parameters/recurse"}],"responses":{"200":{"content":{"application/json":{"schema":{"type":"boolean"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Deletes a key, or those under a prefix."}
    "get": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"key","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/keys"},{"$ref":"#/components/parameters/raw"},{"$ref":"#/components/parameters/recurse"},{"$ref":"#/components/parameters/separator"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/KVPair"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Reads a key, or those under a prefix."}
    "put": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"key","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/acquire"},{"$ref":"#/components/parameters/cas"},{"$ref":"#/components/parameters/flags"},{"$ref":"#/components/parameters/release"}],"responses":{"200":{"content":{"application/json":{"schema":{"type":"boolean"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Writes, locks or unlocks a key."}
  "/v1/live":
    "get": {"description":"With ACLs on, it needs no token.","responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Is a websocket that carries many reads and streams at once, each with its own token."}
  "/v1/measurements":
    "get": {"description":"With ACLs on, it needs read-job in the namespace, or node:read.","parameters":[{"$ref":"#/components/parameters/alloc"},{"$ref":"#/components/parameters/by"},{"$ref":"#/components/parameters/job"},{"description":"Keeps to some of node, task, mesh and ingress, with commas between them.","in":"query","name":"kind","required":false,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"description":"Keeps to the node with this ID.","in":"query","name":"node","required":false,"schema":{"type":"string"}},{"$ref":"#/components/parameters/points"},{"$ref":"#/components/parameters/since"},{"$ref":"#/components/parameters/until"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/history.Measurements"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Gives what nodes and tasks have used, and the traffic of the mesh and the ingress, as series."}
  "/v1/mesh/check":
    "get": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"$ref":"#/components/parameters/destination"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/source"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/IntentionCheck"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Says whether one service may call another."}
  "/v1/mesh/intention":
    "delete": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"$ref":"#/components/parameters/destination"},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/source"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Deletes an intention."}
    "put": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"$ref":"#/components/parameters/destination"},{"$ref":"#/components/parameters/if_index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/replace"},{"$ref":"#/components/parameters/source"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/mesh.intentionRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Intention"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Allows or denies one service's calls to another."}
  "/v1/mesh/intentions":
    "get": {"description":"With ACLs on, it needs intention:read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Intention"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists intentions, the most specific first."}
  "/v1/mesh/rotate":
    "put": {"description":"With ACLs on, it needs operator:write.","responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/mesh.rotateAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Replaces the mesh's certificate authority."}
  "/v1/mesh/status":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/MeshStatus"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows the mesh's services, upstreams and authorities."}
  "/v1/metrics":
    "get": {"description":"With ACLs on, it needs no token.","parameters":[{"$ref":"#/components/parameters/format"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/metrics.metricsAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows those of the agent's metrics that the token may see, as JSON or for Prometheus."}
  "/v1/namespace":
    "put": {"description":"With ACLs on, it needs a management token.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Namespace"}}}},"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Creates or replaces a namespace."}
  "/v1/namespace/{name}":
    "delete": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Deletes a namespace that has nothing left in it."}
    "get": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Namespace"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a namespace."}
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Namespace"}}}},"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Creates or replaces a namespace."}
  "/v1/namespaces":
    "get": {"description":"With ACLs on, it needs no particular right, and shows only what the caller may see.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Namespace"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the namespaces in which the caller has a right."}
  "/v1/node/pool/{name}":
    "delete": {"description":"With ACLs on, it needs delete on the node pool.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Deletes a node pool that has no nodes and no live jobs."}
    "get": {"description":"With ACLs on, it needs read on the node pool.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/NodePool"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a node pool."}
    "put": {"description":"With ACLs on, it needs write on the node pool.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/NodePool"}}}},"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Creates or replaces a node pool."}
  "/v1/node/pool/{name}/jobs":
    "get": {"description":"With ACLs on, it needs read on the node pool, and list-jobs in the namespace.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/meta"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/JobStub"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the jobs of a node pool."}
  "/v1/node/pool/{name}/nodes":
    "get": {"description":"With ACLs on, it needs read on the node pool, and node:read.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/os"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/resources"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/NodeStub"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the nodes of a pool."}
  "/v1/node/pools":
    "get": {"description":"With ACLs on, it needs no particular right, and shows only what the caller may see.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/NodePool"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the node pools that the caller may read."}
    "put": {"description":"With ACLs on, it needs write on the node pool.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/NodePool"}}}},"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Creates or replaces a node pool."}
  "/v1/node/{id}":
    "get": {"description":"With ACLs on, it needs node:read, or the node's own link.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Node"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a node."}
  "/v1/node/{id}/allocations":
    "get": {"description":"With ACLs on, it needs node:read.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/allocations.Full"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a node's allocations, the newest first."}
  "/v1/node/{id}/drain":
    "get": {"description":"With ACLs on, it needs node:read.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"description":"Asks about a drain that stops everything at once.","in":"query","name":"force","required":false,"schema":{"type":"boolean"}},{"$ref":"#/components/parameters/ignore_system"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/no_deadline"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Relocation"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Says what draining a node would do to each allocation on it."}
    "put": {"description":"With ACLs on, it needs node:write, or the node's own link.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/nodes.drainRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/nodes.nodeAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Begins or ends a node's drain. With a preview as Expected, it refuses with 412 if the node has work which that did not name."}
  "/v1/node/{id}/eligibility":
    "put": {"description":"With ACLs on, it needs node:write, or the node's own link.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/nodes.eligibilityRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/nodes.nodeAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Opens or closes a node to new work."}
  "/v1/node/{id}/evaluate":
    "put": {"description":"With ACLs on, it needs node:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/nodes.nodeAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Has the scheduler look again at the jobs on a node."}
  "/v1/node/{id}/purge":
    "put": {"description":"With ACLs on, it needs node:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/nodes.nodeAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Removes a node from the cluster, and ends its certificate."}
  "/v1/nodes":
    "get": {"description":"With ACLs on, it needs node:read.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/os"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/resources"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/NodeStub"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists nodes."}
  "/v1/nodes/usage":
    "get": {"description":"With ACLs on, it needs node:read.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/nodes.nodeUsage"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists nodes with what they offer and what is taken of that."}
  "/v1/notify/test":
    "put": {"description":"With ACLs on, it needs operator:write.","parameters":[{"$ref":"#/components/parameters/receiver"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/history.Delivery"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Has the leader post a trial alert to each receiver, or to one."}
  "/v1/operator/autopilot/configuration":
    "get": {"description":"With ACLs on, it needs operator:read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/AutopilotConfiguration"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows autopilot's settings."}
    "put": {"description":"With ACLs on, it needs operator:write.","parameters":[{"$ref":"#/components/parameters/cas"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/AutopilotConfiguration"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"type":"boolean"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Replaces autopilot's settings."}
  "/v1/operator/autopilot/health":
    "get": {"description":"With ACLs on, it needs operator:read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/operator.clusterHealth"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows the health of every server."}
  "/v1/operator/keyring/key/{id}":
    "delete": {"description":"With ACLs on, it needs operator:keyring-delete.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/force"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/httpapi.IndexAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Removes a data key that is no longer in use."}
  "/v1/operator/keyring/keys":
    "get": {"description":"With ACLs on, it needs operator:keyring-read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/RootKey"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the data keys."}
  "/v1/operator/keyring/rotate":
    "put": {"description":"With ACLs on, it needs operator:keyring-rotate.","parameters":[{"$ref":"#/components/parameters/algo"},{"$ref":"#/components/parameters/full"},{"$ref":"#/components/parameters/publish_time"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/keys.rotateAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Makes a new data key."}
  "/v1/operator/license":
    "get": {"description":"With ACLs on, it needs no token.","responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Answers with no content, since Caravan needs no licence key."}
  "/v1/operator/raft/configuration":
    "get": {"description":"With ACLs on, it needs operator:read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/operator.raftConfiguration"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists Raft's servers."}
  "/v1/operator/raft/hash":
    "get": {"description":"With ACLs on, it needs a management token.","responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/operator.hashAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Gives a hash of this server's rows, to compare with other servers'."}
  "/v1/operator/raft/peer":
    "delete": {"description":"With ACLs on, it needs a management token.","parameters":[{"$ref":"#/components/parameters/address"},{"$ref":"#/components/parameters/id"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Removes a server from Raft."}
  "/v1/operator/raft/transfer-leadership":
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"$ref":"#/components/parameters/address"},{"$ref":"#/components/parameters/id"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/operator.transferAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Hands the leadership to another server."}
  "/v1/operator/scheduler/configuration":
    "get": {"description":"With ACLs on, it needs operator:read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/operator.shownSchedulerConfig"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows the scheduler's settings."}
    "put": {"description":"With ACLs on, it needs operator:write.","parameters":[{"$ref":"#/components/parameters/cas"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/SchedulerConfiguration"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/operator.updateAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Replaces the scheduler's settings."}
  "/v1/operator/snapshot":
    "get": {"description":"With ACLs on, it needs operator:snapshot-save.","responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Gives a snapshot of the cluster's state."}
    "put": {"description":"With ACLs on, it needs a management token.","responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Replaces the cluster's state with a snapshot."}
  "/v1/plugin/csi/{id}":
    "get": {"description":"With ACLs on, it needs plugin:read.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/csi.shownPlugin"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a CSI plugin, and how it is on each node."}
  "/v1/plugins":
    "get": {"description":"With ACLs on, it needs plugin:list.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/CSIPlugin"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists CSI plugins."}
  "/v1/quota":
    "put": {"description":"With ACLs on, it needs quota:write.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Quota"}}}},"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Creates or replaces a quota."}
  "/v1/quota-usages":
    "get": {"description":"With ACLs on, it needs no particular right, and shows only what the caller may see.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/QuotaUsage"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists what this region uses of those quotas."}
  "/v1/quota/usage/{name}":
    "get": {"description":"With ACLs on, it needs quota:read, or a right in a namespace that has the quota.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/QuotaUsage"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows what this region uses of a quota."}
  "/v1/quota/{name}":
    "delete": {"description":"With ACLs on, it needs quota:write.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Deletes a quota that no namespace has."}
    "get": {"description":"With ACLs on, it needs quota:read, or a right in a namespace that has the quota.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Quota"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a quota."}
    "put": {"description":"With ACLs on, it needs quota:write.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/if_index"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Quota"}}}},"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Creates or replaces a quota."}
  "/v1/quotas":
    "get": {"description":"With ACLs on, it needs no particular right, and shows only what the caller may see.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Quota"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the quotas that the caller may read."}
  "/v1/rebalance":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/job"},{"$ref":"#/components/parameters/movable"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Relocation"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Says what a rebalance would move."}
    "put": {"description":"With ACLs on, it needs alloc-lifecycle in the namespace.","parameters":[{"$ref":"#/components/parameters/job"},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/changes.rebalanceRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Relocation"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Moves the allocations whose place is clearly worse than one that is free. With a preview as Expected, it makes just those moves, or refuses with 412."}
  "/v1/regions":
    "get": {"description":"With ACLs on, it needs no token.","responses":{"200":{"content":{"application/json":{"schema":{"items":{"type":"string"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the regions."}
  "/v1/routes":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/job"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/route.Status"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the HTTP routes, with their instances and certificates."}
  "/v1/routes/ca":
    "get": {"description":"With ACLs on, it needs no token.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"type":"string"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Gives the certificate of the cluster's own authority for routes, in PEM."}
  "/v1/scaling/policies":
    "get": {"description":"With ACLs on, it needs list-scaling-policies or read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/job"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"description":"Keeps to the policies whose type begins with this.","in":"query","name":"type","required":false,"schema":{"type":"string"}},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/scaling.scalingPolicyStub"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists scaling policies."}
  "/v1/scaling/policy/{id}":
    "get": {"description":"With ACLs on, it needs read-scaling-policy or read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ScalingPolicy"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a scaling policy."}
  "/v1/search":
    "put": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/search.searchRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"properties":{"Index":{"type":"integer"},"KnownLeader":{"type":"boolean"},"LastContact":{"type":"integer"},"Matches":{"additionalProperties":{"items":{"type":"string"},"type":["array","null"]},"type":["object","null"]},"NextToken":{"type":"string"},"Truncations":{"additionalProperties":{"type":"boolean"},"type":["object","null"]}},"type":"object"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Finds objects by the start of their ID."}
  "/v1/search/fuzzy":
    "put": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/search.searchRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"properties":{"Index":{"type":"integer"},"KnownLeader":{"type":"boolean"},"LastContact":{"type":"integer"},"Matches":{"additionalProperties":{"items":{"$ref":"#/components/schemas/search.fuzzyMatch"},"type":["array","null"]},"type":["object","null"]},"NextToken":{"type":"string"},"Truncations":{"additionalProperties":{"type":"boolean"},"type":["object","null"]}},"type":"object"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Finds objects by a part of their name."}
  "/v1/service/{name}":
    "get": {"description":"With ACLs on, it needs read-job in the namespace, or a workload's or a node's identity.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"description":"Includes the instances that have not yet passed their checks.","in":"query","name":"all","required":false,"schema":{"type":"boolean"}},{"$ref":"#/components/parameters/choose"},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/passing"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/ServiceRegistration"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a service's instances."}
  "/v1/service/{name}/{id}":
    "delete": {"description":"With ACLs on, it needs delete-service-registration in the namespace.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Takes an instance out of the catalog."}
  "/v1/services":
    "get": {"description":"With ACLs on, it needs read-job in the namespace, or a workload's or a node's identity.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/services.namespaceServices"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists services by namespace, with their tags and counts."}
  "/v1/session/create":
    "put": {"description":"With ACLs on, it needs session:write.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/consul.sessionRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/consul.sessionAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Creates a session, which can hold locks on keys."}
  "/v1/session/destroy/{id}":
    "put": {"description":"With ACLs on, it needs session:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"content":{"application/json":{"schema":{"type":"boolean"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Ends a session, and frees its locks."}
  "/v1/session/info/{id}":
    "get": {"description":"With ACLs on, it needs session:read.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.shownSession"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a session."}
  "/v1/session/list":
    "get": {"description":"With ACLs on, it needs session:read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.shownSession"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the sessions."}
  "/v1/session/node/{node}":
    "get": {"description":"With ACLs on, it needs session:read.","parameters":[{"in":"path","name":"node","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.shownSession"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the sessions of a node."}
  "/v1/session/renew/{id}":
    "put": {"description":"With ACLs on, it needs session:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.shownSession"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Renews a session."}
  "/v1/status/leader":
    "get": {"description":"With ACLs on, it needs no token.","parameters":[{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"type":"string"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Gives the leader's address."}
  "/v1/status/peers":
    "get": {"description":"With ACLs on, it needs no token.","responses":{"200":{"content":{"application/json":{"schema":{"items":{"type":"string"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the addresses of Raft's servers."}
  "/v1/system/gc":
    "put": {"description":"With ACLs on, it needs a management token.","responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Collects finished jobs, evaluations, allocations and lost nodes now."}
  "/v1/system/reconcile/summaries":
    "put": {"description":"With ACLs on, it needs a management token.","responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Counts every job's allocations again."}
  "/v1/timeline":
    "get": {"description":"With ACLs on, it needs read-job in the namespace, or node:read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/job"},{"description":"Keeps to these kinds of event, with commas between them.","in":"query","name":"kind","required":false,"schema":{"type":"string"}},{"description":"Gives only the latest so many. The default is 1000.","in":"query","name":"limit","required":false,"schema":{"type":"integer"}},{"$ref":"#/components/parameters/namespace"},{"description":"Keeps to the node with this name, or whose ID begins with this.","in":"query","name":"node","required":false,"schema":{"type":"string"}},{"$ref":"#/components/parameters/since"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/until"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/history.Event"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists what has happened to jobs and nodes, oldest first, each with who or what caused it."}
  "/v1/txn":
    "put": {"description":"With ACLs on, it needs a key rule.","requestBody":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.txnOperation"},"type":["array","null"]}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/consul.txnAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Applies a list of operations on keys: all of them, or none."}
  "/v1/validate/job":
    "put": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.jobRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.validateAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Checks a job, and stores nothing."}
  "/v1/var/{path}":
    "delete": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"path","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/cas"},{"$ref":"#/components/parameters/import"},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Deletes a variable."}
    "get": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"path","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Variable"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a variable with its items."}
    "put": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"path","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/cas"},{"$ref":"#/components/parameters/import"},{"$ref":"#/components/parameters/lock-acquire"},{"$ref":"#/components/parameters/lock-release"},{"$ref":"#/components/parameters/lock-renew"},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Variable"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Variable"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Writes a variable, or takes, renews or releases its lock."}
  "/v1/vars":
    "get": {"description":"With ACLs on, it needs a variables rule for the namespace.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/VariableMetadata"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists variables, without their items."}
  "/v1/volume/csi/{id}":
    "delete": {"description":"With ACLs on, it needs csi-write-volume in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/force"},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Forgets a CSI volume, and leaves its data with the provider."}
    "get": {"description":"With ACLs on, it needs csi-read-volume or csi-mount-volume or read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/csi.shownVolume"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a CSI volume, the allocations that claim it, and where it is attached."}
    "put": {"description":"With ACLs on, it needs plugin:read, and csi-write-volume in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/csi.volumesRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/csi.volumesAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Registers a provider's volume, or updates or expands one."}
  "/v1/volume/csi/{id}/create":
    "put": {"description":"With ACLs on, it needs plugin:read, and csi-write-volume in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/csi.volumesRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/csi.volumesAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Has a provider make a volume, or updates or expands one."}
  "/v1/volume/csi/{id}/delete":
    "delete": {"description":"With ACLs on, it needs plugin:read, and csi-write-volume in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Has a provider delete a volume that nothing uses."}
  "/v1/volume/csi/{id}/detach":
    "delete": {"description":"With ACLs on, it needs plugin:read, and csi-write-volume in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"description":"The ID of the node.","in":"query","name":"node","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Detaches a volume from a node on which no allocation is known to use it."}
  "/v1/volume/host/create":
    "put": {"description":"With ACLs on, it needs host-volume-create in the object's namespace.","parameters":[{"$ref":"#/components/parameters/check"},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/volumes.volumeRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/volumes.volumeAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Has a node make a host volume."}
  "/v1/volume/host/register":
    "put": {"description":"With ACLs on, it needs host-volume-register in the object's namespace.","parameters":[{"$ref":"#/components/parameters/check"},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/volumes.volumeRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/volumes.volumeAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Registers a node's folder as a host volume."}
  "/v1/volume/host/{id}":
    "delete": {"description":"With ACLs on, it needs host-volume-delete in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/force"},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/httpapi.IndexAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Deletes a host volume that no allocation uses."}
    "get": {"description":"With ACLs on, it needs host-volume-read in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/HostVolume"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Shows a host volume, and the allocations that use it."}
  "/v1/volume/host/{id}/export":
    "get": {"description":"With ACLs on, it needs host-volume-write in the object's namespace, and a rule to mount the volume.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/live"},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Gives a host volume's files as a tar archive."}
  "/v1/volume/host/{id}/handover":
    "get": {"description":"With ACLs on, it needs the link of the node to which the volume moves.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/move"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Gives a host volume's files to the node to which it moves."}
  "/v1/volume/host/{id}/import":
    "put": {"description":"With ACLs on, it needs host-volume-write in the object's namespace, and a rule to mount the volume for writing.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/dry_run"},{"$ref":"#/components/parameters/namespace"},{"description":"Removes the files that the volume has.","in":"query","name":"replace","required":false,"schema":{"type":"boolean"}}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Fills a host volume from the tar archive in the body."}
  "/v1/volume/host/{id}/move":
    "delete": {"description":"With ACLs on, it needs host-volume-write in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/httpapi.IndexAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Gives up a move that has not switched over."}
    "put": {"description":"With ACLs on, it needs host-volume-write in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/volumes.moveRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/httpapi.IndexAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Has a host volume copied to another node, verified, and used there."}
  "/v1/volume/host/{id}/source":
    "delete": {"description":"With ACLs on, it needs host-volume-write in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/httpapi.IndexAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Deletes the copy that a move has left behind."}
  "/v1/volumes":
    "get": {"description":"With ACLs on, it needs csi-list-volume or csi-read-volume or csi-mount-volume or list-jobs or host-volume-read in the namespace.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"description":"Keeps to the volumes on this node.","in":"query","name":"node_id","required":false,"schema":{"type":"string"}},{"$ref":"#/components/parameters/node_pool"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/plugin_id"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"description":"The kind of volume: host or csi.","in":"query","name":"type","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/HostVolume"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists dynamic host volumes, or CSI volumes."}
  "/v1/volumes/claim/{id}":
    "delete": {"description":"With ACLs on, it needs host-volume-write in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/httpapi.IndexAnswer"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Frees an allocation's successors from a sticky volume's node."}
  "/v1/volumes/claims":
    "get": {"description":"With ACLs on, it needs host-volume-read in the namespace.","parameters":[{"$ref":"#/components/parameters/claim_id"},{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/job_id"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/task_group"},{"$ref":"#/components/parameters/volume_name"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/volumes.stickyClaim"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the sticky volumes that bind allocations to nodes."}
  "/v1/volumes/external":
    "get": {"description":"With ACLs on, it needs plugin:read, and csi-list-volume or csi-read-volume or csi-mount-volume or list-jobs in the namespace.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/plugin_id"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/csi.externalVolumes"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a provider's volumes."}
  "/v1/volumes/snapshot":
    "delete": {"description":"With ACLs on, it needs plugin:read, and csi-write-volume in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/plugin_id"},{"$ref":"#/components/parameters/snapshot_id"}],"responses":{"200":{"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Has a provider delete a snapshot."}
    "get": {"description":"With ACLs on, it needs plugin:read, and csi-list-volume or csi-read-volume or csi-mount-volume or list-jobs in the namespace.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/plugin_id"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/csi.snapshots"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists a provider's snapshots."}
    "put": {"description":"With ACLs on, it needs plugin:read, and csi-write-volume in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/csi.snapshots"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/csi.snapshots"}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Has a provider make snapshots of volumes."}
  "/v1/why":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/filter"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/next_token"},{"$ref":"#/components/parameters/per_page"},{"$ref":"#/components/parameters/prefix"},{"$ref":"#/components/parameters/reverse"},{"$ref":"#/components/parameters/stale"},{"$ref":"#/components/parameters/wait"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Diagnosis"},"type":["array","null"]}}},"description":"Done."},"default":{"$ref":"#/components/responses/error"}},"summary":"Lists the jobs that are not healthy, with the reasons."}
components:
  securitySchemes:
    "token": {"in":"header","name":"X-Nomad-Token","type":"apiKey"}
  parameters:
    "acquire": {"description":"Writes only if this session gets the key's lock.","in":"query","name":"acquire","required":false,"schema":{"type":"string"}}
    "action": {"description":"The name of the task's action to run.","in":"query","name":"action","required":false,"schema":{"type":"string"}}
    "active": {"description":"Lists only those that are running or paused.","in":"query","name":"active","required":false,"schema":{"type":"boolean"}}
    "address": {"description":"The server's Raft address. Give this or id.","in":"query","name":"address","required":false,"schema":{"type":"string"}}
    "algo": {"description":"The new key's algorithm. Only the default is accepted.","in":"query","name":"algo","required":false,"schema":{"type":"string"}}
    "all": {"description":"Includes the allocations of an earlier job that had this ID.","in":"query","name":"all","required":false,"schema":{"type":"boolean"}}
    "alloc": {"description":"Keeps to the allocations whose ID begins with this.","in":"query","name":"alloc","required":false,"schema":{"type":"string"}}
    "allocID": {"description":"The allocation to run in.","in":"query","name":"allocID","required":true,"schema":{"type":"string"}}
    "by": {"description":"With task, the default, adds up a task's allocations. With alloc, keeps them apart.","in":"query","name":"by","required":false,"schema":{"type":"string"}}
    "cas": {"description":"Writes only if the object's ModifyIndex is still this.","in":"query","name":"cas","required":false,"schema":{"type":"integer"}}
    "check": {"description":"Only checks the request, and changes nothing.","in":"query","name":"check","required":false,"schema":{"type":"boolean"}}
    "children": {"description":"Includes the runs of periodic and parameterized jobs.","in":"query","name":"children","required":false,"schema":{"type":"boolean"}}
    "choose": {"description":"A count and a key with a bar between them. Gives that many instances, the same ones for the same key.","in":"query","name":"choose","required":false,"schema":{"type":"string"}}
    "claim_id": {"description":"Lists only the claim with this ID.","in":"query","name":"claim_id","required":false,"schema":{"type":"string"}}
    "command": {"description":"The program and its arguments, as a JSON list.","in":"query","name":"command","required":false,"schema":{"type":"string"}}
    "dc": {"description":"Keeps to the nodes of this datacenter.","in":"query","name":"dc","required":false,"schema":{"type":"string"}}
    "destination": {"description":"The service that is called.","in":"query","name":"destination","required":true,"schema":{"type":"string"}}
    "diff_tag": {"description":"With diffs, compares each version to the one with this tag.","in":"query","name":"diff_tag","required":false,"schema":{"type":"string"}}
    "diff_version": {"description":"With diffs, compares each version to this one.","in":"query","name":"diff_version","required":false,"schema":{"type":"integer"}}
    "diffs": {"description":"Adds how each version differs from the one before.","in":"query","name":"diffs","required":false,"schema":{"type":"boolean"}}
    "direction": {"description":"With out, the node sends the files. With in, it stores them.","in":"query","name":"direction","required":true,"schema":{"type":"string"}}
    "dry_run": {"description":"Only says whether it would be done.","in":"query","name":"dry_run","required":false,"schema":{"type":"boolean"}}
    "enable": {"description":"Takes the service out of use if true, and puts it back if false.","in":"query","name":"enable","required":true,"schema":{"type":"boolean"}}
    "eval_priority": {"description":"The priority of the evaluation that follows.","in":"query","name":"eval_priority","required":false,"schema":{"type":"integer"}}
    "filter": {"description":"An expression on the answer's fields that each entry must meet.","in":"query","name":"filter","required":false,"schema":{"type":"string"}}
    "flags": {"description":"A number to store beside the value.","in":"query","name":"flags","required":false,"schema":{"type":"integer"}}
    "follow": {"description":"Goes on sending as the file grows.","in":"query","name":"follow","required":false,"schema":{"type":"boolean"}}
    "force": {"description":"Deletes it in spite of what would otherwise keep it.","in":"query","name":"force","required":false,"schema":{"type":"boolean"}}
    "format": {"description":"With prometheus, answers in its text format.","in":"query","name":"format","required":false,"schema":{"type":"string"}}
    "full": {"description":"Also encrypts all that is stored with the new key.","in":"query","name":"full","required":false,"schema":{"type":"boolean"}}
    "global": {"description":"Lists only global tokens.","in":"query","name":"global","required":false,"schema":{"type":"boolean"}}
    "grep": {"description":"Keeps to the lines that match this regular expression.","in":"query","name":"grep","required":false,"schema":{"type":"string"}}
    "group": {"description":"Keeps to the group with this name.","in":"query","name":"group","required":false,"schema":{"type":"string"}}
    "heir": {"description":"The allocation that takes over the disk.","in":"query","name":"heir","required":false,"schema":{"type":"string"}}
    "id": {"description":"The server's ID. Give this or address.","in":"query","name":"id","required":false,"schema":{"type":"string"}}
    "idempotency_token": {"description":"A second request with the same text gets the first one's child, and starts none.","in":"query","name":"idempotency_token","required":false,"schema":{"type":"string"}}
    "if_index": {"description":"Refuses with 412 unless the object's ModifyIndex, or a job's JobModifyIndex, is still this. Zero says that it must not exist.","in":"query","name":"if_index","required":false,"schema":{"type":"integer"}}
    "ignore_system": {"description":"Asks about a drain that leaves system jobs running.","in":"query","name":"ignore_system","required":false,"schema":{"type":"boolean"}}
    "import": {"description":"With a management token, keeps the ID and times that the body brings.","in":"query","name":"import","required":false,"schema":{"type":"boolean"}}
    "include_children": {"description":"Includes the runs of periodic and parameterized jobs.","in":"query","name":"include_children","required":false,"schema":{"type":"boolean"}}
    "index": {"description":"Waits until the answer is newer than this value of X-Nomad-Index.","in":"query","name":"index","required":false,"schema":{"type":"integer"}}
    "job": {"description":"Keeps to the job with this ID.","in":"query","name":"job","required":false,"schema":{"type":"string"}}
    "job_id": {"description":"Keeps to the job with this ID.","in":"query","name":"job_id","required":false,"schema":{"type":"string"}}
    "keep_nodes": {"description":"Lets the nodes that joined with the token stay.","in":"query","name":"keep_nodes","required":false,"schema":{"type":"boolean"}}
    "keys": {"description":"Lists the names of the keys that begin with the path, without values.","in":"query","name":"keys","required":false,"schema":{"type":"boolean"}}
    "limit": {"description":"The most bytes to send.","in":"query","name":"limit","required":false,"schema":{"type":"integer"}}
    "live": {"description":"Gives the files even while an allocation may write to them.","in":"query","name":"live","required":false,"schema":{"type":"boolean"}}
    "lock-acquire": {"description":"Takes the variable's lock.","in":"query","name":"lock-acquire","required":false,"schema":{"type":"boolean"}}
    "lock-release": {"description":"Gives up the lock that the body names.","in":"query","name":"lock-release","required":false,"schema":{"type":"boolean"}}
    "lock-renew": {"description":"Renews the lock that the body names.","in":"query","name":"lock-renew","required":false,"schema":{"type":"boolean"}}
    "log_json": {"description":"Writes each line as JSON.","in":"query","name":"log_json","required":false,"schema":{"type":"boolean"}}
    "log_level": {"description":"The least level to send, such as debug. The default is info.","in":"query","name":"log_level","required":false,"schema":{"type":"string"}}
    "meta": {"description":"Adds each job's meta.","in":"query","name":"meta","required":false,"schema":{"type":"boolean"}}
    "movable": {"description":"Keeps to the jobs whose allocations the caller may move.","in":"query","name":"movable","required":false,"schema":{"type":"boolean"}}
    "move": {"description":"The ID of the volume's move.","in":"query","name":"move","required":true,"schema":{"type":"string"}}
    "name": {"description":"The image's name.","in":"query","name":"name","required":true,"schema":{"type":"string"}}
    "namespace": {"description":"The namespace to work in, or default if none is given. In a list, * means all.","in":"query","name":"namespace","required":false,"schema":{"type":"string"}}
    "next_token": {"description":"Where the page starts: the X-Nomad-NextToken of the page before.","in":"query","name":"next_token","required":false,"schema":{"type":"string"}}
    "no_deadline": {"description":"Asks about a drain that has no deadline.","in":"query","name":"no_deadline","required":false,"schema":{"type":"boolean"}}
    "no_shutdown_delay": {"description":"Stops the tasks without waiting for their shutdown_delay.","in":"query","name":"no_shutdown_delay","required":false,"schema":{"type":"boolean"}}
    "node": {"description":"The name of the server to remove.","in":"query","name":"node","required":true,"schema":{"type":"string"}}
    "node-meta": {"description":"Keeps to the nodes that have each key:value in their meta.","in":"query","name":"node-meta","required":false,"schema":{"items":{"type":"string"},"type":"array"}}
    "node_id": {"description":"The node that is to answer, in place of the agent that is asked.","in":"query","name":"node_id","required":false,"schema":{"type":"string"}}
    "node_pool": {"description":"Keeps to this node pool.","in":"query","name":"node_pool","required":false,"schema":{"type":"string"}}
    "note": {"description":"The check's output.","in":"query","name":"note","required":false,"schema":{"type":"string"}}
    "ns": {"description":"The namespace, as Consul's clients name it.","in":"query","name":"ns","required":false,"schema":{"type":"string"}}
    "offset": {"description":"How many bytes to skip.","in":"query","name":"offset","required":false,"schema":{"type":"integer"}}
    "origin": {"description":"Where offset counts from: start or end.","in":"query","name":"origin","required":false,"schema":{"type":"string"}}
    "os": {"description":"Adds the name of each node's operating system.","in":"query","name":"os","required":false,"schema":{"type":"boolean"}}
    "parent": {"description":"Lists only the runs of this job.","in":"query","name":"parent","required":false,"schema":{"type":"string"}}
    "passing": {"description":"Leaves out instances that fail a check.","in":"query","name":"passing","required":false,"schema":{"type":"boolean"}}
    "path": {"description":"The file or folder, from the allocation's folder.","in":"query","name":"path","required":false,"schema":{"type":"string"}}
    "payloads": {"description":"With false, sends events without their objects.","in":"query","name":"payloads","required":false,"schema":{"type":"boolean"}}
    "per_page": {"description":"The most entries in one answer.","in":"query","name":"per_page","required":false,"schema":{"type":"integer"}}
    "plain": {"description":"Sends the bytes as they are, in place of JSON frames.","in":"query","name":"plain","required":false,"schema":{"type":"boolean"}}
    "plugin_id": {"description":"The ID of the CSI plugin.","in":"query","name":"plugin_id","required":false,"schema":{"type":"string"}}
    "points": {"description":"The most steps in each series. The default is 60.","in":"query","name":"points","required":false,"schema":{"type":"integer"}}
    "port": {"description":"The port's number or label.","in":"query","name":"port","required":true,"schema":{"type":"string"}}
    "prefix": {"description":"Keeps to those whose ID or name begins with this.","in":"query","name":"prefix","required":false,"schema":{"type":"string"}}
    "prune": {"description":"Also removes the server from the list of members at once.","in":"query","name":"prune","required":false,"schema":{"type":"boolean"}}
    "publish_time": {"description":"When the new key comes into use, in nanoseconds since 1970. Until then it is only published.","in":"query","name":"publish_time","required":false,"schema":{"type":"integer"}}
    "purge": {"description":"Also removes the job and its history.","in":"query","name":"purge","required":false,"schema":{"type":"boolean"}}
    "raw": {"description":"Answers with the value alone.","in":"query","name":"raw","required":false,"schema":{"type":"boolean"}}
    "reason": {"description":"Why the service is out of use.","in":"query","name":"reason","required":false,"schema":{"type":"string"}}
    "receiver": {"description":"Keeps to the notify block with this name.","in":"query","name":"receiver","required":false,"schema":{"type":"string"}}
    "recurse": {"description":"Applies to all keys that begin with the path.","in":"query","name":"recurse","required":false,"schema":{"type":"boolean"}}
    "related": {"description":"Adds the evaluations that led to this one or followed from it.","in":"query","name":"related","required":false,"schema":{"type":"boolean"}}
    "release": {"description":"Writes only if this session holds the key's lock, and gives the lock up.","in":"query","name":"release","required":false,"schema":{"type":"string"}}
    "replace": {"description":"With false, refuses to overwrite one that exists.","in":"query","name":"replace","required":false,"schema":{"type":"boolean"}}
    "replace-existing-checks": {"description":"Removes the service's checks that the body lacks.","in":"query","name":"replace-existing-checks","required":false,"schema":{"type":"boolean"}}
    "reschedule": {"description":"Has the allocation replaced by its group's reschedule policy.","in":"query","name":"reschedule","required":false,"schema":{"type":"boolean"}}
    "resources": {"description":"Adds each entry's resources.","in":"query","name":"resources","required":false,"schema":{"type":"boolean"}}
    "reverse": {"description":"Lists in the opposite order.","in":"query","name":"reverse","required":false,"schema":{"type":"boolean"}}
    "seconds": {"description":"How long a CPU profile or a trace runs.","in":"query","name":"seconds","required":false,"schema":{"type":"integer"}}
    "separator": {"description":"With keys, cuts each name after the first such text that follows the path.","in":"query","name":"separator","required":false,"schema":{"type":"string"}}
    "server_id": {"description":"The server that is to answer: its ID, its name, or leader.","in":"query","name":"server_id","required":false,"schema":{"type":"string"}}
    "since": {"description":"The earliest time: a duration before now, such as 8h, or a time as in RFC 3339.","in":"query","name":"since","required":false,"schema":{"type":"string"}}
    "snapshot_id": {"description":"The provider's ID of the snapshot.","in":"query","name":"snapshot_id","required":true,"schema":{"type":"string"}}
    "source": {"description":"The service that calls.","in":"query","name":"source","required":true,"schema":{"type":"string"}}
    "stale": {"description":"Lets a server answer without asking the leader, so the answer may be out of date.","in":"query","name":"stale","required":false,"schema":{"type":"boolean"}}
    "status": {"description":"Keeps to those with this status.","in":"query","name":"status","required":false,"schema":{"type":"string"}}
    "stream": {"description":"Keeps to stdout or stderr.","in":"query","name":"stream","required":false,"schema":{"type":"string"}}
    "tag": {"description":"Keeps to the instances that have each of these tags.","in":"query","name":"tag","required":false,"schema":{"items":{"type":"string"},"type":"array"}}
    "tail": {"description":"Gives only the last so many lines of what is stored.","in":"query","name":"tail","required":false,"schema":{"type":"integer"}}
    "tail_bytes": {"description":"Gives only the last so many bytes of each stream that is stored.","in":"query","name":"tail_bytes","required":false,"schema":{"type":"integer"}}
    "task": {"description":"The name of the task.","in":"query","name":"task","required":false,"schema":{"type":"string"}}
    "task_group": {"description":"Keeps to the group with this name.","in":"query","name":"task_group","required":false,"schema":{"type":"string"}}
    "task_states": {"description":"With false, leaves out the states of tasks.","in":"query","name":"task_states","required":false,"schema":{"type":"boolean"}}
    "topic": {"description":"What to follow, as Topic or Topic:key. The default is all.","in":"query","name":"topic","required":false,"schema":{"items":{"type":"string"},"type":"array"}}
    "tty": {"description":"Gives the command a terminal.","in":"query","name":"tty","required":false,"schema":{"type":"boolean"}}
    "until": {"description":"The latest time, written as since is.","in":"query","name":"until","required":false,"schema":{"type":"string"}}
    "user": {"description":"The user to act as, in place of the task's.","in":"query","name":"user","required":false,"schema":{"type":"string"}}
    "version": {"description":"The job's version.","in":"query","name":"version","required":true,"schema":{"type":"integer"}}
    "volume_name": {"description":"Keeps to the volume with this name.","in":"query","name":"volume_name","required":false,"schema":{"type":"string"}}
    "wait": {"description":"The longest that a request with an index waits, such as 30s.","in":"query","name":"wait","required":false,"schema":{"type":"string"}}
  responses:
    "error": {"content":{"text/plain":{"schema":{"type":"string"}}},"description":"The cause, as text: 400 for a bad request, 403 for a missing permission, 404 for no such object, 429 for too many requests, and 500 for other refusals and faults."}
  schemas:
    ACLAuthMethod:
      type: object
      properties:
        "Config": {"anyOf":[{"$ref":"#/components/schemas/ACLAuthMethodConfig"},{"type":"null"}]}
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"format":"date-time","type":"string"}
        "Default": {"type":"boolean"}
        "MaxTokenTTL": {}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"format":"date-time","type":"string"}
        "Name": {"type":"string"}
        "TokenLocality": {"type":"string"}
        "TokenNameFormat": {"type":"string"}
        "Type": {"type":"string"}
    ACLAuthMethodConfig:
      type: object
      properties:
        "AllowedRedirectURIs": {"items":{"type":"string"},"type":["array","null"]}
        "BoundAudiences": {"items":{"type":"string"},"type":["array","null"]}
        "BoundIssuer": {"items":{"type":"string"},"type":["array","null"]}
        "ClaimMappings": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "ClockSkewLeeway": {}
        "DiscoveryCaPem": {"items":{"type":"string"},"type":["array","null"]}
        "ExpirationLeeway": {}
        "JWKSCACert": {"type":"string"}
        "JWKSURL": {"type":"string"}
        "JWTValidationPubKeys": {"items":{"type":"string"},"type":["array","null"]}
        "ListClaimMappings": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "NotBeforeLeeway": {}
        "OIDCClientAssertion": {"additionalProperties":{},"type":["object","null"]}
        "OIDCClientID": {"type":"string"}
        "OIDCClientSecret": {"type":"string"}
        "OIDCDisableUserInfo": {"type":"boolean"}
        "OIDCDiscoveryURL": {"type":"string"}
        "OIDCEnablePKCE": {"type":"boolean"}
        "OIDCScopes": {"items":{"type":"string"},"type":["array","null"]}
        "SigningAlgs": {"items":{"type":"string"},"type":["array","null"]}
        "VerboseLogging": {"type":"boolean"}
    ACLBindingRule:
      type: object
      properties:
        "AuthMethod": {"type":"string"}
        "BindName": {"type":"string"}
        "BindType": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"format":"date-time","type":"string"}
        "Description": {"type":"string"}
        "ID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"format":"date-time","type":"string"}
        "Selector": {"type":"string"}
    ACLPolicy:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "Description": {"type":"string"}
        "JobACL": {"anyOf":[{"$ref":"#/components/schemas/JobACL"},{"type":"null"}]}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
        "Rules": {"type":"string"}
    ACLPolicyLink:
      type: object
      properties:
        "Name": {"type":"string"}
    ACLRole:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "Description": {"type":"string"}
        "ID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
        "Policies": {"items":{"anyOf":[{"$ref":"#/components/schemas/ACLPolicyLink"},{"type":"null"}]},"type":["array","null"]}
    ACLRoleLink:
      type: object
      properties:
        "ID": {"type":"string"}
        "Name": {"type":"string"}
    ACLToken:
      type: object
      properties:
        "AccessorID": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"format":"date-time","type":"string"}
        "ExpirationTTL": {}
        "ExpirationTime": {"anyOf":[{"format":"date-time","type":"string"},{"type":"null"}]}
        "Global": {"type":"boolean"}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
        "Policies": {"items":{"type":"string"},"type":["array","null"]}
        "Roles": {"items":{"anyOf":[{"$ref":"#/components/schemas/ACLRoleLink"},{"type":"null"}]},"type":["array","null"]}
        "SecretID": {"type":"string"}
        "Type": {"type":"string"}
    Action:
      type: object
      properties:
        "Args": {"items":{"type":"string"},"type":["array","null"]}
        "Command": {"type":"string"}
        "Name": {"type":"string"}
    Affinity:
      type: object
      properties:
        "Job": {"type":"string"}
        "LTarget": {"type":"string"}
        "Operand": {"type":"string"}
        "RTarget": {"type":"string"}
        "Weight": {"anyOf":[{"type":"integer"},{"type":"null"}]}
    AllocDeploymentStatus:
      type: object
      properties:
        "Canary": {"type":"boolean"}
        "Healthy": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
        "ModifyIndex": {"type":"integer"}
        "Reason": {"type":"string"}
        "Timestamp": {"format":"date-time","type":"string"}
    AllocNetworkStatus:
      type: object
      properties:
        "Address": {"type":"string"}
        "AddressIPv6": {"type":"string"}
        "DNS": {"anyOf":[{"$ref":"#/components/schemas/DNSConfig"},{"type":"null"}]}
        "InterfaceName": {"type":"string"}
    AllocState:
      type: object
      properties:
        "Field": {"type":"integer"}
        "Time": {"format":"date-time","type":"string"}
        "Value": {"type":"string"}
    AllocatedCpuResources:
      type: object
      properties:
        "CpuShares": {"type":"integer"}
        "ReservedCores": {"items":{"type":"integer"},"type":["array","null"]}
    AllocatedDeviceResource:
      type: object
      properties:
        "DeviceIDs": {"items":{"type":"string"},"type":["array","null"]}
        "MemoryMB": {"type":"integer"}
        "Name": {"type":"string"}
        "Type": {"type":"string"}
        "Vendor": {"type":"string"}
    AllocatedMemoryResources:
      type: object
      properties:
        "MemoryMB": {"type":"integer"}
        "MemoryMaxMB": {"type":"integer"}
        "NUMANode": {"anyOf":[{"type":"integer"},{"type":"null"}]}
    AllocatedResources:
      type: object
      properties:
        "Shared": {"$ref":"#/components/schemas/AllocatedSharedResources"}
        "TaskLifecycles": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/TaskLifecycle"},{"type":"null"}]},"type":["object","null"]}
        "Tasks": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/AllocatedTaskResources"},{"type":"null"}]},"type":["object","null"]}
    AllocatedSharedResources:
      type: object
      properties:
        "CSIClaims": {"items":{"$ref":"#/components/schemas/CSIClaim"},"type":["array","null"]}
        "DiskMB": {"type":"integer"}
        "Networks": {"items":{"anyOf":[{"$ref":"#/components/schemas/NetworkResource"},{"type":"null"}]},"type":["array","null"]}
        "Ports": {"items":{"$ref":"#/components/schemas/PortMapping"},"type":["array","null"]}
        "VolumeClaims": {"items":{"$ref":"#/components/schemas/VolumeClaim"},"type":["array","null"]}
    AllocatedTaskResources:
      type: object
      properties:
        "Cpu": {"$ref":"#/components/schemas/AllocatedCpuResources"}
        "Devices": {"items":{"anyOf":[{"$ref":"#/components/schemas/AllocatedDeviceResource"},{"type":"null"}]},"type":["array","null"]}
        "Memory": {"$ref":"#/components/schemas/AllocatedMemoryResources"}
        "Networks": {"items":{"anyOf":[{"$ref":"#/components/schemas/NetworkResource"},{"type":"null"}]},"type":["array","null"]}
    Allocation:
      type: object
      properties:
        "AllocModifyIndex": {"type":"integer"}
        "AllocStates": {"items":{"anyOf":[{"$ref":"#/components/schemas/AllocState"},{"type":"null"}]},"type":["array","null"]}
        "AllocatedResources": {"anyOf":[{"$ref":"#/components/schemas/AllocatedResources"},{"type":"null"}]}
        "Checks": {"items":{"anyOf":[{"$ref":"#/components/schemas/CheckStatus"},{"type":"null"}]},"type":["array","null"]}
        "ClientDescription": {"type":"string"}
        "ClientStatus": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"type":"integer"}
        "DeploymentID": {"type":"string"}
        "DeploymentStatus": {"anyOf":[{"$ref":"#/components/schemas/AllocDeploymentStatus"},{"type":"null"}]}
        "DesiredDescription": {"type":"string"}
        "DesiredStatus": {"type":"string"}
        "DesiredTransition": {"$ref":"#/components/schemas/DesiredTransition"}
        "EvalID": {"type":"string"}
        "FinishTime": {"type":"integer"}
        "FollowupEvalID": {"type":"string"}
        "ID": {"type":"string"}
        "Job": {"anyOf":[{"$ref":"#/components/schemas/Job"},{"type":"null"}]}
        "JobID": {"type":"string"}
        "JobModifyIndex": {"type":"integer"}
        "JobType": {"type":"string"}
        "JobVersion": {"type":"integer"}
        "MayFinish": {"type":"boolean"}
        "Metrics": {"anyOf":[{"$ref":"#/components/schemas/AllocationMetric"},{"type":"null"}]}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"type":"integer"}
        "Move": {"anyOf":[{"$ref":"#/components/schemas/Move"},{"type":"null"}]}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "NetworkStatus": {"anyOf":[{"$ref":"#/components/schemas/AllocNetworkStatus"},{"type":"null"}]}
        "NextAllocation": {"type":"string"}
        "NodeID": {"type":"string"}
        "NodeName": {"type":"string"}
        "Predeploy": {"type":"boolean"}
        "PreemptedAllocations": {"items":{"type":"string"},"type":["array","null"]}
        "PreemptedByAllocation": {"type":"string"}
        "PreviousAllocation": {"type":"string"}
        "Pulled": {"type":"boolean"}
        "RescheduleTracker": {"anyOf":[{"$ref":"#/components/schemas/RescheduleTracker"},{"type":"null"}]}
        "RestartOrder": {"anyOf":[{"$ref":"#/components/schemas/RestartOrder"},{"type":"null"}]}
        "Restarted": {"anyOf":[{"$ref":"#/components/schemas/RestartResult"},{"type":"null"}]}
        "Takeover": {"anyOf":[{"$ref":"#/components/schemas/Takeover"},{"type":"null"}]}
        "TaskGroup": {"type":"string"}
        "TaskStates": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/TaskState"},{"type":"null"}]},"type":["object","null"]}
        "Turn": {"anyOf":[{"$ref":"#/components/schemas/Turn"},{"type":"null"}]}
        "TurnAnswer": {"anyOf":[{"$ref":"#/components/schemas/TurnAnswer"},{"type":"null"}]}
    AllocationMetric:
      type: object
      properties:
        "AllocationTime": {"description":"nanoseconds","type":"integer"}
        "ClassExhausted": {"additionalProperties":{"type":"integer"},"type":["object","null"]}
        "ClassFiltered": {"additionalProperties":{"type":"integer"},"type":["object","null"]}
        "CoalescedFailures": {"type":"integer"}
        "ConstraintFiltered": {"additionalProperties":{"type":"integer"},"type":["object","null"]}
        "DimensionExhausted": {"additionalProperties":{"type":"integer"},"type":["object","null"]}
        "NodePool": {"type":"string"}
        "NodesAvailable": {"additionalProperties":{"type":"integer"},"type":["object","null"]}
        "NodesEvaluated": {"type":"integer"}
        "NodesExhausted": {"type":"integer"}
        "NodesFiltered": {"type":"integer"}
        "NodesInPool": {"type":"integer"}
        "QuotaExhausted": {"items":{"type":"string"},"type":["array","null"]}
        "ResourcesExhausted": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/Resources"},{"type":"null"}]},"type":["object","null"]}
        "ScoreMetaData": {"items":{"anyOf":[{"$ref":"#/components/schemas/NodeScoreMeta"},{"type":"null"}]},"type":["array","null"]}
        "Scores": {"additionalProperties":{"type":"number"},"type":["object","null"]}
    AllocationStub:
      type: object
      properties:
        "AllocatedResources": {"anyOf":[{"$ref":"#/components/schemas/AllocatedResources"},{"type":"null"}]}
        "ClientDescription": {"type":"string"}
        "ClientStatus": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"type":"integer"}
        "DeploymentStatus": {"anyOf":[{"$ref":"#/components/schemas/AllocDeploymentStatus"},{"type":"null"}]}
        "DesiredDescription": {"type":"string"}
        "DesiredStatus": {"type":"string"}
        "DesiredTransition": {"$ref":"#/components/schemas/DesiredTransition"}
        "EvalID": {"type":"string"}
        "FollowupEvalID": {"type":"string"}
        "ID": {"type":"string"}
        "JobID": {"type":"string"}
        "JobType": {"type":"string"}
        "JobVersion": {"type":"integer"}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"type":"integer"}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "NextAllocation": {"type":"string"}
        "NodeID": {"type":"string"}
        "NodeName": {"type":"string"}
        "Predeploy": {"type":"boolean"}
        "PreemptedAllocations": {"items":{"type":"string"},"type":["array","null"]}
        "PreemptedByAllocation": {"type":"string"}
        "RescheduleTracker": {"anyOf":[{"$ref":"#/components/schemas/RescheduleTracker"},{"type":"null"}]}
        "TaskGroup": {"type":"string"}
        "TaskStates": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/TaskState"},{"type":"null"}]},"type":["object","null"]}
    AutoScaling:
      type: object
      properties:
        "CPU": {"type":"integer"}
        "DownAfter": {"description":"nanoseconds","type":"integer"}
        "Idle": {"description":"nanoseconds","type":"integer"}
        "Memory": {"type":"integer"}
        "Requests": {"type":"integer"}
    AutopilotConfiguration:
      type: object
      properties:
        "CleanupDeadServers": {"type":"boolean"}
        "CreateIndex": {"type":"integer"}
        "DisableUpgradeMigration": {"type":"boolean"}
        "EnableCustomUpgrades": {"type":"boolean"}
        "EnableRedundancyZones": {"type":"boolean"}
        "LastContactThreshold": {}
        "MaxTrailingLogs": {"type":"integer"}
        "MinQuorum": {"type":"integer"}
        "ModifyIndex": {"type":"integer"}
        "ServerStabilizationTime": {}
    CNIConfig:
      type: object
      properties:
        "Args": {"additionalProperties":{"type":"string"},"type":["object","null"]}
    CSIAttachment:
      type: object
      properties:
        "Boot": {"type":"string"}
        "ByController": {"type":"boolean"}
        "Capacity": {"type":"integer"}
        "CreateIndex": {"type":"integer"}
        "ExternalNodeID": {"type":"string"}
        "Forced": {"type":"boolean"}
        "Holders": {"items":{"$ref":"#/components/schemas/CSIHolder"},"type":["array","null"]}
        "ModifyIndex": {"type":"integer"}
        "Namespace": {"type":"string"}
        "NodeID": {"type":"string"}
        "PluginID": {"type":"string"}
        "State": {"type":"string"}
        "Step": {"type":"integer"}
        "Trouble": {"type":"string"}
        "Use": {"$ref":"#/components/schemas/CSIUse"}
        "Via": {"type":"string"}
        "ViaSince": {"format":"date-time","type":"string"}
        "VolumeID": {"type":"string"}
    CSIClaim:
      type: object
      properties:
        "AccessMode": {"type":"string"}
        "AttachmentMode": {"type":"string"}
        "PluginID": {"type":"string"}
        "VolumeID": {"type":"string"}
        "Writes": {"type":"boolean"}
    CSIControllerInfo:
      type: object
      properties:
        "SupportsAttachDetach": {"type":"boolean"}
        "SupportsClone": {"type":"boolean"}
        "SupportsCondition": {"type":"boolean"}
        "SupportsCreateDelete": {"type":"boolean"}
        "SupportsCreateDeleteSnapshot": {"type":"boolean"}
        "SupportsExpand": {"type":"boolean"}
        "SupportsGet": {"type":"boolean"}
        "SupportsGetCapacity": {"type":"boolean"}
        "SupportsListSnapshots": {"type":"boolean"}
        "SupportsListVolumes": {"type":"boolean"}
        "SupportsListVolumesAttachedNodes": {"type":"boolean"}
        "SupportsReadOnlyAttach": {"type":"boolean"}
    CSIHolder:
      type: object
      properties:
        "AllocID": {"type":"string"}
        "StopsAfter": {"description":"nanoseconds","type":"integer"}
        "Use": {"$ref":"#/components/schemas/CSIUse"}
    CSIInfo:
      type: object
      properties:
        "AllocID": {"type":"string"}
        "ControllerInfo": {"anyOf":[{"$ref":"#/components/schemas/CSIControllerInfo"},{"type":"null"}]}
        "HealthDescription": {"type":"string"}
        "Healthy": {"type":"boolean"}
        "NodeInfo": {"anyOf":[{"$ref":"#/components/schemas/CSINodeInfo"},{"type":"null"}]}
        "PluginID": {"type":"string"}
        "Provider": {"type":"string"}
        "ProviderVersion": {"type":"string"}
        "RequiresControllerPlugin": {"type":"boolean"}
        "RequiresTopologies": {"type":"boolean"}
        "UpdateTime": {"format":"date-time","type":"string"}
    CSIMountOptions:
      type: object
      properties:
        "FSType": {"type":"string"}
        "MountFlags": {"items":{"type":"string"},"type":["array","null"]}
    CSINodeInfo:
      type: object
      properties:
        "AccessibleTopology": {"anyOf":[{"$ref":"#/components/schemas/CSITopology"},{"type":"null"}]}
        "ID": {"type":"string"}
        "MaxVolumes": {"type":"integer"}
        "RequiresNodeStageVolume": {"type":"boolean"}
        "SupportsCondition": {"type":"boolean"}
        "SupportsExpand": {"type":"boolean"}
        "SupportsStats": {"type":"boolean"}
    CSIPlugin:
      type: object
      properties:
        "ControllerRequired": {"type":"boolean"}
        "ControllersExpected": {"type":"integer"}
        "ControllersHealthy": {"type":"integer"}
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"type":"integer"}
        "ID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"type":"integer"}
        "NodesExpected": {"type":"integer"}
        "NodesHealthy": {"type":"integer"}
        "Provider": {"type":"string"}
        "Version": {"type":"string"}
    CSITopology:
      type: object
      properties:
        "Segments": {"additionalProperties":{"type":"string"},"type":["object","null"]}
    CSITopologyRequest:
      type: object
      properties:
        "Preferred": {"items":{"anyOf":[{"$ref":"#/components/schemas/CSITopology"},{"type":"null"}]},"type":["array","null"]}
        "Required": {"items":{"anyOf":[{"$ref":"#/components/schemas/CSITopology"},{"type":"null"}]},"type":["array","null"]}
    CSIUse:
      type: object
      properties:
        "AccessMode": {"type":"string"}
        "AttachmentMode": {"type":"string"}
        "Writes": {"type":"boolean"}
    ChangeScript:
      type: object
      properties:
        "Args": {"items":{"type":"string"},"type":["array","null"]}
        "Command": {"type":"string"}
        "FailOnError": {"type":"boolean"}
        "RunOnFirstRender": {"type":"boolean"}
        "Timeout": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
    CheckRestart:
      type: object
      properties:
        "Grace": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "IgnoreWarnings": {"type":"boolean"}
        "Limit": {"type":"integer"}
    CheckStatus:
      type: object
      properties:
        "Check": {"type":"string"}
        "Group": {"type":"string"}
        "ID": {"type":"string"}
        "Mode": {"type":"string"}
        "Output": {"type":"string"}
        "Passed": {"type":"boolean"}
        "Service": {"type":"string"}
        "Since": {"type":"integer"}
        "Status": {"type":"string"}
        "StatusCode": {"type":"integer"}
        "Target": {"type":"string"}
        "Task": {"type":"string"}
        "Timestamp": {"type":"integer"}
    ChildrenSummary:
      type: object
      properties:
        "Dead": {"type":"integer"}
        "Pending": {"type":"integer"}
        "Running": {"type":"integer"}
    Constraint:
      type: object
      properties:
        "Job": {"type":"string"}
        "LTarget": {"type":"string"}
        "Operand": {"type":"string"}
        "RTarget": {"type":"string"}
    Consul:
      type: object
      properties:
        "Cluster": {"type":"string"}
        "Namespace": {"type":"string"}
        "Partition": {"type":"string"}
    ConsulConnect:
      type: object
      properties:
        "Gateway": {"anyOf":[{"$ref":"#/components/schemas/ConsulGateway"},{"type":"null"}]}
        "Native": {"type":"boolean"}
        "SidecarService": {"anyOf":[{"$ref":"#/components/schemas/ConsulSidecarService"},{"type":"null"}]}
        "SidecarTask": {"anyOf":[{"$ref":"#/components/schemas/SidecarTask"},{"type":"null"}]}
    ConsulExposeConfig:
      type: object
      properties:
        "Path": {"items":{"anyOf":[{"$ref":"#/components/schemas/ConsulExposePath"},{"type":"null"}]},"type":["array","null"]}
        "Paths": {"items":{"anyOf":[{"$ref":"#/components/schemas/ConsulExposePath"},{"type":"null"}]},"type":["array","null"]}
    ConsulExposePath:
      type: object
      properties:
        "ListenerPort": {"type":"string"}
        "LocalPathPort": {"type":"integer"}
        "Path": {"type":"string"}
        "Protocol": {"type":"string"}
    ConsulGateway:
      type: object
      properties:
        "Ingress": {"anyOf":[{"$ref":"#/components/schemas/ConsulIngressConfigEntry"},{"type":"null"}]}
        "Mesh": {"anyOf":[{"properties":{},"type":"object"},{"type":"null"}]}
        "Proxy": {"anyOf":[{"$ref":"#/components/schemas/ConsulGatewayProxy"},{"type":"null"}]}
        "Terminating": {"anyOf":[{"$ref":"#/components/schemas/ConsulTerminatingConfigEntry"},{"type":"null"}]}
    ConsulGatewayBindAddress:
      type: object
      properties:
        "Address": {"type":"string"}
        "Name": {"type":"string"}
        "Port": {"type":"integer"}
    ConsulGatewayProxy:
      type: object
      properties:
        "Config": {"additionalProperties":{},"type":["object","null"]}
        "ConnectTimeout": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "EnvoyDNSDiscoveryType": {"type":"string"}
        "EnvoyGatewayBindAddresses": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/ConsulGatewayBindAddress"},{"type":"null"}]},"type":["object","null"]}
        "EnvoyGatewayBindTaggedAddresses": {"type":"boolean"}
        "EnvoyGatewayNoDefaultBind": {"type":"boolean"}
    ConsulGatewayTLSConfig:
      type: object
      properties:
        "CipherSuites": {"items":{"type":"string"},"type":["array","null"]}
        "Enabled": {"type":"boolean"}
        "SDS": {"anyOf":[{"$ref":"#/components/schemas/ConsulGatewayTLSSDSConfig"},{"type":"null"}]}
        "TLSMaxVersion": {"type":"string"}
        "TLSMinVersion": {"type":"string"}
    ConsulGatewayTLSSDSConfig:
      type: object
      properties:
        "CertResource": {"type":"string"}
        "ClusterName": {"type":"string"}
    ConsulHTTPHeaderModifiers:
      type: object
      properties:
        "Add": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Remove": {"items":{"type":"string"},"type":["array","null"]}
        "Set": {"additionalProperties":{"type":"string"},"type":["object","null"]}
    ConsulIngressConfigEntry:
      type: object
      properties:
        "Listeners": {"items":{"anyOf":[{"$ref":"#/components/schemas/ConsulIngressListener"},{"type":"null"}]},"type":["array","null"]}
        "TLS": {"anyOf":[{"$ref":"#/components/schemas/ConsulGatewayTLSConfig"},{"type":"null"}]}
    ConsulIngressListener:
      type: object
      properties:
        "Port": {"type":"integer"}
        "Protocol": {"type":"string"}
        "Services": {"items":{"anyOf":[{"$ref":"#/components/schemas/ConsulIngressService"},{"type":"null"}]},"type":["array","null"]}
    ConsulIngressService:
      type: object
      properties:
        "Hosts": {"items":{"type":"string"},"type":["array","null"]}
        "MaxConcurrentRequests": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "MaxConnections": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "MaxPendingRequests": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "Name": {"type":"string"}
        "RequestHeaders": {"anyOf":[{"$ref":"#/components/schemas/ConsulHTTPHeaderModifiers"},{"type":"null"}]}
        "ResponseHeaders": {"anyOf":[{"$ref":"#/components/schemas/ConsulHTTPHeaderModifiers"},{"type":"null"}]}
        "TLS": {"anyOf":[{"$ref":"#/components/schemas/ConsulGatewayTLSConfig"},{"type":"null"}]}
    ConsulLinkedService:
      type: object
      properties:
        "CAFile": {"type":"string"}
        "CertFile": {"type":"string"}
        "KeyFile": {"type":"string"}
        "Name": {"type":"string"}
        "SNI": {"type":"string"}
    ConsulMeshGateway:
      type: object
      properties:
        "Mode": {"type":"string"}
    ConsulProxy:
      type: object
      properties:
        "Config": {"additionalProperties":{},"type":["object","null"]}
        "Expose": {"anyOf":[{"$ref":"#/components/schemas/ConsulExposeConfig"},{"type":"null"}]}
        "ExposeConfig": {"anyOf":[{"$ref":"#/components/schemas/ConsulExposeConfig"},{"type":"null"}]}
        "LocalServiceAddress": {"type":"string"}
        "LocalServicePort": {"type":"integer"}
        "TransparentProxy": {"anyOf":[{"$ref":"#/components/schemas/ConsulTransparentProxy"},{"type":"null"}]}
        "Upstreams": {"items":{"anyOf":[{"$ref":"#/components/schemas/ConsulUpstream"},{"type":"null"}]},"type":["array","null"]}
    ConsulSidecarService:
      type: object
      properties:
        "DisableDefaultTCPCheck": {"type":"boolean"}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Port": {"type":"string"}
        "Proxy": {"anyOf":[{"$ref":"#/components/schemas/ConsulProxy"},{"type":"null"}]}
        "Tags": {"items":{"type":"string"},"type":["array","null"]}
    ConsulTerminatingConfigEntry:
      type: object
      properties:
        "Services": {"items":{"anyOf":[{"$ref":"#/components/schemas/ConsulLinkedService"},{"type":"null"}]},"type":["array","null"]}
    ConsulTransparentProxy:
      type: object
      properties:
        "ExcludeInboundPorts": {"items":{"type":"string"},"type":["array","null"]}
        "ExcludeOutboundCIDRs": {"items":{"type":"string"},"type":["array","null"]}
        "ExcludeOutboundPorts": {"items":{"type":"integer"},"type":["array","null"]}
        "ExcludeUIDs": {"items":{"type":"string"},"type":["array","null"]}
        "NoDNS": {"type":"boolean"}
        "OutboundPort": {"type":"integer"}
        "UID": {"type":"string"}
    ConsulUpstream:
      type: object
      properties:
        "Config": {"additionalProperties":{},"type":["object","null"]}
        "Datacenter": {"type":"string"}
        "DestinationName": {"type":"string"}
        "DestinationNamespace": {"type":"string"}
        "DestinationPartition": {"type":"string"}
        "DestinationPeer": {"type":"string"}
        "DestinationType": {"type":"string"}
        "LocalBindAddress": {"type":"string"}
        "LocalBindPort": {"type":"integer"}
        "LocalBindSocketMode": {"type":"string"}
        "LocalBindSocketPath": {"type":"string"}
        "MeshGateway": {"$ref":"#/components/schemas/ConsulMeshGateway"}
    DNSConfig:
      type: object
      properties:
        "Options": {"items":{"type":"string"},"type":["array","null"]}
        "Searches": {"items":{"type":"string"},"type":["array","null"]}
        "Servers": {"items":{"type":"string"},"type":["array","null"]}
    Dependency:
      type: object
      properties:
        "Condition": {"type":"string"}
        "Group": {"type":"string"}
        "Job": {"type":"string"}
        "Service": {"type":"string"}
    Deployment:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"type":"integer"}
        "EvalPriority": {"type":"integer"}
        "ID": {"type":"string"}
        "IsMultiregion": {"type":"boolean"}
        "JobCreateIndex": {"type":"integer"}
        "JobID": {"type":"string"}
        "JobModifyIndex": {"type":"integer"}
        "JobSpecModifyIndex": {"type":"integer"}
        "JobVersion": {"type":"integer"}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"type":"integer"}
        "Namespace": {"type":"string"}
        "Status": {"type":"string"}
        "StatusDescription": {"type":"string"}
        "TaskGroups": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/DeploymentState"},{"type":"null"}]},"type":["object","null"]}
    DeploymentState:
      type: object
      properties:
        "AutoPromote": {"type":"boolean"}
        "AutoRevert": {"type":"boolean"}
        "DesiredCanaries": {"type":"integer"}
        "DesiredTotal": {"type":"integer"}
        "HealthyAllocs": {"type":"integer"}
        "PlacedAllocs": {"type":"integer"}
        "PlacedCanaries": {"items":{"type":"string"},"type":["array","null"]}
        "ProgressDeadline": {"description":"nanoseconds","type":"integer"}
        "Promoted": {"type":"boolean"}
        "RequireProgressBy": {"format":"date-time","type":"string"}
        "UnhealthyAllocs": {"type":"integer"}
    DesiredTransition:
      type: object
      properties:
        "ForceReschedule": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
        "Migrate": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
        "MigrateDisablePlacement": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
        "NoShutdownDelay": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
        "Reschedule": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
    DesiredUpdates:
      type: object
      properties:
        "Canary": {"type":"integer"}
        "DestructiveUpdate": {"type":"integer"}
        "Disconnect": {"type":"integer"}
        "Ignore": {"type":"integer"}
        "InPlaceUpdate": {"type":"integer"}
        "Migrate": {"type":"integer"}
        "Place": {"type":"integer"}
        "Preemptions": {"type":"integer"}
        "Reconnect": {"type":"integer"}
        "RescheduleLater": {"type":"integer"}
        "RescheduleNow": {"type":"integer"}
        "Stop": {"type":"integer"}
    DeviceAttribute:
      type: object
      properties:
        "Bool": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
        "Float": {"anyOf":[{"type":"number"},{"type":"null"}]}
        "Int": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "String": {"anyOf":[{"type":"string"},{"type":"null"}]}
        "Unit": {"type":"string"}
    Diagnosis:
      type: object
      properties:
        "AllocID": {"type":"string"}
        "Findings": {"items":{"$ref":"#/components/schemas/Finding"},"type":["array","null"]}
        "JobID": {"type":"string"}
        "Namespace": {"type":"string"}
        "Summary": {"type":"string"}
        "Verdict": {"type":"string"}
    DisconnectStrategy:
      type: object
      properties:
        "LostAfter": {"description":"nanoseconds","type":"integer"}
        "Reconcile": {"type":"string"}
        "Replace": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
        "StopOnClientAfter": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
    DispatchPayloadConfig:
      type: object
      properties:
        "File": {"type":"string"}
    DrainMetadata:
      type: object
      properties:
        "AccessorID": {"type":"string"}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "StartedAt": {"format":"date-time","type":"string"}
        "Status": {"type":"string"}
        "UpdatedAt": {"format":"date-time","type":"string"}
    DrainSpec:
      type: object
      properties:
        "Deadline": {"description":"nanoseconds","type":"integer"}
        "IgnoreSystemJobs": {"type":"boolean"}
    DrainStrategy:
      type: object
      properties:
        "Deadline": {"description":"nanoseconds","type":"integer"}
        "ForceDeadline": {"format":"date-time","type":"string"}
        "IgnoreSystemJobs": {"type":"boolean"}
        "StartedAt": {"format":"date-time","type":"string"}
    DriverInfo:
      type: object
      properties:
        "Attributes": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Detected": {"type":"boolean"}
        "HealthDescription": {"type":"string"}
        "Healthy": {"type":"boolean"}
        "UpdateTime": {"format":"date-time","type":"string"}
    EphemeralDisk:
      type: object
      properties:
        "Migrate": {"type":"boolean"}
        "SizeMB": {"type":"integer"}
        "Sticky": {"type":"boolean"}
    Evaluation:
      type: object
      properties:
        "BlockedEval": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"type":"integer"}
        "DeploymentID": {"type":"string"}
        "FailedTGAllocs": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/AllocationMetric"},{"type":"null"}]},"type":["object","null"]}
        "Findings": {"items":{"$ref":"#/components/schemas/Finding"},"type":["array","null"]}
        "ID": {"type":"string"}
        "JobID": {"type":"string"}
        "JobModifyIndex": {"type":"integer"}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"type":"integer"}
        "Namespace": {"type":"string"}
        "NextEval": {"type":"string"}
        "NodeID": {"type":"string"}
        "NodeModifyIndex": {"type":"integer"}
        "PlanAnnotations": {"anyOf":[{"$ref":"#/components/schemas/PlanAnnotations"},{"type":"null"}]}
        "PreviousEval": {"type":"string"}
        "Priority": {"type":"integer"}
        "QueuedAllocations": {"additionalProperties":{"type":"integer"},"type":["object","null"]}
        "QuotaLimitReached": {"type":"string"}
        "SnapshotIndex": {"type":"integer"}
        "Status": {"type":"string"}
        "StatusDescription": {"type":"string"}
        "TriggeredBy": {"type":"string"}
        "Type": {"type":"string"}
        "WaitUntil": {"format":"date-time","type":"string"}
    FieldDiff:
      type: object
      properties:
        "Annotations": {"items":{"type":"string"},"type":["array","null"]}
        "Name": {"type":"string"}
        "New": {"type":"string"}
        "Old": {"type":"string"}
        "Type": {"type":"string"}
    Finding:
      type: object
      properties:
        "AllocID": {"type":"string"}
        "Count": {"type":"integer"}
        "Cure": {"type":"string"}
        "Detail": {"type":"string"}
        "Group": {"type":"string"}
        "Kind": {"type":"string"}
        "Message": {"type":"string"}
        "Task": {"type":"string"}
    GroupSummary:
      type: object
      properties:
        "Complete": {"type":"integer"}
        "Failed": {"type":"integer"}
        "Lost": {"type":"integer"}
        "Queued": {"type":"integer"}
        "Running": {"type":"integer"}
        "Starting": {"type":"integer"}
        "Unknown": {"type":"integer"}
    HostNetworkInfo:
      type: object
      properties:
        "CIDR": {"type":"string"}
        "Interface": {"type":"string"}
        "Name": {"type":"string"}
        "ReservedPorts": {"type":"string"}
    HostVolume:
      type: object
      properties:
        "Allocations": {"items":{"anyOf":[{"$ref":"#/components/schemas/AllocationStub"},{"type":"null"}]},"type":["array","null"]}
        "CapacityBytes": {"type":"integer"}
        "Constraints": {"items":{"anyOf":[{"$ref":"#/components/schemas/Constraint"},{"type":"null"}]},"type":["array","null"]}
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"type":"integer"}
        "HostPath": {"type":"string"}
        "ID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"type":"integer"}
        "Move": {"anyOf":[{"$ref":"#/components/schemas/VolumeMove"},{"type":"null"}]}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "NodeID": {"type":"string"}
        "NodePool": {"type":"string"}
        "Parameters": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "PluginID": {"type":"string"}
        "RequestedCapabilities": {"items":{"anyOf":[{"$ref":"#/components/schemas/HostVolumeCapability"},{"type":"null"}]},"type":["array","null"]}
        "RequestedCapacityMaxBytes": {"type":"integer"}
        "RequestedCapacityMinBytes": {"type":"integer"}
        "Source": {"anyOf":[{"$ref":"#/components/schemas/VolumeSource"},{"type":"null"}]}
        "State": {"type":"string"}
    HostVolumeCapability:
      type: object
      properties:
        "AccessMode": {"type":"string"}
        "AttachmentMode": {"type":"string"}
    HostVolumeInfo:
      type: object
      properties:
        "ID": {"type":"string"}
        "Name": {"type":"string"}
        "Path": {"type":"string"}
        "ReadOnly": {"type":"boolean"}
    Intention:
      type: object
      properties:
        "Action": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "Description": {"type":"string"}
        "Destination": {"$ref":"#/components/schemas/MeshName"}
        "ModifyIndex": {"type":"integer"}
        "Precedence": {"type":"integer"}
        "Source": {"$ref":"#/components/schemas/MeshName"}
    IntentionCheck:
      type: object
      properties:
        "Allowed": {"type":"boolean"}
        "Destination": {"$ref":"#/components/schemas/MeshName"}
        "Intention": {"anyOf":[{"$ref":"#/components/schemas/Intention"},{"type":"null"}]}
        "Source": {"$ref":"#/components/schemas/MeshName"}
    Job:
      type: object
      properties:
        "Affinities": {"items":{"anyOf":[{"$ref":"#/components/schemas/Affinity"},{"type":"null"}]},"type":["array","null"]}
        "AllAtOnce": {"type":"boolean"}
        "Constraints": {"items":{"anyOf":[{"$ref":"#/components/schemas/Constraint"},{"type":"null"}]},"type":["array","null"]}
        "ConsulNamespace": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "Datacenters": {"items":{"type":"string"},"type":["array","null"]}
        "DispatchIdempotencyToken": {"type":"string"}
        "Dispatched": {"type":"boolean"}
        "ID": {"type":"string"}
        "JobModifyIndex": {"type":"integer"}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Migrate": {"anyOf":[{"$ref":"#/components/schemas/MigrateStrategy"},{"type":"null"}]}
        "ModifyIndex": {"type":"integer"}
        "Multiregion": {"anyOf":[{"$ref":"#/components/schemas/Multiregion"},{"type":"null"}]}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "NodePool": {"type":"string"}
        "NomadTokenID": {"type":"string"}
        "ParameterizedJob": {"anyOf":[{"$ref":"#/components/schemas/ParameterizedJobConfig"},{"type":"null"}]}
        "ParentID": {"type":"string"}
        "Payload": {"contentEncoding":"base64","type":["string","null"]}
        "Periodic": {"anyOf":[{"$ref":"#/components/schemas/PeriodicConfig"},{"type":"null"}]}
        "Priority": {"type":"integer"}
        "Queued": {"type":"boolean"}
        "Region": {"type":"string"}
        "Reschedule": {"anyOf":[{"$ref":"#/components/schemas/ReschedulePolicy"},{"type":"null"}]}
        "Spreads": {"items":{"anyOf":[{"$ref":"#/components/schemas/Spread"},{"type":"null"}]},"type":["array","null"]}
        "Stable": {"type":"boolean"}
        "Status": {"type":"string"}
        "StatusDescription": {"type":"string"}
        "Stop": {"type":"boolean"}
        "SubmitTime": {"type":"integer"}
        "TaskGroups": {"items":{"anyOf":[{"$ref":"#/components/schemas/TaskGroup"},{"type":"null"}]},"type":["array","null"]}
        "Type": {"type":"string"}
        "UI": {"anyOf":[{"$ref":"#/components/schemas/JobUIConfig"},{"type":"null"}]}
        "Update": {"anyOf":[{"$ref":"#/components/schemas/UpdateStrategy"},{"type":"null"}]}
        "VaultNamespace": {"type":"string"}
        "Version": {"type":"integer"}
        "VersionTag": {"anyOf":[{"$ref":"#/components/schemas/JobVersionTag"},{"type":"null"}]}
    JobACL:
      type: object
      properties:
        "Group": {"type":"string"}
        "JobID": {"type":"string"}
        "Namespace": {"type":"string"}
        "Task": {"type":"string"}
    JobDiff:
      type: object
      properties:
        "Fields": {"items":{"anyOf":[{"$ref":"#/components/schemas/FieldDiff"},{"type":"null"}]},"type":["array","null"]}
        "ID": {"type":"string"}
        "Objects": {"items":{"anyOf":[{"$ref":"#/components/schemas/ObjectDiff"},{"type":"null"}]},"type":["array","null"]}
        "TaskGroups": {"items":{"anyOf":[{"$ref":"#/components/schemas/TaskGroupDiff"},{"type":"null"}]},"type":["array","null"]}
        "Type": {"type":"string"}
    JobPlan:
      type: object
      properties:
        "Annotations": {"anyOf":[{"$ref":"#/components/schemas/PlanAnnotations"},{"type":"null"}]}
        "CreatedEvals": {"items":{"anyOf":[{"$ref":"#/components/schemas/Evaluation"},{"type":"null"}]},"type":["array","null"]}
        "Diff": {"anyOf":[{"$ref":"#/components/schemas/JobDiff"},{"type":"null"}]}
        "FailedTGAllocs": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/AllocationMetric"},{"type":"null"}]},"type":["object","null"]}
        "Findings": {"items":{"$ref":"#/components/schemas/Finding"},"type":["array","null"]}
        "JobModifyIndex": {"type":"integer"}
        "NextPeriodicLaunch": {"anyOf":[{"format":"date-time","type":"string"},{"type":"null"}]}
        "Warnings": {"type":"string"}
    JobStub:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "Datacenters": {"items":{"type":"string"},"type":["array","null"]}
        "ID": {"type":"string"}
        "JobModifyIndex": {"type":"integer"}
        "JobSummary": {"anyOf":[{"$ref":"#/components/schemas/JobSummary"},{"type":"null"}]}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "ModifyIndex": {"type":"integer"}
        "Multiregion": {"anyOf":[{"$ref":"#/components/schemas/Multiregion"},{"type":"null"}]}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "NodePool": {"type":"string"}
        "ParameterizedJob": {"type":"boolean"}
        "ParentID": {"type":"string"}
        "Periodic": {"type":"boolean"}
        "Priority": {"type":"integer"}
        "Status": {"type":"string"}
        "StatusDescription": {"type":"string"}
        "Stop": {"type":"boolean"}
        "SubmitTime": {"type":"integer"}
        "Type": {"type":"string"}
    JobSubmission:
      type: object
      properties:
        "Format": {"type":"string"}
        "JobID": {"type":"string"}
        "JobModifyIndex": {"type":"integer"}
        "Namespace": {"type":"string"}
        "Source": {"type":"string"}
        "VariableFlags": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Variables": {"type":"string"}
        "Version": {"type":"integer"}
    JobSummary:
      type: object
      properties:
        "Children": {"$ref":"#/components/schemas/ChildrenSummary"}
        "CreateIndex": {"type":"integer"}
        "JobID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "Namespace": {"type":"string"}
        "Summary": {"additionalProperties":{"$ref":"#/components/schemas/GroupSummary"},"type":["object","null"]}
    JobUIConfig:
      type: object
      properties:
        "Description": {"type":"string"}
        "Links": {"items":{"anyOf":[{"$ref":"#/components/schemas/JobUILink"},{"type":"null"}]},"type":["array","null"]}
    JobUILink:
      type: object
      properties:
        "Label": {"type":"string"}
        "Url": {"type":"string"}
    JobVersionTag:
      type: object
      properties:
        "Description": {"type":"string"}
        "Name": {"type":"string"}
        "TaggedTime": {"type":"integer"}
    KVPair:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "Flags": {"type":"integer"}
        "Key": {"type":"string"}
        "LockIndex": {"type":"integer"}
        "ModifyIndex": {"type":"integer"}
        "Session": {"type":"string"}
        "Value": {"contentEncoding":"base64","type":["string","null"]}
    LogConfig:
      type: object
      properties:
        "Disabled": {"type":"boolean"}
        "Enabled": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
        "MaxFileSizeMB": {"type":"integer"}
        "MaxFiles": {"type":"integer"}
    MeshAuthorityStatus:
      type: object
      properties:
        "Active": {"type":"boolean"}
        "Certificate": {"type":"string"}
        "Created": {"format":"date-time","type":"string"}
        "ID": {"type":"string"}
    MeshName:
      type: object
      properties:
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
    MeshServiceStatus:
      type: object
      properties:
        "Healthy": {"type":"integer"}
        "Instances": {"type":"integer"}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
    MeshStatus:
      type: object
      properties:
        "Authorities": {"items":{"$ref":"#/components/schemas/MeshAuthorityStatus"},"type":["array","null"]}
        "DefaultAllow": {"type":"boolean"}
        "Services": {"items":{"$ref":"#/components/schemas/MeshServiceStatus"},"type":["array","null"]}
        "Upstreams": {"items":{"$ref":"#/components/schemas/MeshUpstreamStatus"},"type":["array","null"]}
    MeshUpstreamStatus:
      type: object
      properties:
        "Allowed": {"type":"boolean"}
        "Destination": {"$ref":"#/components/schemas/MeshName"}
        "Healthy": {"type":"integer"}
        "Intention": {"anyOf":[{"$ref":"#/components/schemas/Intention"},{"type":"null"}]}
        "JobID": {"type":"string"}
        "Source": {"$ref":"#/components/schemas/MeshName"}
    MigrateStrategy:
      type: object
      properties:
        "HealthCheck": {"type":"string"}
        "HealthyDeadline": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "MaxParallel": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "MaxSurge": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "MinHealthyTime": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
    Move:
      type: object
      properties:
        "GivenUp": {"type":"boolean"}
        "NodeID": {"type":"string"}
        "RestartID": {"type":"string"}
        "Surge": {"type":"boolean"}
        "Until": {"format":"date-time","type":"string"}
    Multiregion:
      type: object
      properties:
        "Regions": {"items":{"anyOf":[{"$ref":"#/components/schemas/MultiregionRegion"},{"type":"null"}]},"type":["array","null"]}
        "Strategy": {"anyOf":[{"$ref":"#/components/schemas/MultiregionStrategy"},{"type":"null"}]}
    MultiregionRegion:
      type: object
      properties:
        "Count": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "Datacenters": {"items":{"type":"string"},"type":["array","null"]}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Name": {"type":"string"}
        "NodePool": {"type":"string"}
    MultiregionStrategy:
      type: object
      properties:
        "MaxParallel": {"type":"integer"}
        "OnFailure": {"type":"string"}
    NUMANode:
      type: object
      properties:
        "Cores": {"items":{"type":"integer"},"type":["array","null"]}
        "ID": {"type":"integer"}
        "MemoryMB": {"type":"integer"}
    NUMAResource:
      type: object
      properties:
        "Affinity": {"type":"string"}
        "Devices": {"items":{"type":"string"},"type":["array","null"]}
    Namespace:
      type: object
      properties:
        "Capabilities": {"anyOf":[{"$ref":"#/components/schemas/NamespaceCapabilities"},{"type":"null"}]}
        "ConsulConfiguration": {"anyOf":[{"$ref":"#/components/schemas/NamespaceChoice"},{"type":"null"}]}
        "CreateIndex": {"type":"integer"}
        "Description": {"type":"string"}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
        "NodePoolConfiguration": {"anyOf":[{"$ref":"#/components/schemas/NamespaceChoice"},{"type":"null"}]}
        "OptionalExtraClaims": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Quota": {"type":"string"}
        "RequiredExtraClaims": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "VaultConfiguration": {"anyOf":[{"$ref":"#/components/schemas/NamespaceChoice"},{"type":"null"}]}
    NamespaceCapabilities:
      type: object
      properties:
        "DisabledNetworkModes": {"items":{"type":"string"},"type":["array","null"]}
        "DisabledTaskDrivers": {"items":{"type":"string"},"type":["array","null"]}
        "EnabledNetworkModes": {"items":{"type":"string"},"type":["array","null"]}
        "EnabledTaskDrivers": {"items":{"type":"string"},"type":["array","null"]}
    NamespaceChoice:
      type: object
      properties:
        "Allowed": {"items":{"type":"string"},"type":["array","null"]}
        "Default": {"type":"string"}
        "Denied": {"items":{"type":"string"},"type":["array","null"]}
    NetworkResource:
      type: object
      properties:
        "Aliases": {"items":{"type":"string"},"type":["array","null"]}
        "CIDR": {"type":"string"}
        "CNI": {"anyOf":[{"$ref":"#/components/schemas/CNIConfig"},{"type":"null"}]}
        "DNS": {"anyOf":[{"$ref":"#/components/schemas/DNSConfig"},{"type":"null"}]}
        "Device": {"type":"string"}
        "DynamicPorts": {"items":{"$ref":"#/components/schemas/Port"},"type":["array","null"]}
        "Hostname": {"type":"string"}
        "IP": {"type":"string"}
        "Internal": {"type":"boolean"}
        "MBits": {"type":"integer"}
        "Mode": {"type":"string"}
        "ReservedPorts": {"items":{"$ref":"#/components/schemas/Port"},"type":["array","null"]}
        "Segments": {"items":{"type":"string"},"type":["array","null"]}
    Node:
      type: object
      properties:
        "Attributes": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "CSIControllerPlugins": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/CSIInfo"},{"type":"null"}]},"type":["object","null"]}
        "CSINodePlugins": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/CSIInfo"},{"type":"null"}]},"type":["object","null"]}
        "CgroupParent": {"type":"string"}
        "ComputedClass": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "Datacenter": {"type":"string"}
        "Drain": {"type":"boolean"}
        "DrainStrategy": {"anyOf":[{"$ref":"#/components/schemas/DrainStrategy"},{"type":"null"}]}
        "Drivers": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/DriverInfo"},{"type":"null"}]},"type":["object","null"]}
        "Events": {"items":{"anyOf":[{"$ref":"#/components/schemas/NodeEvent"},{"type":"null"}]},"type":["array","null"]}
        "GCVolumesOnNodeGC": {"type":"boolean"}
        "HTTPAddr": {"type":"string"}
        "HostNetworks": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/HostNetworkInfo"},{"type":"null"}]},"type":["object","null"]}
        "HostVolumes": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/HostVolumeInfo"},{"type":"null"}]},"type":["object","null"]}
        "ID": {"type":"string"}
        "LastDrain": {"anyOf":[{"$ref":"#/components/schemas/DrainMetadata"},{"type":"null"}]}
        "Links": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
        "NodeClass": {"type":"string"}
        "NodeMaxAllocs": {"type":"integer"}
        "NodePool": {"type":"string"}
        "NodeResources": {"anyOf":[{"$ref":"#/components/schemas/NodeResources"},{"type":"null"}]}
        "ReservedResources": {"anyOf":[{"$ref":"#/components/schemas/NodeReservedResources"},{"type":"null"}]}
        "SchedulingEligibility": {"type":"string"}
        "SecretID": {"type":"string"}
        "Status": {"type":"string"}
        "StatusDescription": {"type":"string"}
        "StatusUpdatedAt": {"type":"integer"}
        "TLSEnabled": {"type":"boolean"}
    NodeCpuResources:
      type: object
      properties:
        "CpuShares": {"type":"integer"}
        "ReservableCpuCores": {"items":{"type":"integer"},"type":["array","null"]}
        "TotalCpuCores": {"type":"integer"}
    NodeDevice:
      type: object
      properties:
        "HealthDescription": {"type":"string"}
        "Healthy": {"type":"boolean"}
        "ID": {"type":"string"}
        "Locality": {"anyOf":[{"$ref":"#/components/schemas/NodeDeviceLocality"},{"type":"null"}]}
    NodeDeviceLocality:
      type: object
      properties:
        "NUMANode": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "PciBusID": {"type":"string"}
    NodeDeviceResource:
      type: object
      properties:
        "Attributes": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/DeviceAttribute"},{"type":"null"}]},"type":["object","null"]}
        "Instances": {"items":{"anyOf":[{"$ref":"#/components/schemas/NodeDevice"},{"type":"null"}]},"type":["array","null"]}
        "Name": {"type":"string"}
        "Type": {"type":"string"}
        "Vendor": {"type":"string"}
    NodeDiskResources:
      type: object
      properties:
        "DiskMB": {"type":"integer"}
    NodeEvent:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "Details": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Message": {"type":"string"}
        "Subsystem": {"type":"string"}
        "Timestamp": {"format":"date-time","type":"string"}
    NodeMemoryResources:
      type: object
      properties:
        "MemoryMB": {"type":"integer"}
    NodeNetworkAddress:
      type: object
      properties:
        "Address": {"type":"string"}
        "Alias": {"type":"string"}
        "Family": {"type":"string"}
        "Gateway": {"type":"string"}
        "ReservedPorts": {"type":"string"}
    NodeNetworkResource:
      type: object
      properties:
        "Addresses": {"items":{"$ref":"#/components/schemas/NodeNetworkAddress"},"type":["array","null"]}
        "Device": {"type":"string"}
        "MacAddress": {"type":"string"}
        "Mode": {"type":"string"}
        "Speed": {"type":"integer"}
    NodePool:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "Description": {"type":"string"}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
        "NodeIdentityTTL": {"type":"integer"}
        "SchedulerConfiguration": {"anyOf":[{"$ref":"#/components/schemas/NodePoolSchedulerConfiguration"},{"type":"null"}]}
    NodePoolSchedulerConfiguration:
      type: object
      properties:
        "MemoryOversubscriptionEnabled": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
        "SchedulerAlgorithm": {"type":"string"}
    NodeReservedCpuResources:
      type: object
      properties:
        "CpuShares": {"type":"integer"}
        "ReservedCpuCores": {"items":{"type":"integer"},"type":["array","null"]}
    NodeReservedNetworkResources:
      type: object
      properties:
        "ReservedHostPorts": {"type":"string"}
    NodeReservedResources:
      type: object
      properties:
        "Cpu": {"$ref":"#/components/schemas/NodeReservedCpuResources"}
        "Disk": {"$ref":"#/components/schemas/NodeDiskResources"}
        "Memory": {"$ref":"#/components/schemas/NodeMemoryResources"}
        "Networks": {"$ref":"#/components/schemas/NodeReservedNetworkResources"}
    NodeResources:
      type: object
      properties:
        "Cpu": {"$ref":"#/components/schemas/NodeCpuResources"}
        "Devices": {"items":{"anyOf":[{"$ref":"#/components/schemas/NodeDeviceResource"},{"type":"null"}]},"type":["array","null"]}
        "Disk": {"$ref":"#/components/schemas/NodeDiskResources"}
        "MaxDynamicPort": {"type":"integer"}
        "Memory": {"$ref":"#/components/schemas/NodeMemoryResources"}
        "MinDynamicPort": {"type":"integer"}
        "NUMA": {"items":{"$ref":"#/components/schemas/NUMANode"},"type":["array","null"]}
        "Networks": {"items":{"anyOf":[{"$ref":"#/components/schemas/NetworkResource"},{"type":"null"}]},"type":["array","null"]}
        "NodeNetworks": {"items":{"anyOf":[{"$ref":"#/components/schemas/NodeNetworkResource"},{"type":"null"}]},"type":["array","null"]}
    NodeScoreMeta:
      type: object
      properties:
        "NodeID": {"type":"string"}
        "NormScore": {"type":"number"}
        "Scores": {"additionalProperties":{"type":"number"},"type":["object","null"]}
    NodeStub:
      type: object
      properties:
        "Address": {"type":"string"}
        "Attributes": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "CreateIndex": {"type":"integer"}
        "Datacenter": {"type":"string"}
        "Drain": {"type":"boolean"}
        "Drivers": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/DriverInfo"},{"type":"null"}]},"type":["object","null"]}
        "HostVolumes": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/HostVolumeInfo"},{"type":"null"}]},"type":["object","null"]}
        "ID": {"type":"string"}
        "LastDrain": {"anyOf":[{"$ref":"#/components/schemas/DrainMetadata"},{"type":"null"}]}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
        "NodeClass": {"type":"string"}
        "NodePool": {"type":"string"}
        "NodeResources": {"anyOf":[{"$ref":"#/components/schemas/NodeResources"},{"type":"null"}]}
        "ReservedResources": {"anyOf":[{"$ref":"#/components/schemas/NodeReservedResources"},{"type":"null"}]}
        "SchedulingEligibility": {"type":"string"}
        "Status": {"type":"string"}
        "StatusDescription": {"type":"string"}
        "Version": {"type":"string"}
    ObjectDiff:
      type: object
      properties:
        "Fields": {"items":{"anyOf":[{"$ref":"#/components/schemas/FieldDiff"},{"type":"null"}]},"type":["array","null"]}
        "Name": {"type":"string"}
        "Objects": {"items":{"anyOf":[{"$ref":"#/components/schemas/ObjectDiff"},{"type":"null"}]},"type":["array","null"]}
        "Type": {"type":"string"}
    OneTimeToken:
      type: object
      properties:
        "AccessorID": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "ExpiresAt": {"format":"date-time","type":"string"}
        "ModifyIndex": {"type":"integer"}
        "OneTimeSecretID": {"type":"string"}
    ParameterizedJobConfig:
      type: object
      properties:
        "MaxConcurrent": {"type":"integer"}
        "MetaOptional": {"items":{"type":"string"},"type":["array","null"]}
        "MetaRequired": {"items":{"type":"string"},"type":["array","null"]}
        "Payload": {"type":"string"}
    PeriodicConfig:
      type: object
      properties:
        "Enabled": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
        "ProhibitOverlap": {"type":"boolean"}
        "Spec": {"type":"string"}
        "SpecType": {"type":"string"}
        "Specs": {"items":{"type":"string"},"type":["array","null"]}
        "TimeZone": {"type":"string"}
    PlanAnnotations:
      type: object
      properties:
        "DesiredTGUpdates": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/DesiredUpdates"},{"type":"null"}]},"type":["object","null"]}
        "PreemptedAllocs": {"items":{"anyOf":[{"$ref":"#/components/schemas/AllocationStub"},{"type":"null"}]},"type":["array","null"]}
    Port:
      type: object
      properties:
        "HostNetwork": {"type":"string"}
        "IgnoreCollision": {"type":"boolean"}
        "Label": {"type":"string"}
        "To": {"type":"integer"}
        "Value": {"type":"integer"}
    PortMapping:
      type: object
      properties:
        "HostIP": {"type":"string"}
        "IgnoreCollision": {"type":"boolean"}
        "Label": {"type":"string"}
        "To": {"type":"integer"}
        "Value": {"type":"integer"}
    PreemptionConfig:
      type: object
      properties:
        "BatchSchedulerEnabled": {"type":"boolean"}
        "ServiceSchedulerEnabled": {"type":"boolean"}
        "SysBatchSchedulerEnabled": {"type":"boolean"}
        "SystemSchedulerEnabled": {"type":"boolean"}
    Problem:
      type: object
      properties:
        "Cure": {"type":"string"}
        "Detail": {"type":"string"}
        "Kind": {"type":"string"}
        "Message": {"type":"string"}
        "Task": {"type":"string"}
    Quota:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "Description": {"type":"string"}
        "Limits": {"items":{"anyOf":[{"$ref":"#/components/schemas/QuotaLimit"},{"type":"null"}]},"type":["array","null"]}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
    QuotaDevice:
      type: object
      properties:
        "Count": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "Name": {"type":"string"}
    QuotaLimit:
      type: object
      properties:
        "Hash": {"contentEncoding":"base64","type":["string","null"]}
        "Region": {"type":"string"}
        "RegionLimit": {"anyOf":[{"$ref":"#/components/schemas/QuotaResources"},{"type":"null"}]}
        "VariablesLimit": {"anyOf":[{"type":"integer"},{"type":"null"}]}
    QuotaPool:
      type: object
      properties:
        "CPU": {"type":"integer"}
        "Cores": {"type":"integer"}
        "Devices": {"items":{"anyOf":[{"$ref":"#/components/schemas/QuotaDevice"},{"type":"null"}]},"type":["array","null"]}
        "MemoryMB": {"type":"integer"}
        "MemoryMaxMB": {"type":"integer"}
        "NodePool": {"type":"string"}
        "SecretsMB": {"type":"integer"}
        "Storage": {"anyOf":[{"$ref":"#/components/schemas/QuotaStorage"},{"type":"null"}]}
    QuotaResources:
      type: object
      properties:
        "CPU": {"type":"integer"}
        "Cores": {"type":"integer"}
        "Devices": {"items":{"anyOf":[{"$ref":"#/components/schemas/QuotaDevice"},{"type":"null"}]},"type":["array","null"]}
        "MemoryMB": {"type":"integer"}
        "MemoryMaxMB": {"type":"integer"}
        "NodePools": {"items":{"anyOf":[{"$ref":"#/components/schemas/QuotaPool"},{"type":"null"}]},"type":["array","null"]}
        "SecretsMB": {"type":"integer"}
        "Storage": {"anyOf":[{"$ref":"#/components/schemas/QuotaStorage"},{"type":"null"}]}
    QuotaStorage:
      type: object
      properties:
        "HostVolumesMB": {"type":"integer"}
        "VariablesMB": {"type":"integer"}
    QuotaUsage:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
        "Used": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/QuotaLimit"},{"type":"null"}]},"type":["object","null"]}
    RegistrationCheck:
      type: object
      properties:
        "ID": {"type":"string"}
        "Name": {"type":"string"}
        "Output": {"type":"string"}
        "Status": {"type":"string"}
        "Type": {"type":"string"}
    Relocation:
      type: object
      properties:
        "AllocID": {"type":"string"}
        "From": {"type":"string"}
        "JobID": {"type":"string"}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "Outcome": {"type":"string"}
        "Reason": {"type":"string"}
        "StartsFirst": {"type":"boolean"}
        "To": {"type":"string"}
    RequestedDevice:
      type: object
      properties:
        "Affinities": {"items":{"anyOf":[{"$ref":"#/components/schemas/Affinity"},{"type":"null"}]},"type":["array","null"]}
        "Constraints": {"items":{"anyOf":[{"$ref":"#/components/schemas/Constraint"},{"type":"null"}]},"type":["array","null"]}
        "Count": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "MemoryMB": {"type":"integer"}
        "Name": {"type":"string"}
    RescheduleEvent:
      type: object
      properties:
        "Delay": {"description":"nanoseconds","type":"integer"}
        "PrevAllocID": {"type":"string"}
        "PrevNodeID": {"type":"string"}
        "RescheduleTime": {"type":"integer"}
    ReschedulePolicy:
      type: object
      properties:
        "Attempts": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "Delay": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "DelayFunction": {"type":"string"}
        "Interval": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "MaxDelay": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "Unlimited": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
    RescheduleTracker:
      type: object
      properties:
        "Events": {"items":{"anyOf":[{"$ref":"#/components/schemas/RescheduleEvent"},{"type":"null"}]},"type":["array","null"]}
        "LastReschedule": {"type":"string"}
    Resources:
      type: object
      properties:
        "CPU": {"type":"integer"}
        "Cores": {"type":"integer"}
        "Devices": {"items":{"anyOf":[{"$ref":"#/components/schemas/RequestedDevice"},{"type":"null"}]},"type":["array","null"]}
        "DiskMB": {"type":"integer"}
        "IOPS": {"type":"integer"}
        "MemoryMB": {"type":"integer"}
        "MemoryMaxMB": {"type":"integer"}
        "NUMA": {"anyOf":[{"$ref":"#/components/schemas/NUMAResource"},{"type":"null"}]}
        "Networks": {"items":{"anyOf":[{"$ref":"#/components/schemas/NetworkResource"},{"type":"null"}]},"type":["array","null"]}
        "SecretsMB": {"type":"integer"}
    Restart:
      type: object
      properties:
        "AllTasks": {"type":"boolean"}
        "Batch": {"items":{"type":"string"},"type":["array","null"]}
        "BatchPercent": {"type":"integer"}
        "BatchSize": {"type":"integer"}
        "BatchWait": {"description":"nanoseconds","type":"integer"}
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"type":"integer"}
        "Done": {"type":"integer"}
        "Failed": {"type":"integer"}
        "Failures": {"items":{"type":"string"},"type":["array","null"]}
        "Groups": {"items":{"type":"string"},"type":["array","null"]}
        "ID": {"type":"string"}
        "JobID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"type":"integer"}
        "Namespace": {"type":"string"}
        "NoShutdownDelay": {"type":"boolean"}
        "NotBefore": {"format":"date-time","type":"string"}
        "OnError": {"type":"string"}
        "PauseBetween": {"type":"boolean"}
        "Reschedule": {"type":"boolean"}
        "Since": {"type":"integer"}
        "Status": {"type":"string"}
        "StatusDescription": {"type":"string"}
        "Tasks": {"items":{"type":"string"},"type":["array","null"]}
        "Total": {"type":"integer"}
    RestartOrder:
      type: object
      properties:
        "AllTasks": {"type":"boolean"}
        "ID": {"type":"string"}
        "NoShutdownDelay": {"type":"boolean"}
        "Tasks": {"items":{"type":"string"},"type":["array","null"]}
    RestartPolicy:
      type: object
      properties:
        "Attempts": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "Delay": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "Interval": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "Mode": {"type":"string"}
        "RenderTemplates": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
    RestartResult:
      type: object
      properties:
        "Failure": {"type":"string"}
        "ID": {"type":"string"}
    RestartSpec:
      type: object
      properties:
        "AllTasks": {"type":"boolean"}
        "BatchPercent": {"type":"integer"}
        "BatchSize": {"type":"integer"}
        "BatchWait": {"description":"nanoseconds","type":"integer"}
        "Groups": {"items":{"type":"string"},"type":["array","null"]}
        "NoShutdownDelay": {"type":"boolean"}
        "OnError": {"type":"string"}
        "PauseBetween": {"type":"boolean"}
        "Reschedule": {"type":"boolean"}
        "Tasks": {"items":{"type":"string"},"type":["array","null"]}
    RolloutStatus:
      type: object
      properties:
        "FailedIn": {"type":"string"}
        "Reason": {"type":"string"}
        "Region": {"type":"string"}
        "Stamp": {"type":"integer"}
        "State": {"type":"string"}
    RootKey:
      type: object
      properties:
        "Algorithm": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"type":"integer"}
        "KeyID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "PublishTime": {"type":"integer"}
        "State": {"type":"string"}
    ScalingEvent:
      type: object
      properties:
        "Count": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "CreateIndex": {"type":"integer"}
        "Error": {"type":"boolean"}
        "EvalID": {"anyOf":[{"type":"string"},{"type":"null"}]}
        "Message": {"type":"string"}
        "Meta": {"additionalProperties":{},"type":["object","null"]}
        "PreviousCount": {"type":"integer"}
        "Time": {"type":"integer"}
    ScalingPolicy:
      type: object
      properties:
        "Auto": {"anyOf":[{"$ref":"#/components/schemas/AutoScaling"},{"type":"null"}]}
        "CreateIndex": {"type":"integer"}
        "Enabled": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
        "ID": {"type":"string"}
        "Max": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "Min": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "ModifyIndex": {"type":"integer"}
        "Namespace": {"type":"string"}
        "Policy": {"additionalProperties":{},"type":["object","null"]}
        "Target": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Type": {"type":"string"}
    SchedulerConfiguration:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "MemoryOversubscriptionEnabled": {"type":"boolean"}
        "ModifyIndex": {"type":"integer"}
        "NodeLimitForFeasibilityChecks": {"type":"integer"}
        "PauseEvalBroker": {"type":"boolean"}
        "PreemptionConfig": {"$ref":"#/components/schemas/PreemptionConfig"}
        "RebalanceInterval": {}
        "RejectJobRegistration": {"type":"boolean"}
        "SchedulerAlgorithm": {"type":"string"}
    Secret:
      type: object
      properties:
        "Config": {"additionalProperties":{},"type":["object","null"]}
        "Env": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Name": {"type":"string"}
        "Path": {"type":"string"}
        "Provider": {"type":"string"}
    Service:
      type: object
      properties:
        "Address": {"type":"string"}
        "AddressMode": {"type":"string"}
        "CanaryMeta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "CanaryTags": {"items":{"type":"string"},"type":["array","null"]}
        "CheckRestart": {"anyOf":[{"$ref":"#/components/schemas/CheckRestart"},{"type":"null"}]}
        "Checks": {"items":{"anyOf":[{"$ref":"#/components/schemas/ServiceCheck"},{"type":"null"}]},"type":["array","null"]}
        "Cluster": {"type":"string"}
        "Connect": {"anyOf":[{"$ref":"#/components/schemas/ConsulConnect"},{"type":"null"}]}
        "EnableTagOverride": {"type":"boolean"}
        "Identity": {"anyOf":[{"$ref":"#/components/schemas/WorkloadIdentity"},{"type":"null"}]}
        "Kind": {"type":"string"}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "OnUpdate": {"type":"string"}
        "PortLabel": {"type":"string"}
        "Provider": {"type":"string"}
        "Routes": {"items":{"anyOf":[{"$ref":"#/components/schemas/ServiceRoute"},{"type":"null"}]},"type":["array","null"]}
        "TaggedAddresses": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Tags": {"items":{"type":"string"},"type":["array","null"]}
        "TaskName": {"type":"string"}
        "Weights": {"anyOf":[{"$ref":"#/components/schemas/ServiceWeights"},{"type":"null"}]}
    ServiceCheck:
      type: object
      properties:
        "AddressMode": {"type":"string"}
        "Advertise": {"type":"string"}
        "Args": {"items":{"type":"string"},"type":["array","null"]}
        "Body": {"type":"string"}
        "CheckRestart": {"anyOf":[{"$ref":"#/components/schemas/CheckRestart"},{"type":"null"}]}
        "Command": {"type":"string"}
        "Expose": {"type":"boolean"}
        "FailuresBeforeCritical": {"type":"integer"}
        "FailuresBeforeWarning": {"type":"integer"}
        "GRPCService": {"type":"string"}
        "GRPCUseTLS": {"type":"boolean"}
        "Header": {"additionalProperties":{"items":{"type":"string"},"type":["array","null"]},"type":["object","null"]}
        "InitialStatus": {"type":"string"}
        "Interval": {"description":"nanoseconds","type":"integer"}
        "Method": {"type":"string"}
        "Name": {"type":"string"}
        "Notes": {"type":"string"}
        "OnUpdate": {"type":"string"}
        "Path": {"type":"string"}
        "PortLabel": {"type":"string"}
        "Protocol": {"type":"string"}
        "StartInterval": {"description":"nanoseconds","type":"integer"}
        "StartPeriod": {"description":"nanoseconds","type":"integer"}
        "SuccessBeforePassing": {"type":"integer"}
        "TLSServerName": {"type":"string"}
        "TLSSkipVerify": {"type":"boolean"}
        "TaskName": {"type":"string"}
        "Timeout": {"description":"nanoseconds","type":"integer"}
        "Type": {"type":"string"}
    ServiceRegistration:
      type: object
      properties:
        "Address": {"type":"string"}
        "AllocID": {"type":"string"}
        "Checks": {"items":{"$ref":"#/components/schemas/RegistrationCheck"},"type":["array","null"]}
        "CreateIndex": {"type":"integer"}
        "Datacenter": {"type":"string"}
        "Health": {"type":"string"}
        "ID": {"type":"string"}
        "JobID": {"type":"string"}
        "MeshAddress": {"type":"string"}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "ModifyIndex": {"type":"integer"}
        "Namespace": {"type":"string"}
        "NodeID": {"type":"string"}
        "NodeName": {"type":"string"}
        "Port": {"type":"integer"}
        "Provider": {"type":"string"}
        "ServiceName": {"type":"string"}
        "Starting": {"type":"boolean"}
        "Tags": {"items":{"type":"string"},"type":["array","null"]}
        "Terminates": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Weights": {"anyOf":[{"$ref":"#/components/schemas/ServiceWeights"},{"type":"null"}]}
    ServiceRoute:
      type: object
      properties:
        "AccessLog": {"type":"boolean"}
        "CanaryShare": {"type":"integer"}
        "Certificate": {"type":"string"}
        "CertificateVariable": {"type":"string"}
        "Host": {"type":"string"}
        "Path": {"type":"string"}
        "Protocol": {"type":"string"}
        "StripPrefix": {"type":"boolean"}
    ServiceWeights:
      type: object
      properties:
        "Passing": {"type":"integer"}
        "Warning": {"type":"integer"}
    SidecarTask:
      type: object
      properties:
        "Config": {"additionalProperties":{},"type":["object","null"]}
        "Driver": {"type":"string"}
        "Env": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Identities": {"items":{"anyOf":[{"$ref":"#/components/schemas/WorkloadIdentity"},{"type":"null"}]},"type":["array","null"]}
        "KillSignal": {"type":"string"}
        "KillTimeout": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "LogConfig": {"anyOf":[{"$ref":"#/components/schemas/LogConfig"},{"type":"null"}]}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Name": {"type":"string"}
        "Resources": {"anyOf":[{"$ref":"#/components/schemas/Resources"},{"type":"null"}]}
        "ShutdownDelay": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "User": {"type":"string"}
        "VolumeMounts": {"items":{"anyOf":[{"$ref":"#/components/schemas/VolumeMount"},{"type":"null"}]},"type":["array","null"]}
    Spread:
      type: object
      properties:
        "Attribute": {"type":"string"}
        "SpreadTarget": {"items":{"anyOf":[{"$ref":"#/components/schemas/SpreadTarget"},{"type":"null"}]},"type":["array","null"]}
        "Weight": {"anyOf":[{"type":"integer"},{"type":"null"}]}
    SpreadTarget:
      type: object
      properties:
        "Percent": {"type":"integer"}
        "Value": {"type":"string"}
    Takeover:
      type: object
      properties:
        "From": {"type":"string"}
        "Reason": {"type":"string"}
        "Surge": {"type":"boolean"}
    Task:
      type: object
      properties:
        "Actions": {"items":{"anyOf":[{"$ref":"#/components/schemas/Action"},{"type":"null"}]},"type":["array","null"]}
        "Affinities": {"items":{"anyOf":[{"$ref":"#/components/schemas/Affinity"},{"type":"null"}]},"type":["array","null"]}
        "Artifacts": {"items":{"anyOf":[{"$ref":"#/components/schemas/TaskArtifact"},{"type":"null"}]},"type":["array","null"]}
        "CSIPluginConfig": {"anyOf":[{"$ref":"#/components/schemas/TaskCSIPluginConfig"},{"type":"null"}]}
        "Config": {"additionalProperties":{},"type":["object","null"]}
        "Constraints": {"items":{"anyOf":[{"$ref":"#/components/schemas/Constraint"},{"type":"null"}]},"type":["array","null"]}
        "Consul": {"anyOf":[{"$ref":"#/components/schemas/Consul"},{"type":"null"}]}
        "DispatchPayload": {"anyOf":[{"$ref":"#/components/schemas/DispatchPayloadConfig"},{"type":"null"}]}
        "Driver": {"type":"string"}
        "Env": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Identities": {"items":{"anyOf":[{"$ref":"#/components/schemas/WorkloadIdentity"},{"type":"null"}]},"type":["array","null"]}
        "Identity": {"anyOf":[{"$ref":"#/components/schemas/WorkloadIdentity"},{"type":"null"}]}
        "KillSignal": {"type":"string"}
        "KillTimeout": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "Kind": {"type":"string"}
        "Leader": {"type":"boolean"}
        "Lifecycle": {"anyOf":[{"$ref":"#/components/schemas/TaskLifecycle"},{"type":"null"}]}
        "LogConfig": {"anyOf":[{"$ref":"#/components/schemas/LogConfig"},{"type":"null"}]}
        "MayFinish": {"type":"boolean"}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Name": {"type":"string"}
        "Resources": {"anyOf":[{"$ref":"#/components/schemas/Resources"},{"type":"null"}]}
        "RestartPolicy": {"anyOf":[{"$ref":"#/components/schemas/RestartPolicy"},{"type":"null"}]}
        "ScalingPolicies": {"items":{"anyOf":[{"$ref":"#/components/schemas/ScalingPolicy"},{"type":"null"}]},"type":["array","null"]}
        "Schedule": {"anyOf":[{"$ref":"#/components/schemas/TaskSchedule"},{"type":"null"}]}
        "Secrets": {"items":{"anyOf":[{"$ref":"#/components/schemas/Secret"},{"type":"null"}]},"type":["array","null"]}
        "Services": {"items":{"anyOf":[{"$ref":"#/components/schemas/Service"},{"type":"null"}]},"type":["array","null"]}
        "ShutdownDelay": {"description":"nanoseconds","type":"integer"}
        "Templates": {"items":{"anyOf":[{"$ref":"#/components/schemas/Template"},{"type":"null"}]},"type":["array","null"]}
        "User": {"type":"string"}
        "Vault": {"anyOf":[{"$ref":"#/components/schemas/Vault"},{"type":"null"}]}
        "VolumeMounts": {"items":{"anyOf":[{"$ref":"#/components/schemas/VolumeMount"},{"type":"null"}]},"type":["array","null"]}
    TaskArtifact:
      type: object
      properties:
        "Chown": {"type":"boolean"}
        "GetterHeaders": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "GetterInsecure": {"type":"boolean"}
        "GetterMode": {"type":"string"}
        "GetterOptions": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "GetterSource": {"type":"string"}
        "RelativeDest": {"type":"string"}
    TaskCSIPluginConfig:
      type: object
      properties:
        "HealthTimeout": {"description":"nanoseconds","type":"integer"}
        "ID": {"type":"string"}
        "MountDir": {"type":"string"}
        "StagePublishBaseDir": {"type":"string"}
        "Type": {"type":"string"}
    TaskDiff:
      type: object
      properties:
        "Annotations": {"items":{"type":"string"},"type":["array","null"]}
        "Fields": {"items":{"anyOf":[{"$ref":"#/components/schemas/FieldDiff"},{"type":"null"}]},"type":["array","null"]}
        "Name": {"type":"string"}
        "Objects": {"items":{"anyOf":[{"$ref":"#/components/schemas/ObjectDiff"},{"type":"null"}]},"type":["array","null"]}
        "Type": {"type":"string"}
    TaskEvent:
      type: object
      properties:
        "Details": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "DiskLimit": {"type":"integer"}
        "DisplayMessage": {"type":"string"}
        "DownloadError": {"type":"string"}
        "DriverError": {"type":"string"}
        "DriverMessage": {"type":"string"}
        "ExitCode": {"type":"integer"}
        "FailedSibling": {"type":"string"}
        "FailsTask": {"type":"boolean"}
        "GenericSource": {"type":"string"}
        "KillError": {"type":"string"}
        "KillReason": {"type":"string"}
        "KillTimeout": {"description":"nanoseconds","type":"integer"}
        "Message": {"type":"string"}
        "RestartReason": {"type":"string"}
        "SetupError": {"type":"string"}
        "Signal": {"type":"integer"}
        "StartDelay": {"type":"integer"}
        "TaskSignal": {"type":"string"}
        "TaskSignalReason": {"type":"string"}
        "Time": {"type":"integer"}
        "Type": {"type":"string"}
        "ValidationError": {"type":"string"}
        "VaultError": {"type":"string"}
    TaskGroup:
      type: object
      properties:
        "Affinities": {"items":{"anyOf":[{"$ref":"#/components/schemas/Affinity"},{"type":"null"}]},"type":["array","null"]}
        "Constraints": {"items":{"anyOf":[{"$ref":"#/components/schemas/Constraint"},{"type":"null"}]},"type":["array","null"]}
        "Consul": {"anyOf":[{"$ref":"#/components/schemas/Consul"},{"type":"null"}]}
        "Count": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "DependsOn": {"items":{"anyOf":[{"$ref":"#/components/schemas/Dependency"},{"type":"null"}]},"type":["array","null"]}
        "Disconnect": {"anyOf":[{"$ref":"#/components/schemas/DisconnectStrategy"},{"type":"null"}]}
        "EphemeralDisk": {"anyOf":[{"$ref":"#/components/schemas/EphemeralDisk"},{"type":"null"}]}
        "MaxClientDisconnect": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "MaxRunDuration": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Migrate": {"anyOf":[{"$ref":"#/components/schemas/MigrateStrategy"},{"type":"null"}]}
        "Name": {"type":"string"}
        "Networks": {"items":{"anyOf":[{"$ref":"#/components/schemas/NetworkResource"},{"type":"null"}]},"type":["array","null"]}
        "PreventRescheduleOnLost": {"type":"boolean"}
        "ReschedulePolicy": {"anyOf":[{"$ref":"#/components/schemas/ReschedulePolicy"},{"type":"null"}]}
        "RestartPolicy": {"anyOf":[{"$ref":"#/components/schemas/RestartPolicy"},{"type":"null"}]}
        "Scaling": {"anyOf":[{"$ref":"#/components/schemas/ScalingPolicy"},{"type":"null"}]}
        "Services": {"items":{"anyOf":[{"$ref":"#/components/schemas/Service"},{"type":"null"}]},"type":["array","null"]}
        "ShutdownDelay": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "Spreads": {"items":{"anyOf":[{"$ref":"#/components/schemas/Spread"},{"type":"null"}]},"type":["array","null"]}
        "StopAfterClientDisconnect": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "Tasks": {"items":{"anyOf":[{"$ref":"#/components/schemas/Task"},{"type":"null"}]},"type":["array","null"]}
        "Update": {"anyOf":[{"$ref":"#/components/schemas/UpdateStrategy"},{"type":"null"}]}
        "Volumes": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/VolumeRequest"},{"type":"null"}]},"type":["object","null"]}
    TaskGroupDiff:
      type: object
      properties:
        "Fields": {"items":{"anyOf":[{"$ref":"#/components/schemas/FieldDiff"},{"type":"null"}]},"type":["array","null"]}
        "Name": {"type":"string"}
        "Objects": {"items":{"anyOf":[{"$ref":"#/components/schemas/ObjectDiff"},{"type":"null"}]},"type":["array","null"]}
        "Tasks": {"items":{"anyOf":[{"$ref":"#/components/schemas/TaskDiff"},{"type":"null"}]},"type":["array","null"]}
        "Type": {"type":"string"}
        "Updates": {"additionalProperties":{"type":"integer"},"type":["object","null"]}
    TaskLifecycle:
      type: object
      properties:
        "Hook": {"type":"string"}
        "Sidecar": {"type":"boolean"}
    TaskSchedule:
      type: object
      properties:
        "Cron": {"anyOf":[{"$ref":"#/components/schemas/TaskScheduleCron"},{"type":"null"}]}
    TaskScheduleCron:
      type: object
      properties:
        "End": {"type":"string"}
        "Start": {"type":"string"}
        "Timezone": {"type":"string"}
    TaskState:
      type: object
      properties:
        "Events": {"items":{"anyOf":[{"$ref":"#/components/schemas/TaskEvent"},{"type":"null"}]},"type":["array","null"]}
        "Failed": {"type":"boolean"}
        "FinishedAt": {"format":"date-time","type":"string"}
        "LastRestart": {"format":"date-time","type":"string"}
        "Paused": {"type":"string"}
        "Restarts": {"type":"integer"}
        "StartedAt": {"format":"date-time","type":"string"}
        "State": {"type":"string"}
    Template:
      type: object
      properties:
        "ChangeMode": {"type":"string"}
        "ChangeScript": {"anyOf":[{"$ref":"#/components/schemas/ChangeScript"},{"type":"null"}]}
        "ChangeSignal": {"type":"string"}
        "DestPath": {"type":"string"}
        "EmbeddedTmpl": {"type":"string"}
        "Envvars": {"type":"boolean"}
        "ErrMissingKey": {"type":"boolean"}
        "Gid": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "LeftDelim": {"type":"string"}
        "Once": {"type":"boolean"}
        "Perms": {"type":"string"}
        "RightDelim": {"type":"string"}
        "SourcePath": {"type":"string"}
        "Splay": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "Uid": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "VaultGrace": {"description":"nanoseconds","type":"integer"}
        "Wait": {"anyOf":[{"$ref":"#/components/schemas/WaitConfig"},{"type":"null"}]}
    Turn:
      type: object
      properties:
        "Number": {"type":"integer"}
        "State": {"type":"string"}
    TurnAnswer:
      type: object
      properties:
        "HaltedBy": {"type":"string"}
        "Number": {"type":"integer"}
    UpdateStrategy:
      type: object
      properties:
        "AutoPromote": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
        "AutoRevert": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
        "Canary": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "HealthCheck": {"type":"string"}
        "HealthyDeadline": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "MaxParallel": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "MaxSurge": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "MinHealthyTime": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "ProgressDeadline": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "Stagger": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
    Variable:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"type":"integer"}
        "Items": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Lock": {"anyOf":[{"$ref":"#/components/schemas/VariableLock"},{"type":"null"}]}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"type":"integer"}
        "Namespace": {"type":"string"}
        "Path": {"type":"string"}
    VariableLock:
      type: object
      properties:
        "ID": {"type":"string"}
        "LockDelay": {}
        "TTL": {}
    VariableMetadata:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"type":"integer"}
        "Lock": {"anyOf":[{"$ref":"#/components/schemas/VariableLock"},{"type":"null"}]}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"type":"integer"}
        "Namespace": {"type":"string"}
        "Path": {"type":"string"}
    Vault:
      type: object
      properties:
        "AllowTokenExpiration": {"type":"boolean"}
        "ChangeMode": {"type":"string"}
        "ChangeSignal": {"type":"string"}
        "Cluster": {"type":"string"}
        "DisableFile": {"type":"boolean"}
        "Env": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
        "Namespace": {"type":"string"}
        "Policies": {"items":{"type":"string"},"type":["array","null"]}
        "Role": {"type":"string"}
    VolumeClaim:
      type: object
      properties:
        "Alone": {"type":"boolean"}
        "ID": {"type":"string"}
    VolumeMount:
      type: object
      properties:
        "Destination": {"type":"string"}
        "PropagationMode": {"type":"string"}
        "ReadOnly": {"type":"boolean"}
        "SELinuxLabel": {"type":"string"}
        "Seed": {"type":"boolean"}
        "Volume": {"type":"string"}
    VolumeMove:
      type: object
      properties:
        "Failure": {"type":"string"}
        "ID": {"type":"string"}
        "NodeID": {"type":"string"}
        "Trouble": {"type":"string"}
        "Undone": {"type":"boolean"}
    VolumeRequest:
      type: object
      properties:
        "AccessMode": {"type":"string"}
        "AttachmentMode": {"type":"string"}
        "Create": {"type":"boolean"}
        "MountOptions": {"anyOf":[{"$ref":"#/components/schemas/CSIMountOptions"},{"type":"null"}]}
        "Name": {"type":"string"}
        "PerAlloc": {"type":"boolean"}
        "ReadOnly": {"type":"boolean"}
        "Source": {"type":"string"}
        "Sticky": {"type":"boolean"}
        "Type": {"type":"string"}
    VolumeSource:
      type: object
      properties:
        "Digest": {"type":"string"}
        "Dropping": {"type":"boolean"}
        "HostPath": {"type":"string"}
        "NodeID": {"type":"string"}
    WaitConfig:
      type: object
      properties:
        "Max": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "Min": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
    WorkloadIdentity:
      type: object
      properties:
        "Audience": {"items":{"type":"string"},"type":["array","null"]}
        "ChangeMode": {"type":"string"}
        "ChangeSignal": {"type":"string"}
        "Env": {"type":"boolean"}
        "ExtraClaims": {"items":{"type":"string"},"type":["array","null"]}
        "File": {"type":"boolean"}
        "Filepath": {"type":"string"}
        "Name": {"type":"string"}
        "ServiceName": {"type":"string"}
        "TTL": {"description":"nanoseconds","type":"integer"}
    access.authURLAnswer:
      type: object
      properties:
        "AuthURL": {"type":"string"}
    access.bootstrapRequest:
      type: object
      properties:
        "BootstrapSecret": {"type":"string"}
    access.exchangeAnswer:
      type: object
      properties:
        "Index": {"type":"integer"}
        "Token": {"$ref":"#/components/schemas/access.shownToken"}
    access.exchangeRequest:
      type: object
      properties:
        "OneTimeSecretID": {"type":"string"}
    access.introductionRequest:
      type: object
      properties:
        "NodeName": {"type":"string"}
        "NodePool": {"type":"string"}
        "TTL": {}
    access.joinTokenRequest:
      type: object
      properties:
        "Description": {"type":"string"}
        "NewRegion": {"type":"string"}
        "NodePools": {"items":{"type":"string"},"type":["array","null"]}
        "Role": {"type":"string"}
        "TTL": {}
    access.listedJoinToken:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"format":"date-time","type":"string"}
        "Description": {"type":"string"}
        "ExpiresAt": {"format":"date-time","type":"string"}
        "ID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "NodePools": {"items":{"type":"string"},"type":["array","null"]}
        "Nodes": {"type":"integer"}
        "Region": {"type":"string"}
        "Role": {"type":"string"}
    access.loginRequest:
      type: object
      properties:
        "AuthMethodName": {"type":"string"}
        "ClientNonce": {"type":"string"}
        "Code": {"type":"string"}
        "LoginToken": {"type":"string"}
        "RedirectURI": {"type":"string"}
        "State": {"type":"string"}
    access.methodStub:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "Default": {"type":"boolean"}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
        "Type": {"type":"string"}
    access.newJoinToken:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"format":"date-time","type":"string"}
        "Description": {"type":"string"}
        "ExpiresAt": {"format":"date-time","type":"string"}
        "ID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "NodePools": {"items":{"type":"string"},"type":["array","null"]}
        "Region": {"type":"string"}
        "Role": {"type":"string"}
        "Token": {"type":"string"}
    access.oneTimeAnswer:
      type: object
      properties:
        "Index": {"type":"integer"}
        "OneTimeToken": {"anyOf":[{"$ref":"#/components/schemas/OneTimeToken"},{"type":"null"}]}
    access.policyStub:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "Description": {"type":"string"}
        "Hash": {"contentEncoding":"base64","type":["string","null"]}
        "JobACL": {"anyOf":[{"$ref":"#/components/schemas/JobACL"},{"type":"null"}]}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
    access.revocation:
      type: object
      properties:
        "NodeIDs": {"items":{"type":"string"},"type":["array","null"]}
    access.shownPolicy:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "Description": {"type":"string"}
        "Hash": {"contentEncoding":"base64","type":["string","null"]}
        "JobACL": {"anyOf":[{"$ref":"#/components/schemas/JobACL"},{"type":"null"}]}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
        "Rules": {"type":"string"}
        "RulesJSON": {}
    access.shownToken:
      type: object
      properties:
        "AccessorID": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"format":"date-time","type":"string"}
        "ExpirationTTL": {"type":"string"}
        "ExpirationTime": {"anyOf":[{"format":"date-time","type":"string"},{"type":"null"}]}
        "Global": {"type":"boolean"}
        "Hash": {"contentEncoding":"base64","type":["string","null"]}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
        "Policies": {"items":{"type":"string"},"type":["array","null"]}
        "Roles": {"items":{"anyOf":[{"$ref":"#/components/schemas/ACLRoleLink"},{"type":"null"}]},"type":["array","null"]}
        "SecretID": {"type":"string"}
        "Type": {"type":"string"}
    access.signedToken:
      type: object
      properties:
        "JWT": {"type":"string"}
    agents.hostAnswer:
      type: object
      properties:
        "AgentID": {"type":"string"}
        "HostData": {"additionalProperties":{},"type":["object","null"]}
    agents.identityAnswer:
      type: object
      properties:
        "Claims": {"additionalProperties":{},"type":["object","null"]}
    agents.joinAnswer:
      type: object
      properties:
        "error": {"type":"string"}
        "num_joined": {"type":"integer"}
    agents.member:
      type: object
      properties:
        "Addr": {"type":"string"}
        "DelegateCur": {"type":"integer"}
        "DelegateMax": {"type":"integer"}
        "DelegateMin": {"type":"integer"}
        "Name": {"type":"string"}
        "Port": {"type":"integer"}
        "ProtocolCur": {"type":"integer"}
        "ProtocolMax": {"type":"integer"}
        "ProtocolMin": {"type":"integer"}
        "Status": {"type":"string"}
        "Tags": {"additionalProperties":{"type":"string"},"type":["object","null"]}
    agents.memberList:
      type: object
      properties:
        "Members": {"items":{"$ref":"#/components/schemas/agents.member"},"type":["array","null"]}
        "ServerDC": {"type":"string"}
        "ServerName": {"type":"string"}
        "ServerRegion": {"type":"string"}
    agents.partHealth:
      type: object
      properties:
        "message": {"type":"string"}
        "ok": {"type":"boolean"}
    agents.renewRequest:
      type: object
      properties:
        "NodeID": {"type":"string"}
    agents.self:
      type: object
      properties:
        "config": {"properties":{"ACL":{"$ref":"#/components/schemas/config.ACL"},"Addresses":{"$ref":"#/components/schemas/config.Addresses"},"Advertise":{"$ref":"#/components/schemas/config.Advertise"},"AdvertiseAddrs":{"$ref":"#/components/schemas/config.Advertise"},"Audit":{"$ref":"#/components/schemas/config.Audit"},"Autopilot":{"$ref":"#/components/schemas/config.Autopilot"},"BindAddr":{"type":"string"},"Client":{"$ref":"#/components/schemas/config.Client"},"Consul":{"$ref":"#/components/schemas/config.Consul"},"Consuls":{"items":{"additionalProperties":{},"type":["object","null"]},"type":["array","null"]},"DataDir":{"type":"string"},"Datacenter":{"type":"string"},"Dev":{"type":"boolean"},"EnableDebug":{"type":"boolean"},"EnableSyslog":{"type":"boolean"},"Files":{"items":{"type":"string"},"type":["array","null"]},"HTTPAPIResponseHeaders":{"additionalProperties":{"type":"string"},"type":["object","null"]},"HTTPAllowedHosts":{"items":{"type":"string"},"type":["array","null"]},"Ingress":{"$ref":"#/components/schemas/config.Ingress"},"LeaveOnInterrupt":{"type":"boolean"},"LeaveOnTerminate":{"type":"boolean"},"Limits":{"$ref":"#/components/schemas/config.Limits"},"Listen":{"$ref":"#/components/schemas/config.Listen"},"LogFile":{"type":"string"},"LogJSON":{"type":"boolean"},"LogLevel":{"type":"string"},"LogRotateBytes":{"type":"integer"},"LogRotateDuration":{"description":"nanoseconds","type":"integer"},"LogRotateMaxFiles":{"type":"integer"},"Name":{"type":"string"},"NodeName":{"type":"string"},"Notes":{"items":{"type":"string"},"type":["array","null"]},"Plugins":{"$ref":"#/components/schemas/config.Plugins"},"Ports":{"$ref":"#/components/schemas/config.Ports"},"Region":{"type":"string"},"Secure":{"type":"boolean"},"Server":{"$ref":"#/components/schemas/config.Server"},"SyslogFacility":{"type":"string"},"TLS":{"$ref":"#/components/schemas/config.TLS"},"TLSConfig":{"additionalProperties":{},"type":["object","null"]},"Telemetry":{"$ref":"#/components/schemas/config.Telemetry"},"UI":{"$ref":"#/components/schemas/config.UI"},"Vault":{"$ref":"#/components/schemas/config.Vault"},"Vaults":{"items":{"additionalProperties":{},"type":["object","null"]},"type":["array","null"]},"Version":{"additionalProperties":{"type":"string"},"type":["object","null"]}},"type":"object"}
        "member": {"$ref":"#/components/schemas/agents.member"}
        "stats": {"additionalProperties":{"additionalProperties":{"type":"string"},"type":["object","null"]},"type":["object","null"]}
    allocations.Full:
      type: object
      properties:
        "AllocModifyIndex": {"type":"integer"}
        "AllocStates": {"items":{"anyOf":[{"$ref":"#/components/schemas/AllocState"},{"type":"null"}]},"type":["array","null"]}
        "AllocatedResources": {"anyOf":[{"$ref":"#/components/schemas/AllocatedResources"},{"type":"null"}]}
        "Checks": {"items":{"anyOf":[{"$ref":"#/components/schemas/CheckStatus"},{"type":"null"}]},"type":["array","null"]}
        "ClientDescription": {"type":"string"}
        "ClientStatus": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"type":"integer"}
        "DeploymentID": {"type":"string"}
        "DeploymentStatus": {"anyOf":[{"$ref":"#/components/schemas/AllocDeploymentStatus"},{"type":"null"}]}
        "DesiredDescription": {"type":"string"}
        "DesiredStatus": {"type":"string"}
        "DesiredTransition": {"$ref":"#/components/schemas/DesiredTransition"}
        "EvalID": {"type":"string"}
        "FinishTime": {"type":"integer"}
        "FollowupEvalID": {"type":"string"}
        "ID": {"type":"string"}
        "Job": {"anyOf":[{"$ref":"#/components/schemas/Job"},{"type":"null"}]}
        "JobID": {"type":"string"}
        "JobModifyIndex": {"type":"integer"}
        "JobType": {"type":"string"}
        "JobVersion": {"type":"integer"}
        "MayFinish": {"type":"boolean"}
        "Metrics": {"anyOf":[{"$ref":"#/components/schemas/AllocationMetric"},{"type":"null"}]}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"type":"integer"}
        "Move": {"anyOf":[{"$ref":"#/components/schemas/Move"},{"type":"null"}]}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "NetworkStatus": {"anyOf":[{"$ref":"#/components/schemas/AllocNetworkStatus"},{"type":"null"}]}
        "NextAllocation": {"type":"string"}
        "NodeID": {"type":"string"}
        "NodeName": {"type":"string"}
        "Predeploy": {"type":"boolean"}
        "PreemptedAllocations": {"items":{"type":"string"},"type":["array","null"]}
        "PreemptedByAllocation": {"type":"string"}
        "PreviousAllocation": {"type":"string"}
        "Pulled": {"type":"boolean"}
        "RescheduleTracker": {"anyOf":[{"$ref":"#/components/schemas/RescheduleTracker"},{"type":"null"}]}
        "Resources": {"anyOf":[{"$ref":"#/components/schemas/Resources"},{"type":"null"}]}
        "RestartOrder": {"anyOf":[{"$ref":"#/components/schemas/RestartOrder"},{"type":"null"}]}
        "Restarted": {"anyOf":[{"$ref":"#/components/schemas/RestartResult"},{"type":"null"}]}
        "SharedResources": {"anyOf":[{"$ref":"#/components/schemas/Resources"},{"type":"null"}]}
        "Takeover": {"anyOf":[{"$ref":"#/components/schemas/Takeover"},{"type":"null"}]}
        "TaskGroup": {"type":"string"}
        "TaskResources": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/Resources"},{"type":"null"}]},"type":["object","null"]}
        "TaskStates": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/TaskState"},{"type":"null"}]},"type":["object","null"]}
        "Turn": {"anyOf":[{"$ref":"#/components/schemas/Turn"},{"type":"null"}]}
        "TurnAnswer": {"anyOf":[{"$ref":"#/components/schemas/TurnAnswer"},{"type":"null"}]}
    allocations.stopAnswer:
      type: object
      properties:
        "EvalID": {"type":"string"}
        "Index": {"type":"integer"}
    changes.rebalanceRequest:
      type: object
      properties:
        "Expected": {"items":{"$ref":"#/components/schemas/Relocation"},"type":["array","null"]}
    clientapi.Meta:
      type: object
      properties:
        "Dynamic": {"additionalProperties":{"anyOf":[{"type":"string"},{"type":"null"}]},"type":["object","null"]}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Static": {"additionalProperties":{"type":"string"},"type":["object","null"]}
    clientapi.allocUsage:
      type: object
      properties:
        "ResourceUsage": {"$ref":"#/components/schemas/clientapi.resourceUsage"}
        "Tasks": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/clientapi.taskUsage"},{"type":"null"}]},"type":["object","null"]}
        "Timestamp": {"type":"integer"}
    clientapi.answered:
      type: object
      properties:
        "Index": {"type":"integer"}
    clientapi.fileInfo:
      type: object
      properties:
        "ContentType": {"type":"string"}
        "FileMode": {"type":"string"}
        "IsDir": {"type":"boolean"}
        "ModTime": {"format":"date-time","type":"string"}
        "Name": {"type":"string"}
        "Size": {"type":"integer"}
    clientapi.frame:
      type: object
      properties:
        "Data": {"contentEncoding":"base64","type":["string","null"]}
        "File": {"type":"string"}
        "FileEvent": {"type":"string"}
        "Offset": {"type":"integer"}
    clientapi.hostUsage:
      type: object
      properties:
        "AllocDirStats": {"$ref":"#/components/schemas/fingerprint.Disk"}
        "CPU": {"items":{"$ref":"#/components/schemas/fingerprint.CPU"},"type":["array","null"]}
        "CPUTicksConsumed": {"type":"number"}
        "DeviceStats": {"items":{"$ref":"#/components/schemas/device.GroupStats"},"type":["array","null"]}
        "DiskStats": {"items":{"$ref":"#/components/schemas/fingerprint.Disk"},"type":["array","null"]}
        "Memory": {"$ref":"#/components/schemas/fingerprint.Memory"}
        "Timestamp": {"type":"integer"}
        "Uptime": {"type":"integer"}
    clientapi.metaRequest:
      type: object
      properties:
        "Meta": {"additionalProperties":{"anyOf":[{"type":"string"},{"type":"null"}]},"type":["object","null"]}
    clientapi.resourceUsage:
      type: object
      properties:
        "CpuStats": {"properties":{"Measured":{"items":{"type":"string"},"type":["array","null"]},"Percent":{"type":"number"},"SystemMode":{"type":"number"},"ThrottledPeriods":{"type":"integer"},"ThrottledTime":{"type":"integer"},"TotalTicks":{"type":"number"},"UserMode":{"type":"number"}},"type":"object"}
        "DeviceStats": {"items":{"$ref":"#/components/schemas/device.GroupStats"},"type":["array","null"]}
        "MemoryStats": {"properties":{"Cache":{"type":"integer"},"KernelMaxUsage":{"type":"integer"},"KernelUsage":{"type":"integer"},"MappedFile":{"type":"integer"},"MaxUsage":{"type":"integer"},"Measured":{"items":{"type":"string"},"type":["array","null"]},"RSS":{"type":"integer"},"Swap":{"type":"integer"},"Usage":{"type":"integer"}},"type":"object"}
    clientapi.restartRequest:
      type: object
      properties:
        "AllTasks": {"type":"boolean"}
        "TaskName": {"type":"string"}
    clientapi.signalRequest:
      type: object
      properties:
        "Signal": {"type":"string"}
        "Task": {"type":"string"}
    clientapi.taskUsage:
      type: object
      properties:
        "Pids": {"additionalProperties":{"$ref":"#/components/schemas/clientapi.resourceUsage"},"type":["object","null"]}
        "ResourceUsage": {"$ref":"#/components/schemas/clientapi.resourceUsage"}
        "Timestamp": {"type":"integer"}
    config.ACL:
      type: object
      properties:
        "Enabled": {"type":"boolean"}
        "TokenMaxExpirationTTL": {"description":"nanoseconds","type":"integer"}
        "TokenMinExpirationTTL": {"description":"nanoseconds","type":"integer"}
    config.ACME:
      type: object
      properties:
        "CAFile": {"type":"string"}
        "Directory": {"type":"string"}
        "Email": {"type":"string"}
    config.Addresses:
      type: object
      properties:
        "ConsulHTTP": {"type":"string"}
        "DNS": {"type":"string"}
        "HTTP": {"type":"string"}
        "RPC": {"type":"string"}
        "Serf": {"type":"string"}
    config.Advertise:
      type: object
      properties:
        "HTTP": {"type":"string"}
        "RPC": {"type":"string"}
        "Serf": {"type":"string"}
    config.AllowedModes:
      type: object
      properties:
        "IPC": {"items":{"type":"string"},"type":["array","null"]}
        "PID": {"items":{"type":"string"},"type":["array","null"]}
        "UTS": {"items":{"type":"string"},"type":["array","null"]}
        "Userns": {"items":{"type":"string"},"type":["array","null"]}
    config.Artifact:
      type: object
      properties:
        "DecompressionFileCountLimit": {"type":"integer"}
        "DecompressionSizeLimit": {"type":"integer"}
        "GCSTimeout": {"description":"nanoseconds","type":"integer"}
        "GitTimeout": {"description":"nanoseconds","type":"integer"}
        "HTTPMaxSize": {"type":"integer"}
        "HTTPReadTimeout": {"description":"nanoseconds","type":"integer"}
        "S3Timeout": {"description":"nanoseconds","type":"integer"}
        "SetEnvironmentVariables": {"type":"string"}
    config.Audit:
      type: object
      properties:
        "Enabled": {"type":"boolean"}
        "Path": {"type":"string"}
        "RotateBytes": {"type":"integer"}
        "RotateDuration": {"description":"nanoseconds","type":"integer"}
        "RotateMaxFiles": {"type":"integer"}
    config.Autopilot:
      type: object
      properties:
        "CleanupDeadServers": {"type":"boolean"}
        "EnableRedundancyZones": {"type":"boolean"}
        "LastContactThreshold": {"description":"nanoseconds","type":"integer"}
        "MaxTrailingLogs": {"type":"integer"}
        "MinQuorum": {"type":"integer"}
        "ServerStabilizationTime": {"description":"nanoseconds","type":"integer"}
    config.Client:
      type: object
      properties:
        "AllocDir": {"type":"string"}
        "Artifact": {"$ref":"#/components/schemas/config.Artifact"}
        "BridgeNetworkHairpinMode": {"type":"boolean"}
        "BridgeNetworkName": {"type":"string"}
        "BridgeNetworkSubnet": {"type":"string"}
        "BridgeNetworkSubnetIPv6": {"type":"string"}
        "CDISpecDirs": {"items":{"type":"string"},"type":["array","null"]}
        "CNIConfigDir": {"type":"string"}
        "CNIPath": {"type":"string"}
        "CPUTotalCompute": {"type":"integer"}
        "ChrootEnv": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "CommonPluginDir": {"type":"string"}
        "DefaultIneligible": {"type":"boolean"}
        "DisableRemoteExec": {"type":"boolean"}
        "DiskTotalMB": {"type":"integer"}
        "DrainOnShutdown": {"anyOf":[{"$ref":"#/components/schemas/config.DrainOnShutdown"},{"type":"null"}]}
        "DriverAllowlist": {"items":{"type":"string"},"type":["array","null"]}
        "DriverDenylist": {"items":{"type":"string"},"type":["array","null"]}
        "Enabled": {"type":"boolean"}
        "EnvAllowlist": {"items":{"type":"string"},"type":["array","null"]}
        "EnvDenylist": {"items":{"type":"string"},"type":["array","null"]}
        "FingerprintAllowlist": {"items":{"type":"string"},"type":["array","null"]}
        "FingerprintDenylist": {"items":{"type":"string"},"type":["array","null"]}
        "GCDiskUsageThreshold": {"type":"number"}
        "GCInodeUsageThreshold": {"type":"number"}
        "GCInterval": {"description":"nanoseconds","type":"integer"}
        "GCMaxAllocs": {"type":"integer"}
        "GCParallelDestroys": {"type":"integer"}
        "HostNetworks": {"items":{"anyOf":[{"$ref":"#/components/schemas/config.HostNetwork"},{"type":"null"}]},"type":["array","null"]}
        "HostVolumePluginDir": {"type":"string"}
        "HostVolumes": {"items":{"anyOf":[{"$ref":"#/components/schemas/config.HostVolume"},{"type":"null"}]},"type":["array","null"]}
        "HostVolumesDir": {"type":"string"}
        "Logs": {"$ref":"#/components/schemas/config.Logs"}
        "MaxDynamicPort": {"type":"integer"}
        "MaxKillTimeout": {"description":"nanoseconds","type":"integer"}
        "Measurements": {"$ref":"#/components/schemas/config.Measurements"}
        "MemoryTotalMB": {"type":"integer"}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "MinDynamicPort": {"type":"integer"}
        "NetworkInterface": {"type":"string"}
        "NodeClass": {"type":"string"}
        "NodeMaxAllocs": {"type":"integer"}
        "NodePool": {"type":"string"}
        "Options": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "PreferredAddressFamily": {"type":"string"}
        "Reserved": {"$ref":"#/components/schemas/config.Reserved"}
        "ServerJoin": {"$ref":"#/components/schemas/config.ServerJoin"}
        "Servers": {}
        "StateDir": {"type":"string"}
        "Template": {"$ref":"#/components/schemas/config.Template"}
        "UserCheckedDrivers": {"items":{"type":"string"},"type":["array","null"]}
        "UserDenylist": {"items":{"type":"string"},"type":["array","null"]}
    config.ClientIntroduction:
      type: object
      properties:
        "DefaultIdentityTTL": {"description":"nanoseconds","type":"integer"}
        "Enforcement": {"type":"string"}
        "MaxIdentityTTL": {"description":"nanoseconds","type":"integer"}
    config.Consul:
      type: object
      properties:
        "Address": {"type":"string"}
        "AutoAdvertise": {"type":"boolean"}
        "CAFile": {"type":"string"}
        "CertFile": {"type":"string"}
        "ChecksUseAdvertise": {"type":"boolean"}
        "ClientAutoJoin": {"type":"boolean"}
        "ClientServiceName": {"type":"string"}
        "KeyFile": {"type":"string"}
        "Namespace": {"type":"string"}
        "SSL": {"type":"boolean"}
        "ServerAutoJoin": {"type":"boolean"}
        "ServerServiceName": {"type":"string"}
        "ServiceAuthMethod": {"type":"string"}
        "ServiceIdentity": {"anyOf":[{"$ref":"#/components/schemas/config.Identity"},{"type":"null"}]}
        "Tags": {"items":{"type":"string"},"type":["array","null"]}
        "TaskAuthMethod": {"type":"string"}
        "TaskIdentity": {"anyOf":[{"$ref":"#/components/schemas/config.Identity"},{"type":"null"}]}
        "Timeout": {"description":"nanoseconds","type":"integer"}
        "VerifySSL": {"type":"boolean"}
    config.Docker:
      type: object
      properties:
        "AllowCaps": {"items":{"type":"string"},"type":["array","null"]}
        "AllowPrivileged": {"type":"boolean"}
        "AllowRuntimes": {"items":{"type":"string"},"type":["array","null"]}
        "AllowedModes": {"$ref":"#/components/schemas/config.AllowedModes"}
        "Auth": {"$ref":"#/components/schemas/config.DockerAuth"}
        "CAFile": {"type":"string"}
        "DisableLogCollection": {"type":"boolean"}
        "Endpoint": {"type":"string"}
        "Engine": {"type":"string"}
        "ExtraLabels": {"items":{"type":"string"},"type":["array","null"]}
        "GC": {"$ref":"#/components/schemas/config.DockerGC"}
        "ImagePullTimeout": {"description":"nanoseconds","type":"integer"}
        "InsecureRegistries": {"items":{"type":"string"},"type":["array","null"]}
        "Logging": {"$ref":"#/components/schemas/config.Logging"}
        "Mirrors": {"additionalProperties":{"items":{"type":"string"},"type":["array","null"]},"type":["object","null"]}
        "PidsLimit": {"type":"integer"}
        "PullActivityTimeout": {"description":"nanoseconds","type":"integer"}
        "TLS": {"$ref":"#/components/schemas/config.DockerTLS"}
        "Volumes": {"$ref":"#/components/schemas/config.Volumes"}
    config.DockerAuth:
      type: object
      properties:
        "Config": {"type":"string"}
        "Helper": {"type":"string"}
    config.DockerGC:
      type: object
      properties:
        "Container": {"type":"boolean"}
        "Image": {"type":"boolean"}
        "ImageDelay": {"description":"nanoseconds","type":"integer"}
    config.DockerTLS:
      type: object
      properties:
        "CA": {"type":"string"}
        "Cert": {"type":"string"}
        "Key": {"type":"string"}
    config.DrainOnShutdown:
      type: object
      properties:
        "Deadline": {"description":"nanoseconds","type":"integer"}
        "Force": {"type":"boolean"}
        "IgnoreSystemJobs": {"type":"boolean"}
    config.Exec:
      type: object
      properties:
        "AllowCaps": {"items":{"type":"string"},"type":["array","null"]}
        "DefaultIPCMode": {"type":"string"}
        "DefaultPIDMode": {"type":"string"}
        "DeniedHostGIDs": {"type":"string"}
        "DeniedHostUIDs": {"type":"string"}
        "NoPivotRoot": {"type":"boolean"}
    config.Exec2:
      type: object
      properties:
        "UnveilByTask": {"type":"boolean"}
        "UnveilDefaults": {"type":"boolean"}
        "UnveilPaths": {"items":{"type":"string"},"type":["array","null"]}
    config.HostNetwork:
      type: object
      properties:
        "CIDR": {"type":"string"}
        "Interface": {"type":"string"}
        "Name": {"type":"string"}
        "ReservedPorts": {"type":"string"}
    config.HostVolume:
      type: object
      properties:
        "Name": {"type":"string"}
        "Path": {"type":"string"}
        "ReadOnly": {"type":"boolean"}
    config.Identity:
      type: object
      properties:
        "Audience": {"items":{"type":"string"},"type":["array","null"]}
        "Env": {"type":"boolean"}
        "ExtraClaims": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "File": {"type":"boolean"}
        "TTL": {"description":"nanoseconds","type":"integer"}
    config.Ingress:
      type: object
      properties:
        "ACME": {"anyOf":[{"$ref":"#/components/schemas/config.ACME"},{"type":"null"}]}
        "AccessLog": {"type":"boolean"}
        "DefaultDomain": {"type":"string"}
        "Enabled": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
        "EntryPoints": {"items":{"type":"string"},"type":["array","null"]}
        "HTTP": {"type":"string"}
        "HTTPS": {"type":"string"}
        "HeaderTimeout": {"description":"nanoseconds","type":"integer"}
        "HoldTimeout": {"description":"nanoseconds","type":"integer"}
        "IdleTimeout": {"description":"nanoseconds","type":"integer"}
        "MaxConns": {"type":"integer"}
        "MaxConnsPerClient": {"type":"integer"}
        "MaxHeaderBytes": {"type":"integer"}
        "Middlewares": {"items":{"type":"string"},"type":["array","null"]}
        "On": {"type":"boolean"}
        "Preview": {"type":"boolean"}
        "StallTimeout": {"description":"nanoseconds","type":"integer"}
        "TrustedProxies": {"items":{"type":"string"},"type":["array","null"]}
        "WakeTimeout": {"description":"nanoseconds","type":"integer"}
    config.Limits:
      type: object
      properties:
        "HTTPMaxConnsPerClient": {"type":"integer"}
        "HTTPMaxRequestsPerSecond": {"type":"integer"}
        "HTTPSHandshakeTimeout": {"description":"nanoseconds","type":"integer"}
        "RPCHandshakeTimeout": {"description":"nanoseconds","type":"integer"}
        "RPCMaxConnsPerClient": {"type":"integer"}
    config.Listen:
      type: object
      properties:
        "ConsulHTTP": {"type":"string"}
        "ConsulHTTPOptional": {"type":"boolean"}
        "DNS": {"type":"string"}
        "DNSOptional": {"type":"boolean"}
        "HTTP": {"items":{"type":"string"},"type":["array","null"]}
        "RPC": {"type":"string"}
        "Serf": {"type":"string"}
    config.Logging:
      type: object
      properties:
        "Config": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Type": {"type":"string"}
    config.Logs:
      type: object
      properties:
        "MaxDiskPercent": {"type":"number"}
        "OTLP": {"$ref":"#/components/schemas/config.OTLP"}
        "Retention": {"description":"nanoseconds","type":"integer"}
    config.Measurements:
      type: object
      properties:
        "Interval": {"description":"nanoseconds","type":"integer"}
        "MaxSize": {"type":"integer"}
    config.NVIDIA:
      type: object
      properties:
        "Enabled": {"type":"boolean"}
        "IgnoredGPUIDs": {"items":{"type":"string"},"type":["array","null"]}
    config.Notify:
      type: object
      properties:
        "CAFile": {"type":"string"}
        "Format": {"type":"string"}
        "IncludeLogs": {"type":"boolean"}
        "Name": {"type":"string"}
        "Namespaces": {"items":{"type":"string"},"type":["array","null"]}
    config.OTLP:
      type: object
      properties:
        "CAFile": {"type":"string"}
    config.Plugins:
      type: object
      properties:
        "Docker": {"$ref":"#/components/schemas/config.Docker"}
        "Exec": {"$ref":"#/components/schemas/config.Exec"}
        "Exec2": {"$ref":"#/components/schemas/config.Exec2"}
        "Java": {"$ref":"#/components/schemas/config.Exec"}
        "NVIDIA": {"$ref":"#/components/schemas/config.NVIDIA"}
        "Podman": {"$ref":"#/components/schemas/config.Podman"}
        "QEMU": {"$ref":"#/components/schemas/config.QEMU"}
        "RawExec": {"$ref":"#/components/schemas/config.RawExec"}
    config.Podman:
      type: object
      properties:
        "Auth": {"$ref":"#/components/schemas/config.DockerAuth"}
        "Volumes": {"$ref":"#/components/schemas/config.PodmanVolumes"}
    config.PodmanVolumes:
      type: object
      properties:
        "Enabled": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
        "SELinuxLabel": {"type":"string"}
    config.Ports:
      type: object
      properties:
        "ConsulHTTP": {"type":"integer"}
        "DNS": {"type":"integer"}
        "HTTP": {"type":"integer"}
        "RPC": {"type":"integer"}
        "Serf": {"type":"integer"}
        "WireGuard": {"type":"integer"}
    config.Preemption:
      type: object
      properties:
        "BatchSchedulerEnabled": {"type":"boolean"}
        "ServiceSchedulerEnabled": {"type":"boolean"}
        "SysBatchSchedulerEnabled": {"type":"boolean"}
        "SystemSchedulerEnabled": {"type":"boolean"}
    config.QEMU:
      type: object
      properties:
        "ArgsAllowlist": {"items":{"type":"string"},"type":["array","null"]}
        "EmulatorsAllowlist": {"items":{"type":"string"},"type":["array","null"]}
        "ImagePaths": {"items":{"type":"string"},"type":["array","null"]}
    config.RawExec:
      type: object
      properties:
        "DeniedEnvvars": {"items":{"type":"string"},"type":["array","null"]}
        "DeniedHostGIDs": {"type":"string"}
        "DeniedHostUIDs": {"type":"string"}
        "Enabled": {"type":"boolean"}
    config.Reserved:
      type: object
      properties:
        "CPU": {"type":"integer"}
        "Cores": {"type":"string"}
        "DiskMB": {"type":"integer"}
        "MemoryMB": {"type":"integer"}
        "ReservedPorts": {"type":"string"}
    config.Retry:
      type: object
      properties:
        "Backoff": {"description":"nanoseconds","type":"integer"}
        "MaxBackoff": {"description":"nanoseconds","type":"integer"}
    config.Scheduler:
      type: object
      properties:
        "MemoryOversubscriptionEnabled": {"type":"boolean"}
        "PauseEvalBroker": {"type":"boolean"}
        "PreemptionConfig": {"$ref":"#/components/schemas/config.Preemption"}
        "RejectJobRegistration": {"type":"boolean"}
        "SchedulerAlgorithm": {"type":"string"}
    config.Server:
      type: object
      properties:
        "ACLTokenGCThreshold": {"description":"nanoseconds","type":"integer"}
        "AlertAfter": {"description":"nanoseconds","type":"integer"}
        "AuthoritativeRegion": {"type":"string"}
        "BatchEvalGCThreshold": {"description":"nanoseconds","type":"integer"}
        "BootstrapExpect": {"type":"integer"}
        "ClientIntroduction": {"$ref":"#/components/schemas/config.ClientIntroduction"}
        "ClusterNetworkSubnet": {"type":"string"}
        "DataDir": {"type":"string"}
        "DefaultSchedulerConfig": {"$ref":"#/components/schemas/config.Scheduler"}
        "DeploymentGCThreshold": {"description":"nanoseconds","type":"integer"}
        "Enabled": {"type":"boolean"}
        "EvalGCThreshold": {"description":"nanoseconds","type":"integer"}
        "EventBufferSize": {"type":"integer"}
        "FailoverHeartbeatTTL": {"description":"nanoseconds","type":"integer"}
        "HeartbeatGrace": {"description":"nanoseconds","type":"integer"}
        "JobDefaultPriority": {"type":"integer"}
        "JobGCInterval": {"description":"nanoseconds","type":"integer"}
        "JobGCThreshold": {"description":"nanoseconds","type":"integer"}
        "JobMaxCount": {"type":"integer"}
        "JobMaxPriority": {"type":"integer"}
        "JobMaxSourceSize": {"type":"integer"}
        "JobTrackedVersions": {"type":"integer"}
        "KeyFile": {"type":"string"}
        "MinHeartbeatTTL": {"description":"nanoseconds","type":"integer"}
        "NodeDNSNames": {"items":{"type":"string"},"type":["array","null"]}
        "NodeGCThreshold": {"description":"nanoseconds","type":"integer"}
        "NonVotingServer": {"type":"boolean"}
        "Notify": {"items":{"anyOf":[{"$ref":"#/components/schemas/config.Notify"},{"type":"null"}]},"type":["array","null"]}
        "OIDCIssuer": {"type":"string"}
        "RaftMultiplier": {"type":"integer"}
        "RaftSnapshotInterval": {"description":"nanoseconds","type":"integer"}
        "RaftSnapshotThreshold": {"type":"integer"}
        "RaftTrailingLogs": {"type":"integer"}
        "RecoveryAfter": {"description":"nanoseconds","type":"integer"}
        "RedundancyZone": {"type":"string"}
        "ServerJoin": {"$ref":"#/components/schemas/config.ServerJoin"}
        "ServicesPassingOnly": {"type":"boolean"}
        "Snapshot": {"$ref":"#/components/schemas/config.Snapshot"}
        "Timeline": {"$ref":"#/components/schemas/config.Timeline"}
    config.ServerJoin:
      type: object
      properties:
        "RetryInterval": {"description":"nanoseconds","type":"integer"}
        "RetryJoin": {}
        "RetryMax": {"type":"integer"}
        "StartJoin": {}
    config.Snapshot:
      type: object
      properties:
        "Dir": {"type":"string"}
        "Interval": {"description":"nanoseconds","type":"integer"}
        "Retain": {"type":"integer"}
        "S3": {"anyOf":[{"$ref":"#/components/schemas/config.SnapshotS3"},{"type":"null"}]}
    config.SnapshotS3:
      type: object
      properties:
        "Bucket": {"type":"string"}
        "Endpoint": {"type":"string"}
        "KMSKey": {"type":"string"}
        "KeyPrefix": {"type":"string"}
        "Region": {"type":"string"}
        "ServerSideEncryption": {"type":"boolean"}
    config.TLS:
      type: object
      properties:
        "CAFile": {"type":"string"}
        "CertFile": {"type":"string"}
        "CipherSuites": {"type":"string"}
        "DNSNames": {"items":{"type":"string"},"type":["array","null"]}
        "HTTP": {"type":"boolean"}
        "KeyFile": {"type":"string"}
        "MinVersion": {"type":"string"}
        "RPC": {"type":"boolean"}
        "VerifyHTTPSClient": {"type":"boolean"}
        "VerifyServerHostname": {"type":"boolean"}
    config.Telemetry:
      type: object
      properties:
        "CollectionInterval": {"description":"nanoseconds","type":"integer"}
        "DatadogAddress": {"type":"string"}
        "DatadogTags": {"items":{"type":"string"},"type":["array","null"]}
        "DisableHostname": {"type":"boolean"}
        "PrometheusMetrics": {"type":"boolean"}
        "PublishAllocationMetrics": {"type":"boolean"}
        "PublishNodeMetrics": {"type":"boolean"}
        "StatsdAddress": {"type":"string"}
    config.Template:
      type: object
      properties:
        "BlockQueryWait": {"description":"nanoseconds","type":"integer"}
        "ConsulRetry": {"$ref":"#/components/schemas/config.Retry"}
        "DisableFileSandbox": {"type":"boolean"}
        "FunctionDenylist": {"items":{"type":"string"},"type":["array","null"]}
        "MaxStale": {"description":"nanoseconds","type":"integer"}
        "NomadRetry": {"$ref":"#/components/schemas/config.Retry"}
        "UseClientConsulToken": {"type":"boolean"}
        "VaultRetry": {"$ref":"#/components/schemas/config.Retry"}
        "Wait": {"anyOf":[{"$ref":"#/components/schemas/config.Wait"},{"type":"null"}]}
        "WaitBounds": {"anyOf":[{"$ref":"#/components/schemas/config.Wait"},{"type":"null"}]}
    config.Timeline:
      type: object
      properties:
        "MaxEvents": {"type":"integer"}
        "Retention": {"description":"nanoseconds","type":"integer"}
    config.UI:
      type: object
      properties:
        "Consul": {"$ref":"#/components/schemas/config.UILink"}
        "Enabled": {"type":"boolean"}
        "Label": {"$ref":"#/components/schemas/config.UILabel"}
        "Vault": {"$ref":"#/components/schemas/config.UILink"}
    config.UILabel:
      type: object
      properties:
        "BackgroundColor": {"type":"string"}
        "Text": {"type":"string"}
        "TextColor": {"type":"string"}
    config.UILink:
      type: object
      properties:
        "BaseUIURL": {"type":"string"}
    config.Vault:
      type: object
      properties:
        "Address": {"type":"string"}
        "CAFile": {"type":"string"}
        "CAPath": {"type":"string"}
        "CertFile": {"type":"string"}
        "CreateFromRole": {"type":"string"}
        "DefaultIdentity": {"anyOf":[{"$ref":"#/components/schemas/config.Identity"},{"type":"null"}]}
        "Enabled": {"type":"boolean"}
        "JWTAuthBackendPath": {"type":"string"}
        "KeyFile": {"type":"string"}
        "Namespace": {"type":"string"}
        "TLSServerName": {"type":"string"}
        "TLSSkipVerify": {"type":"boolean"}
    config.Volumes:
      type: object
      properties:
        "Enabled": {"type":"boolean"}
        "SELinuxLabel": {"type":"string"}
    config.Wait:
      type: object
      properties:
        "Max": {"description":"nanoseconds","type":"integer"}
        "Min": {"description":"nanoseconds","type":"integer"}
    console.inUse:
      type: object
      properties:
        "Names": {"items":{"type":"string"},"type":["array","null"]}
        "Region": {"type":"string"}
    console.jobKeys:
      type: object
      properties:
        "Drivers": {"anyOf":[{"$ref":"#/components/schemas/manual.Key"},{"type":"null"}]}
        "Job": {"anyOf":[{"$ref":"#/components/schemas/manual.Key"},{"type":"null"}]}
    consul.catalogEntry:
      type: object
      properties:
        "Address": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "Datacenter": {"type":"string"}
        "ID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "Node": {"type":"string"}
        "NodeMeta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "ServiceAddress": {"type":"string"}
        "ServiceEnableTagOverride": {"type":"boolean"}
        "ServiceID": {"type":"string"}
        "ServiceKind": {"type":"string"}
        "ServiceMeta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "ServiceName": {"type":"string"}
        "ServicePort": {"type":"integer"}
        "ServiceTags": {"items":{"type":"string"},"type":["array","null"]}
        "ServiceWeights": {"$ref":"#/components/schemas/ServiceWeights"}
        "TaggedAddresses": {"additionalProperties":{"type":"string"},"type":["object","null"]}
    consul.checkDefinition:
      type: object
      properties:
        "Body": {"type":"string"}
        "CheckID": {"type":"string"}
        "DeregisterCriticalServiceAfter": {}
        "FailuresBeforeCritical": {"type":"integer"}
        "FailuresBeforeWarning": {"type":"integer"}
        "GRPC": {"type":"string"}
        "GRPCUseTLS": {"type":"boolean"}
        "HTTP": {"type":"string"}
        "Header": {"additionalProperties":{"items":{"type":"string"},"type":["array","null"]},"type":["object","null"]}
        "ID": {"type":"string"}
        "Interval": {}
        "Method": {"type":"string"}
        "Name": {"type":"string"}
        "Notes": {"type":"string"}
        "ServiceID": {"type":"string"}
        "Status": {"type":"string"}
        "SuccessBeforePassing": {"type":"integer"}
        "TCP": {"type":"string"}
        "TLSServerName": {"type":"string"}
        "TLSSkipVerify": {"type":"boolean"}
        "TTL": {}
        "Timeout": {}
    consul.checkReport:
      type: object
      properties:
        "Output": {"type":"string"}
        "Status": {"type":"string"}
    consul.consulCheck:
      type: object
      properties:
        "CheckID": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
        "Node": {"type":"string"}
        "Notes": {"type":"string"}
        "Output": {"type":"string"}
        "ServiceID": {"type":"string"}
        "ServiceName": {"type":"string"}
        "ServiceTags": {"items":{"type":"string"},"type":["array","null"]}
        "Status": {"type":"string"}
        "Type": {"type":"string"}
    consul.consulNode:
      type: object
      properties:
        "Address": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "Datacenter": {"type":"string"}
        "ID": {"type":"string"}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "ModifyIndex": {"type":"integer"}
        "Node": {"type":"string"}
        "TaggedAddresses": {"additionalProperties":{"type":"string"},"type":["object","null"]}
    consul.consulService:
      type: object
      properties:
        "Address": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "EnableTagOverride": {"type":"boolean"}
        "ID": {"type":"string"}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "ModifyIndex": {"type":"integer"}
        "Port": {"type":"integer"}
        "Service": {"type":"string"}
        "Tags": {"items":{"type":"string"},"type":["array","null"]}
        "Weights": {"$ref":"#/components/schemas/ServiceWeights"}
    consul.healthEntry:
      type: object
      properties:
        "Checks": {"items":{"$ref":"#/components/schemas/consul.consulCheck"},"type":["array","null"]}
        "Node": {"$ref":"#/components/schemas/consul.consulNode"}
        "Service": {"$ref":"#/components/schemas/consul.consulService"}
    consul.keyOperation:
      type: object
      properties:
        "Flags": {"type":"integer"}
        "Index": {"type":"integer"}
        "Key": {"type":"string"}
        "Session": {"type":"string"}
        "Value": {"contentEncoding":"base64","type":["string","null"]}
        "Verb": {"type":"string"}
    consul.nodeServices:
      type: object
      properties:
        "Node": {"$ref":"#/components/schemas/consul.consulNode"}
        "Services": {"additionalProperties":{"$ref":"#/components/schemas/consul.consulService"},"type":["object","null"]}
    consul.serviceCheckID:
      type: object
      properties:
        "ID": {"type":"string"}
    consul.serviceDefinition:
      type: object
      properties:
        "Address": {"type":"string"}
        "Check": {}
        "Checks": {"items":{},"type":["array","null"]}
        "EnableTagOverride": {"type":"boolean"}
        "ID": {"type":"string"}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "Port": {"type":"integer"}
        "Tags": {"items":{"type":"string"},"type":["array","null"]}
        "Weights": {"anyOf":[{"$ref":"#/components/schemas/ServiceWeights"},{"type":"null"}]}
    consul.sessionAnswer:
      type: object
      properties:
        "ID": {"type":"string"}
    consul.sessionRequest:
      type: object
      properties:
        "Behavior": {"type":"string"}
        "Checks": {"items":{"type":"string"},"type":["array","null"]}
        "LockDelay": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "Name": {"type":"string"}
        "Node": {"type":"string"}
        "NodeChecks": {"items":{"type":"string"},"type":["array","null"]}
        "ServiceChecks": {"items":{"$ref":"#/components/schemas/consul.serviceCheckID"},"type":["array","null"]}
        "TTL": {"type":"string"}
    consul.shownSession:
      type: object
      properties:
        "Behavior": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "ID": {"type":"string"}
        "LockDelay": {"description":"nanoseconds","type":"integer"}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
        "Node": {"type":"string"}
        "NodeChecks": {"items":{"type":"string"},"type":["array","null"]}
        "ServiceChecks": {"items":{"$ref":"#/components/schemas/consul.serviceCheckID"},"type":["array","null"]}
        "TTL": {"type":"string"}
    consul.txnAnswer:
      type: object
      properties:
        "Errors": {"items":{"$ref":"#/components/schemas/consul.txnError"},"type":["array","null"]}
        "KnownLeader": {"type":"boolean"}
        "Results": {"items":{"$ref":"#/components/schemas/consul.txnResult"},"type":["array","null"]}
    consul.txnError:
      type: object
      properties:
        "OpIndex": {"type":"integer"}
        "What": {"type":"string"}
    consul.txnOperation:
      type: object
      properties:
        "KV": {"anyOf":[{"$ref":"#/components/schemas/consul.keyOperation"},{"type":"null"}]}
    consul.txnResult:
      type: object
      properties:
        "KV": {"$ref":"#/components/schemas/KVPair"}
    csi.External:
      type: object
      properties:
        "CapacityBytes": {"type":"integer"}
        "CloneID": {"type":"string"}
        "ExternalID": {"type":"string"}
        "IsAbnormal": {"type":"boolean"}
        "PublishedExternalNodeIDs": {"items":{"type":"string"},"type":["array","null"]}
        "SnapshotID": {"type":"string"}
        "Status": {"type":"string"}
        "Topologies": {"items":{"anyOf":[{"$ref":"#/components/schemas/CSITopology"},{"type":"null"}]},"type":["array","null"]}
        "VolumeContext": {"additionalProperties":{"type":"string"},"type":["object","null"]}
    csi.Snapshot:
      type: object
      properties:
        "CreateTime": {"type":"integer"}
        "ExternalSourceVolumeID": {"type":"string"}
        "ID": {"type":"string"}
        "IsReady": {"type":"boolean"}
        "Name": {"type":"string"}
        "Parameters": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "PluginID": {"type":"string"}
        "Secrets": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "SizeBytes": {"type":"integer"}
        "SourceVolumeID": {"type":"string"}
    csi.askedVolume:
      type: object
      properties:
        "Capacity": {"type":"integer"}
        "CloneID": {"type":"string"}
        "Context": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"type":"integer"}
        "ExternalID": {"type":"string"}
        "ID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"type":"integer"}
        "MountOptions": {"anyOf":[{"$ref":"#/components/schemas/CSIMountOptions"},{"type":"null"}]}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "Parameters": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "PluginID": {"type":"string"}
        "RequestedCapabilities": {"items":{"anyOf":[{"$ref":"#/components/schemas/HostVolumeCapability"},{"type":"null"}]},"type":["array","null"]}
        "RequestedCapacityMax": {"type":"integer"}
        "RequestedCapacityMin": {"type":"integer"}
        "RequestedTopologies": {"anyOf":[{"$ref":"#/components/schemas/CSITopologyRequest"},{"type":"null"}]}
        "Secrets": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "SnapshotID": {"type":"string"}
        "Topologies": {"items":{"anyOf":[{"$ref":"#/components/schemas/CSITopology"},{"type":"null"}]},"type":["array","null"]}
    csi.externalVolumes:
      type: object
      properties:
        "Index": {"type":"integer"}
        "KnownLeader": {"type":"boolean"}
        "LastContact": {"type":"integer"}
        "NextToken": {"type":"string"}
        "Volumes": {"items":{"$ref":"#/components/schemas/csi.External"},"type":["array","null"]}
    csi.pluginJob:
      type: object
      properties:
        "Expected": {"type":"integer"}
        "ID": {"type":"string"}
        "Namespace": {"type":"string"}
    csi.shownPlugin:
      type: object
      properties:
        "Allocations": {"items":{"anyOf":[{"$ref":"#/components/schemas/AllocationStub"},{"type":"null"}]},"type":["array","null"]}
        "ControllerJobs": {"additionalProperties":{"additionalProperties":{"$ref":"#/components/schemas/csi.pluginJob"},"type":["object","null"]},"type":["object","null"]}
        "ControllerRequired": {"type":"boolean"}
        "Controllers": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/CSIInfo"},{"type":"null"}]},"type":["object","null"]}
        "ControllersExpected": {"type":"integer"}
        "ControllersHealthy": {"type":"integer"}
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"type":"integer"}
        "ID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"type":"integer"}
        "NodeJobs": {"additionalProperties":{"additionalProperties":{"$ref":"#/components/schemas/csi.pluginJob"},"type":["object","null"]},"type":["object","null"]}
        "Nodes": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/CSIInfo"},{"type":"null"}]},"type":["object","null"]}
        "NodesExpected": {"type":"integer"}
        "NodesHealthy": {"type":"integer"}
        "Provider": {"type":"string"}
        "Version": {"type":"string"}
    csi.shownVolume:
      type: object
      properties:
        "AccessMode": {"type":"string"}
        "Allocations": {"items":{"anyOf":[{"$ref":"#/components/schemas/AllocationStub"},{"type":"null"}]},"type":["array","null"]}
        "AttachmentMode": {"type":"string"}
        "Attachments": {"items":{"anyOf":[{"$ref":"#/components/schemas/CSIAttachment"},{"type":"null"}]},"type":["array","null"]}
        "Capacity": {"type":"integer"}
        "CloneID": {"type":"string"}
        "Context": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "ControllerRequired": {"type":"boolean"}
        "ControllersExpected": {"type":"integer"}
        "ControllersHealthy": {"type":"integer"}
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"type":"integer"}
        "CurrentReaders": {"type":"integer"}
        "CurrentWriters": {"type":"integer"}
        "ExternalID": {"type":"string"}
        "ID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"type":"integer"}
        "MountOptions": {"anyOf":[{"$ref":"#/components/schemas/CSIMountOptions"},{"type":"null"}]}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "NodesExpected": {"type":"integer"}
        "NodesHealthy": {"type":"integer"}
        "Parameters": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "PluginID": {"type":"string"}
        "Provider": {"type":"string"}
        "ProviderVersion": {"type":"string"}
        "ReadAllocs": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/Allocation"},{"type":"null"}]},"type":["object","null"]}
        "RequestedCapabilities": {"items":{"anyOf":[{"$ref":"#/components/schemas/HostVolumeCapability"},{"type":"null"}]},"type":["array","null"]}
        "RequestedCapacityMax": {"type":"integer"}
        "RequestedCapacityMin": {"type":"integer"}
        "RequestedTopologies": {"anyOf":[{"$ref":"#/components/schemas/CSITopologyRequest"},{"type":"null"}]}
        "ResourceExhausted": {"format":"date-time","type":"string"}
        "Schedulable": {"type":"boolean"}
        "Secrets": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "SnapshotID": {"type":"string"}
        "Topologies": {"items":{"anyOf":[{"$ref":"#/components/schemas/CSITopology"},{"type":"null"}]},"type":["array","null"]}
        "WriteAllocs": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/Allocation"},{"type":"null"}]},"type":["object","null"]}
    csi.snapshots:
      type: object
      properties:
        "NextToken": {"type":"string"}
        "Snapshots": {"items":{"$ref":"#/components/schemas/csi.Snapshot"},"type":["array","null"]}
    csi.volumesAnswer:
      type: object
      properties:
        "Index": {"type":"integer"}
        "Volumes": {"items":{"anyOf":[{"$ref":"#/components/schemas/csi.shownVolume"},{"type":"null"}]},"type":["array","null"]}
        "Warnings": {"type":"string"}
    csi.volumesRequest:
      type: object
      properties:
        "Volumes": {"items":{"anyOf":[{"$ref":"#/components/schemas/csi.askedVolume"},{"type":"null"}]},"type":["array","null"]}
    deployments.steering:
      type: object
      properties:
        "All": {"type":"boolean"}
        "DeploymentID": {"type":"string"}
        "Groups": {"items":{"type":"string"},"type":["array","null"]}
        "HealthyAllocationIDs": {"items":{"type":"string"},"type":["array","null"]}
        "Pause": {"type":"boolean"}
        "UnhealthyAllocationIDs": {"items":{"type":"string"},"type":["array","null"]}
    device.GroupStats:
      type: object
      properties:
        "InstanceStats": {"additionalProperties":{"$ref":"#/components/schemas/device.Stats"},"type":["object","null"]}
        "Name": {"type":"string"}
        "Type": {"type":"string"}
        "Vendor": {"type":"string"}
    device.Stat:
      type: object
      properties:
        "IntDenominatorVal": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "IntNumeratorVal": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "Unit": {"type":"string"}
    device.Stats:
      type: object
      properties:
        "Stats": {"properties":{"Attributes":{"additionalProperties":{"$ref":"#/components/schemas/device.Stat"},"type":["object","null"]}},"type":"object"}
        "Summary": {"$ref":"#/components/schemas/device.Stat"}
        "Timestamp": {"format":"date-time","type":"string"}
    diagnose.Tally:
      type: object
      properties:
        "Complete": {"type":"integer"}
        "Failed": {"type":"integer"}
        "Running": {"type":"integer"}
        "Wanted": {"type":"integer"}
    evaluations.countAnswer:
      type: object
      properties:
        "Count": {"type":"integer"}
        "Index": {"type":"integer"}
        "KnownLeader": {"type":"boolean"}
        "LastContact": {"type":"integer"}
        "NextToken": {"type":"string"}
    fingerprint.CPU:
      type: object
      properties:
        "CPU": {"type":"string"}
        "Idle": {"type":"number"}
        "System": {"type":"number"}
        "Total": {"type":"number"}
        "TotalPercent": {"type":"number"}
        "TotalTicks": {"type":"number"}
        "User": {"type":"number"}
    fingerprint.Disk:
      type: object
      properties:
        "Available": {"type":"integer"}
        "Device": {"type":"string"}
        "InodesUsedPercent": {"type":"number"}
        "Mountpoint": {"type":"string"}
        "Size": {"type":"integer"}
        "Used": {"type":"integer"}
        "UsedPercent": {"type":"number"}
    fingerprint.Memory:
      type: object
      properties:
        "Available": {"type":"integer"}
        "Free": {"type":"integer"}
        "Total": {"type":"integer"}
        "Used": {"type":"integer"}
    history.Advice:
      type: object
      properties:
        "Group": {"type":"string"}
        "JobID": {"type":"string"}
        "Message": {"type":"string"}
        "Namespace": {"type":"string"}
        "Reserved": {"type":"integer"}
        "Resource": {"type":"string"}
        "Suggested": {"type":"integer"}
        "Task": {"type":"string"}
        "Used": {"type":"integer"}
    history.Alert:
      type: object
      properties:
        "Change": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "Deliveries": {"items":{"$ref":"#/components/schemas/history.Delivery"},"type":["array","null"]}
        "EndedAt": {"type":"integer"}
        "Findings": {"items":{"$ref":"#/components/schemas/Finding"},"type":["array","null"]}
        "ID": {"type":"string"}
        "JobID": {"type":"string"}
        "Jobs": {"items":{"$ref":"#/components/schemas/history.JobName"},"type":["array","null"]}
        "Kind": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "Namespace": {"type":"string"}
        "Outcome": {"type":"string"}
        "StartedAt": {"type":"integer"}
        "Status": {"type":"string"}
        "Title": {"type":"string"}
        "Troubles": {"items":{"$ref":"#/components/schemas/history.Trouble"},"type":["array","null"]}
    history.Delivery:
      type: object
      properties:
        "Failure": {"type":"string"}
        "Receiver": {"type":"string"}
        "Told": {"type":"string"}
    history.Event:
      type: object
      properties:
        "AllocID": {"type":"string"}
        "By": {"type":"string"}
        "Changes": {"items":{"type":"string"},"type":["array","null"]}
        "Group": {"type":"string"}
        "ID": {"type":"string"}
        "JobID": {"type":"string"}
        "Kind": {"type":"string"}
        "LastTime": {"type":"integer"}
        "Message": {"type":"string"}
        "Namespace": {"type":"string"}
        "NodeID": {"type":"string"}
        "NodeName": {"type":"string"}
        "Reason": {"type":"string"}
        "Repeats": {"type":"integer"}
        "Task": {"type":"string"}
        "Time": {"type":"integer"}
        "Version": {"anyOf":[{"type":"integer"},{"type":"null"}]}
    history.JobName:
      type: object
      properties:
        "ID": {"type":"string"}
        "Namespace": {"type":"string"}
    history.LogFrame:
      type: object
      properties:
        "AllocID": {"type":"string"}
        "Complete": {"type":"boolean"}
        "Data": {"contentEncoding":"base64","type":["string","null"]}
        "Gap": {"type":"string"}
        "Group": {"type":"string"}
        "JobID": {"type":"string"}
        "NodeID": {"type":"string"}
        "Stream": {"type":"string"}
        "Task": {"type":"string"}
        "Text": {"type":"string"}
        "Time": {"type":"integer"}
        "Unreached": {"anyOf":[{"$ref":"#/components/schemas/history.Unreached"},{"type":"null"}]}
    history.Measurements:
      type: object
      properties:
        "Advice": {"items":{"$ref":"#/components/schemas/history.Advice"},"type":["array","null"]}
        "Series": {"items":{"anyOf":[{"$ref":"#/components/schemas/history.Series"},{"type":"null"}]},"type":["array","null"]}
        "Since": {"type":"integer"}
        "Step": {"description":"nanoseconds","type":"integer"}
        "Truncated": {"type":"boolean"}
        "Unreached": {"items":{"$ref":"#/components/schemas/history.Unreached"},"type":["array","null"]}
    history.Series:
      type: object
      properties:
        "AllocID": {"type":"string"}
        "Caller": {"type":"string"}
        "CallerNamespace": {"type":"string"}
        "Generation": {"type":"integer"}
        "Group": {"type":"string"}
        "Inbound": {"type":"boolean"}
        "JobID": {"type":"string"}
        "Kind": {"type":"string"}
        "Namespace": {"type":"string"}
        "NodeID": {"type":"string"}
        "NodeName": {"type":"string"}
        "Route": {"type":"string"}
        "Service": {"type":"string"}
        "Task": {"type":"string"}
        "Values": {"additionalProperties":{},"type":["object","null"]}
    history.Trouble:
      type: object
      properties:
        "Cure": {"type":"string"}
        "ID": {"type":"string"}
        "Kind": {"type":"string"}
        "Message": {"type":"string"}
        "Name": {"type":"string"}
        "Over": {"type":"boolean"}
    history.Unreached:
      type: object
      properties:
        "NodeID": {"type":"string"}
        "NodeName": {"type":"string"}
        "Outdated": {"type":"boolean"}
        "Reason": {"type":"string"}
    httpapi.IndexAnswer:
      type: object
      properties:
        "Index": {"type":"integer"}
    isolated.Listed:
      type: object
      properties:
        "AllocID": {"type":"string"}
        "IP": {"type":"string"}
        "Labels": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "PID": {"type":"integer"}
    jobs.RegisterAnswer:
      type: object
      properties:
        "EvalCreateIndex": {"type":"integer"}
        "EvalID": {"type":"string"}
        "Index": {"type":"integer"}
        "JobModifyIndex": {"type":"integer"}
        "KnownLeader": {"type":"boolean"}
        "LastContact": {"type":"integer"}
        "NextToken": {"type":"string"}
        "Warnings": {"type":"string"}
    jobs.allocStatus:
      type: object
      properties:
        "ClientStatus": {"type":"string"}
        "DeploymentStatus": {"properties":{"Canary":{"type":"boolean"},"Healthy":{"anyOf":[{"type":"boolean"},{"type":"null"}]}},"type":"object"}
        "FollowupEvalID": {"type":"string"}
        "Group": {"type":"string"}
        "HasPausedTask": {"type":"boolean"}
        "ID": {"type":"string"}
        "JobVersion": {"type":"integer"}
        "NodeID": {"type":"string"}
    jobs.checkAnswer:
      type: object
      properties:
        "Errors": {"items":{"$ref":"#/components/schemas/jobs.placedProblem"},"type":["array","null"]}
        "Job": {"anyOf":[{"$ref":"#/components/schemas/Job"},{"type":"null"}]}
        "Submission": {"anyOf":[{"$ref":"#/components/schemas/JobSubmission"},{"type":"null"}]}
        "Warnings": {"items":{"$ref":"#/components/schemas/jobs.placedProblem"},"type":["array","null"]}
    jobs.checkRequest:
      type: object
      properties:
        "JobHCL": {"type":"string"}
        "VariableFlags": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Variables": {"type":"string"}
    jobs.deploymentStatus:
      type: object
      properties:
        "AllAutoPromote": {"type":"boolean"}
        "ID": {"type":"string"}
        "IsActive": {"type":"boolean"}
        "JobVersion": {"type":"integer"}
        "RequiresPromotion": {"type":"boolean"}
        "Status": {"type":"string"}
        "StatusDescription": {"type":"string"}
    jobs.evaluateRequest:
      type: object
      properties:
        "EvalOptions": {"properties":{"ForceReschedule":{"type":"boolean"}},"type":"object"}
        "JobID": {"type":"string"}
    jobs.jobAction:
      type: object
      properties:
        "Args": {"items":{"type":"string"},"type":["array","null"]}
        "Command": {"type":"string"}
        "Name": {"type":"string"}
        "TaskGroupName": {"type":"string"}
        "TaskName": {"type":"string"}
    jobs.jobName:
      type: object
      properties:
        "ID": {"type":"string"}
        "Namespace": {"type":"string"}
    jobs.jobRequest:
      type: object
      properties:
        "Diff": {"type":"boolean"}
        "EnforceIndex": {"type":"boolean"}
        "EvalPriority": {"type":"integer"}
        "Job": {"anyOf":[{"$ref":"#/components/schemas/Job"},{"type":"null"}]}
        "JobModifyIndex": {"type":"integer"}
        "Message": {"type":"string"}
        "Namespace": {"type":"string"}
        "PreserveCounts": {"type":"boolean"}
        "PreserveResources": {"type":"boolean"}
        "Rerun": {"type":"boolean"}
        "Submission": {"anyOf":[{"$ref":"#/components/schemas/JobSubmission"},{"type":"null"}]}
    jobs.jobStatus:
      type: object
      properties:
        "Allocs": {"items":{"$ref":"#/components/schemas/jobs.allocStatus"},"type":["array","null"]}
        "ChildStatuses": {"items":{"type":"string"},"type":["array","null"]}
        "Datacenters": {"items":{"type":"string"},"type":["array","null"]}
        "GroupCountSum": {"type":"integer"}
        "ID": {"type":"string"}
        "IsPack": {"type":"boolean"}
        "LatestDeployment": {"anyOf":[{"$ref":"#/components/schemas/jobs.deploymentStatus"},{"type":"null"}]}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "NodePool": {"type":"string"}
        "ParentID": {"type":"string"}
        "Priority": {"type":"integer"}
        "Status": {"type":"string"}
        "Stop": {"type":"boolean"}
        "SubmitTime": {"type":"integer"}
        "Type": {"type":"string"}
        "Version": {"type":"integer"}
    jobs.parseRequest:
      type: object
      properties:
        "Canonicalize": {"type":"boolean"}
        "JobHCL": {"type":"string"}
        "Variables": {"type":"string"}
    jobs.placedProblem:
      type: object
      properties:
        "Column": {"type":"integer"}
        "Line": {"type":"integer"}
        "Message": {"type":"string"}
    jobs.revertRequest:
      type: object
      properties:
        "EnforcePriorVersion": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "JobID": {"type":"string"}
        "JobVersion": {"type":"integer"}
    jobs.stableRequest:
      type: object
      properties:
        "JobID": {"type":"string"}
        "JobVersion": {"type":"integer"}
        "Stable": {"type":"boolean"}
    jobs.statusesRequest:
      type: object
      properties:
        "IncludeChildren": {"type":"boolean"}
        "Jobs": {"items":{"$ref":"#/components/schemas/jobs.jobName"},"type":["array","null"]}
    jobs.tagAnswer:
      type: object
      properties:
        "Description": {"type":"string"}
        "Index": {"type":"integer"}
        "KnownLeader": {"type":"boolean"}
        "LastContact": {"type":"integer"}
        "Name": {"type":"string"}
        "NextToken": {"type":"string"}
        "TaggedTime": {"type":"integer"}
    jobs.tagRequest:
      type: object
      properties:
        "Description": {"type":"string"}
        "Latest": {"type":"boolean"}
        "Version": {"type":"integer"}
    jobs.validateAnswer:
      type: object
      properties:
        "DriverConfigValidated": {"type":"boolean"}
        "Error": {"type":"string"}
        "ValidationErrors": {"items":{"type":"string"},"type":["array","null"]}
        "Warnings": {"type":"string"}
    jobs.versionAuthor:
      type: object
      properties:
        "Author": {"type":"string"}
        "Message": {"type":"string"}
        "Version": {"type":"integer"}
    jobs.versionsAnswer:
      type: object
      properties:
        "Authors": {"items":{"$ref":"#/components/schemas/jobs.versionAuthor"},"type":["array","null"]}
        "Diffs": {"items":{"anyOf":[{"$ref":"#/components/schemas/JobDiff"},{"type":"null"}]},"type":["array","null"]}
        "Index": {"type":"integer"}
        "KnownLeader": {"type":"boolean"}
        "LastContact": {"type":"integer"}
        "NextToken": {"type":"string"}
        "Versions": {"items":{"anyOf":[{"$ref":"#/components/schemas/Job"},{"type":"null"}]},"type":["array","null"]}
    keys.discovery:
      type: object
      properties:
        "id_token_signing_alg_values_supported": {"items":{"type":"string"},"type":["array","null"]}
        "issuer": {"type":"string"}
        "jwks_uri": {"type":"string"}
        "response_types_supported": {"items":{"type":"string"},"type":["array","null"]}
        "subject_types_supported": {"items":{"type":"string"},"type":["array","null"]}
    keys.rotateAnswer:
      type: object
      properties:
        "Index": {"type":"integer"}
        "Key": {"$ref":"#/components/schemas/RootKey"}
    manual.Key:
      type: object
      properties:
        "Default": {"type":"string"}
        "Keys": {"items":{"anyOf":[{"$ref":"#/components/schemas/manual.Key"},{"type":"null"}]},"type":["array","null"]}
        "Labelled": {"type":"boolean"}
        "Name": {"type":"string"}
        "OnChange": {"type":"string"}
        "Path": {"type":"string"}
        "Repeats": {"type":"boolean"}
        "SameAs": {"type":"string"}
        "Sentence": {"type":"string"}
        "Type": {"type":"string"}
    mesh.intentionRequest:
      type: object
      properties:
        "Action": {"type":"string"}
        "Description": {"type":"string"}
    mesh.rotateAnswer:
      type: object
      properties:
        "ID": {"type":"string"}
    metrics.metricsAnswer:
      type: object
      properties:
        "Counters": {}
        "Gauges": {"items":{"$ref":"#/components/schemas/metrics.shownGauge"},"type":["array","null"]}
        "Points": {"items":{},"type":["array","null"]}
        "Samples": {}
        "Timestamp": {"type":"string"}
    metrics.shownGauge:
      type: object
      properties:
        "Labels": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Name": {"type":"string"}
        "Value": {"type":"number"}
    nodes.drainRequest:
      type: object
      properties:
        "DrainSpec": {"anyOf":[{"$ref":"#/components/schemas/DrainSpec"},{"type":"null"}]}
        "Expected": {"items":{"$ref":"#/components/schemas/Relocation"},"type":["array","null"]}
        "MarkEligible": {"type":"boolean"}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "NodeID": {"type":"string"}
    nodes.eligibilityRequest:
      type: object
      properties:
        "Eligibility": {"type":"string"}
        "NodeID": {"type":"string"}
    nodes.jobUsage:
      type: object
      properties:
        "Allocations": {"type":"integer"}
        "ID": {"type":"string"}
        "Memory": {"type":"integer"}
        "Namespace": {"type":"string"}
    nodes.nodeAnswer:
      type: object
      properties:
        "EvalCreateIndex": {"type":"integer"}
        "EvalIDs": {"items":{"type":"string"},"type":["array","null"]}
        "Index": {"type":"integer"}
        "NodeModifyIndex": {"type":"integer"}
        "ShutOut": {"type":"boolean"}
    nodes.nodeUsage:
      type: object
      properties:
        "Allocated": {"$ref":"#/components/schemas/place.Size"}
        "Allocations": {"type":"integer"}
        "Capacity": {"$ref":"#/components/schemas/place.Size"}
        "Datacenter": {"type":"string"}
        "Drain": {"type":"boolean"}
        "ID": {"type":"string"}
        "Jobs": {"items":{"$ref":"#/components/schemas/nodes.jobUsage"},"type":["array","null"]}
        "Name": {"type":"string"}
        "NodeClass": {"type":"string"}
        "NodePool": {"type":"string"}
        "SchedulingEligibility": {"type":"string"}
        "Status": {"type":"string"}
    operator.clusterHealth:
      type: object
      properties:
        "FailureTolerance": {"type":"integer"}
        "Healthy": {"type":"boolean"}
        "Leader": {"type":"string"}
        "Servers": {"items":{"$ref":"#/components/schemas/operator.serverHealth"},"type":["array","null"]}
        "Voters": {"items":{"type":"string"},"type":["array","null"]}
    operator.hashAnswer:
      type: object
      properties:
        "Hash": {"type":"string"}
        "Index": {"type":"integer"}
    operator.raftConfiguration:
      type: object
      properties:
        "Index": {"type":"integer"}
        "Servers": {"items":{"$ref":"#/components/schemas/operator.raftServer"},"type":["array","null"]}
    operator.raftServer:
      type: object
      properties:
        "Address": {"type":"string"}
        "ID": {"type":"string"}
        "Leader": {"type":"boolean"}
        "Node": {"type":"string"}
        "RaftProtocol": {"type":"string"}
        "Voter": {"type":"boolean"}
    operator.schedulerCount:
      type: object
      properties:
        "enabled_schedulers": {"items":{"type":"string"},"type":["array","null"]}
        "num_schedulers": {"type":"integer"}
        "server_id": {"type":"string"}
    operator.schedulerCountRequest:
      type: object
      properties:
        "enabled_schedulers": {"items":{"type":"string"},"type":["array","null"]}
        "num_schedulers": {"type":"integer"}
    operator.schedulerList:
      type: object
      properties:
        "schedulers": {"items":{"additionalProperties":{},"type":["object","null"]},"type":["array","null"]}
        "server_id": {"type":"string"}
    operator.serverHealth:
      type: object
      properties:
        "Address": {"type":"string"}
        "Healthy": {"type":"boolean"}
        "ID": {"type":"string"}
        "LastContact": {}
        "LastIndex": {"type":"integer"}
        "LastTerm": {"type":"integer"}
        "Leader": {"type":"boolean"}
        "Name": {"type":"string"}
        "SerfStatus": {"type":"string"}
        "StableSince": {"format":"date-time","type":"string"}
        "Version": {"type":"string"}
        "Voter": {"type":"boolean"}
    operator.shownSchedulerConfig:
      type: object
      properties:
        "Index": {"type":"integer"}
        "KnownLeader": {"type":"boolean"}
        "LastContact": {"type":"integer"}
        "NextToken": {"type":"string"}
        "SchedulerConfig": {"$ref":"#/components/schemas/SchedulerConfiguration"}
    operator.transferAnswer:
      type: object
      properties:
        "From": {"$ref":"#/components/schemas/operator.raftServer"}
        "Noop": {"type":"boolean"}
        "To": {"$ref":"#/components/schemas/operator.raftServer"}
    operator.updateAnswer:
      type: object
      properties:
        "Index": {"type":"integer"}
        "Updated": {"type":"boolean"}
    place.Size:
      type: object
      properties:
        "CPU": {"type":"integer"}
        "Disk": {"type":"integer"}
        "Memory": {"type":"integer"}
    pushed.Image:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "Digest": {"type":"string"}
        "Jobs": {"items":{"type":"string"},"type":["array","null"]}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "PushTime": {"type":"integer"}
        "ReplaceTime": {"type":"integer"}
        "Size": {"type":"integer"}
        "Variants": {"items":{"$ref":"#/components/schemas/pushed.Variant"},"type":["array","null"]}
    pushed.Variant:
      type: object
      properties:
        "Architecture": {"type":"string"}
        "Config": {"type":"string"}
        "Layers": {"items":{"type":"string"},"type":["array","null"]}
        "OS": {"type":"string"}
        "Variant": {"type":"string"}
    route.ACME:
      type: object
      properties:
        "Directory": {"type":"string"}
        "Email": {"type":"string"}
        "Roots": {"contentEncoding":"base64","type":["string","null"]}
    route.CertificateStatus:
      type: object
      properties:
        "Expires": {"format":"date-time","type":"string"}
        "Failure": {"type":"string"}
        "Source": {"type":"string"}
    route.Context:
      type: object
      properties:
        "DefaultDomain": {"type":"string"}
        "Middlewares": {"items":{"type":"string"},"type":["array","null"]}
    route.Ingress:
      type: object
      properties:
        "ACME": {"anyOf":[{"$ref":"#/components/schemas/route.ACME"},{"type":"null"}]}
        "Admitted": {"type":"boolean"}
        "Context": {"$ref":"#/components/schemas/route.Context"}
        "EntryPoints": {"items":{"type":"string"},"type":["array","null"]}
        "Failure": {"type":"string"}
        "HTTP": {"type":"string"}
        "HTTPS": {"type":"string"}
        "Local": {"type":"boolean"}
        "NodeID": {"type":"string"}
        "NodeName": {"type":"string"}
    route.Middleware:
      type: object
      properties:
        "Kind": {"type":"string"}
        "Options": {"additionalProperties":{"type":"string"},"type":["object","null"]}
    route.Status:
      type: object
      properties:
        "AccessLog": {"type":"boolean"}
        "Barrier": {"type":"boolean"}
        "CanaryShare": {"type":"integer"}
        "Certificate": {"type":"string"}
        "EntryPoints": {"items":{"type":"string"},"type":["array","null"]}
        "HideHost": {"type":"boolean"}
        "Host": {"type":"string"}
        "ID": {"type":"string"}
        "Instances": {"type":"integer"}
        "JobID": {"type":"string"}
        "Middlewares": {"items":{"$ref":"#/components/schemas/route.Middleware"},"type":["array","null"]}
        "Namespace": {"type":"string"}
        "Path": {"type":"string"}
        "Port": {"type":"integer"}
        "Priority": {"type":"integer"}
        "Problems": {"items":{"$ref":"#/components/schemas/Problem"},"type":["array","null"]}
        "Protocol": {"type":"string"}
        "Ready": {"type":"integer"}
        "Refusal": {"type":"string"}
        "Router": {"type":"string"}
        "Rule": {"type":"string"}
        "Service": {"type":"string"}
        "Since": {"type":"integer"}
        "Source": {"type":"string"}
        "State": {"type":"string"}
        "Stopped": {"type":"boolean"}
        "TLS": {"anyOf":[{"$ref":"#/components/schemas/route.CertificateStatus"},{"type":"null"}]}
        "URL": {"type":"string"}
        "Unsupported": {"type":"string"}
        "Variable": {"type":"string"}
    scaling.groupScale:
      type: object
      properties:
        "Desired": {"type":"integer"}
        "Events": {"items":{"$ref":"#/components/schemas/ScalingEvent"},"type":["array","null"]}
        "Healthy": {"type":"integer"}
        "Placed": {"type":"integer"}
        "Running": {"type":"integer"}
        "Unhealthy": {"type":"integer"}
    scaling.jobScale:
      type: object
      properties:
        "JobCreateIndex": {"type":"integer"}
        "JobID": {"type":"string"}
        "JobModifyIndex": {"type":"integer"}
        "JobStopped": {"type":"boolean"}
        "Namespace": {"type":"string"}
        "TaskGroups": {"additionalProperties":{"anyOf":[{"$ref":"#/components/schemas/scaling.groupScale"},{"type":"null"}]},"type":["object","null"]}
    scaling.scaleRequest:
      type: object
      properties:
        "Count": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "Error": {"type":"boolean"}
        "JobModifyIndex": {"type":"integer"}
        "Message": {"type":"string"}
        "Meta": {"additionalProperties":{},"type":["object","null"]}
        "Target": {"additionalProperties":{"type":"string"},"type":["object","null"]}
    scaling.scalingPolicyStub:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "Enabled": {"type":"boolean"}
        "ID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "Target": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Type": {"type":"string"}
    schedule.Dispatched:
      type: object
      properties:
        "DispatchedJobID": {"type":"string"}
        "EvalCreateIndex": {"type":"integer"}
        "EvalID": {"type":"string"}
        "Index": {"type":"integer"}
        "JobCreateIndex": {"type":"integer"}
    schedule.Order:
      type: object
      properties:
        "IdPrefixTemplate": {"type":"string"}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Payload": {"contentEncoding":"base64","type":["string","null"]}
        "Priority": {"type":"integer"}
    schedule.Receipt:
      type: object
      properties:
        "EvalCreateIndex": {"type":"integer"}
        "EvalID": {"type":"string"}
        "Index": {"type":"integer"}
        "JobModifyIndex": {"type":"integer"}
    schedule.Steered:
      type: object
      properties:
        "DeploymentModifyIndex": {"type":"integer"}
        "EvalCreateIndex": {"type":"integer"}
        "EvalID": {"type":"string"}
        "Index": {"type":"integer"}
        "RevertedJobVersion": {"anyOf":[{"type":"integer"},{"type":"null"}]}
    search.fuzzyMatch:
      type: object
      properties:
        "ID": {"type":"string"}
        "Scope": {"items":{"type":"string"},"type":["array","null"]}
    search.searchRequest:
      type: object
      properties:
        "Context": {"type":"string"}
        "Namespace": {"type":"string"}
        "Prefix": {"type":"string"}
        "Text": {"type":"string"}
    services.namespaceServices:
      type: object
      properties:
        "Namespace": {"type":"string"}
        "Services": {"items":{"anyOf":[{"$ref":"#/components/schemas/services.serviceStub"},{"type":"null"}]},"type":["array","null"]}
    services.serviceStub:
      type: object
      properties:
        "Healthy": {"type":"integer"}
        "Instances": {"type":"integer"}
        "ServiceName": {"type":"string"}
        "State": {"type":"string"}
        "Tags": {"items":{"type":"string"},"type":["array","null"]}
    volumes.moveRequest:
      type: object
      properties:
        "NodeID": {"type":"string"}
        "StopAllocs": {"type":"boolean"}
    volumes.stickyClaim:
      type: object
      properties:
        "AllocID": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "ID": {"type":"string"}
        "JobID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "Namespace": {"type":"string"}
        "TaskGroupName": {"type":"string"}
        "VolumeID": {"type":"string"}
        "VolumeName": {"type":"string"}
    volumes.volumeAnswer:
      type: object
      properties:
        "Index": {"type":"integer"}
        "Volume": {"anyOf":[{"$ref":"#/components/schemas/HostVolume"},{"type":"null"}]}
        "Warnings": {"type":"string"}
    volumes.volumeRequest:
      type: object
      properties:
        "Volume": {"$ref":"#/components/schemas/HostVolume"}
    why.dependencies:
      type: object
      properties:
        "Groups": {"items":{"$ref":"#/components/schemas/why.groupState"},"type":["array","null"]}
        "Waits": {"items":{"$ref":"#/components/schemas/why.wait"},"type":["array","null"]}
    why.groupState:
      type: object
      properties:
        "Group": {"type":"string"}
        "JobID": {"type":"string"}
        "Namespace": {"type":"string"}
        "State": {"type":"string"}
        "Tally": {"$ref":"#/components/schemas/diagnose.Tally"}
    why.jobDiagnosis:
      type: object
      properties:
        "AllocID": {"type":"string"}
        "Findings": {"items":{"$ref":"#/components/schemas/Finding"},"type":["array","null"]}
        "Groups": {"additionalProperties":{"$ref":"#/components/schemas/diagnose.Tally"},"type":["object","null"]}
        "JobID": {"type":"string"}
        "Namespace": {"type":"string"}
        "State": {"type":"string"}
        "Summary": {"type":"string"}
        "Verdict": {"type":"string"}
    why.jobState:
      type: object
      properties:
        "Children": {"anyOf":[{"$ref":"#/components/schemas/ChildrenSummary"},{"type":"null"}]}
        "Ended": {"type":"boolean"}
        "Findings": {"items":{"$ref":"#/components/schemas/Finding"},"type":["array","null"]}
        "ID": {"type":"string"}
        "Kind": {"type":"string"}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "NodePool": {"type":"string"}
        "ParentID": {"type":"string"}
        "Running": {"type":"integer"}
        "State": {"type":"string"}
        "SubmitTime": {"type":"integer"}
        "Summary": {"type":"string"}
        "Tally": {"anyOf":[{"$ref":"#/components/schemas/diagnose.Tally"},{"type":"null"}]}
        "Unplaced": {"type":"integer"}
    why.wait:
      type: object
      properties:
        "From": {"type":"integer"}
        "To": {"type":"integer"}
