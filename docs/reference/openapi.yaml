# Generated from the declarations. CONTRIBUTING.md says how to change it.
openapi: 3.1.0
info:
  title: Caravan
  version: v1
  description: The HTTP API of a Caravan agent. An error is plain text. For paging and filters, see ../api.md.
servers: [{"url": "http://127.0.0.1:4646"}]
security: [{}, {"token": []}]
paths:
  "/.well-known/jwks.json":
    "get": {"description":"With ACLs on, it needs no token.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Gives the public keys that verify workloads' identities."}
  "/.well-known/openid-configuration":
    "get": {"description":"With ACLs on, it needs no token.","responses":{"200":{"description":"Done."}},"summary":"Gives the OIDC discovery document for workloads' identities."}
  "/v1/acl/auth-method":
    "put": {"description":"With ACLs on, it needs a management token.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLAuthMethod"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLAuthMethod"}}},"description":"Done."}},"summary":"Creates or updates an auth method."}
  "/v1/acl/auth-method/{name}":
    "delete": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Deletes an auth method and its binding rules."}
    "get": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLAuthMethod"}}},"description":"Done."}},"summary":"Shows an auth method, without its secret."}
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLAuthMethod"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLAuthMethod"}}},"description":"Done."}},"summary":"Creates or updates an auth method."}
  "/v1/acl/auth-methods":
    "get": {"description":"With ACLs on, it needs no token.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists the names and types of the auth methods."}
  "/v1/acl/binding-rule":
    "put": {"description":"With ACLs on, it needs a management token.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLBindingRule"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLBindingRule"}}},"description":"Done."}},"summary":"Creates or updates a binding rule."}
  "/v1/acl/binding-rule/{id}":
    "delete": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Deletes a binding rule."}
    "get": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLBindingRule"}}},"description":"Done."}},"summary":"Shows a binding rule."}
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLBindingRule"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLBindingRule"}}},"description":"Done."}},"summary":"Creates or updates a binding rule."}
  "/v1/acl/binding-rules":
    "get": {"description":"With ACLs on, it needs a management token.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/ACLBindingRule"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the binding rules."}
  "/v1/acl/bootstrap":
    "put": {"description":"With ACLs on, it needs no token.","responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.shownToken"}}},"description":"Done."}},"summary":"Makes the cluster's first management token."}
  "/v1/acl/join-token":
    "put": {"description":"With ACLs on, it needs a management token.","responses":{"200":{"description":"Done."}},"summary":"Makes a token with which an agent can join the cluster."}
  "/v1/acl/join-token/{id}":
    "delete": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Revokes a join token and, unless told to keep them, the nodes that came by it."}
  "/v1/acl/join-tokens":
    "get": {"description":"With ACLs on, it needs a management token.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists the join tokens, and how many nodes came by each."}
  "/v1/acl/login":
    "put": {"description":"With ACLs on, it needs no token.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.loginRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.shownToken"}}},"description":"Done."}},"summary":"Exchanges a JWT for an ACL token."}
  "/v1/acl/oidc/auth-url":
    "put": {"description":"With ACLs on, it needs no token.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.loginRequest"}}}},"responses":{"200":{"description":"Done."}},"summary":"Begins a login by OIDC, and gives the provider's address for the browser."}
  "/v1/acl/oidc/complete-auth":
    "put": {"description":"With ACLs on, it needs no token.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.loginRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.shownToken"}}},"description":"Done."}},"summary":"Finishes a login by OIDC, and gives an ACL token."}
  "/v1/acl/policies":
    "get": {"description":"With ACLs on, it needs no particular right, and shows only what the caller may see.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/access.policyStub"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the policies that the caller has, or all for a management token."}
  "/v1/acl/policy/self":
    "get": {"description":"With ACLs on, it needs a token.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/access.policyStub"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the policies that the caller has, or all for a management token."}
  "/v1/acl/policy/{name}":
    "delete": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Deletes a policy."}
    "get": {"description":"With ACLs on, it needs a management token, or one with that policy.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Shows a policy with its rules."}
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLPolicy"}}}},"responses":{"200":{"description":"Done."}},"summary":"Creates or replaces a policy."}
  "/v1/acl/role":
    "put": {"description":"With ACLs on, it needs a management token.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLRole"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLRole"}}},"description":"Done."}},"summary":"Creates or updates a role."}
  "/v1/acl/role/name/{name}":
    "get": {"description":"With ACLs on, it needs a management token, or one with that role.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLRole"}}},"description":"Done."}},"summary":"Shows a role."}
  "/v1/acl/role/{id}":
    "delete": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Deletes a role."}
    "get": {"description":"With ACLs on, it needs a management token, or one with that role.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLRole"}}},"description":"Done."}},"summary":"Shows a role."}
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLRole"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLRole"}}},"description":"Done."}},"summary":"Creates or updates a role."}
  "/v1/acl/roles":
    "get": {"description":"With ACLs on, it needs no particular right, and shows only what the caller may see.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/ACLRole"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the roles that the caller has, or all for a management token."}
  "/v1/acl/token":
    "put": {"description":"With ACLs on, it needs a management token.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLToken"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.shownToken"}}},"description":"Done."}},"summary":"Creates or updates a token."}
  "/v1/acl/token/onetime":
    "put": {"description":"With ACLs on, it needs an ACL token.","responses":{"200":{"description":"Done."}},"summary":"Makes a secret that can be exchanged once for the caller's token."}
  "/v1/acl/token/onetime/exchange":
    "put": {"description":"With ACLs on, it needs no token.","responses":{"200":{"description":"Done."}},"summary":"Exchanges a one-time secret for its token."}
  "/v1/acl/token/self":
    "get": {"description":"With ACLs on, it needs no particular right, and shows only what the caller may see.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.shownToken"}}},"description":"Done."}},"summary":"Shows the caller's own token."}
  "/v1/acl/token/{id}":
    "delete": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Deletes a token."}
    "get": {"description":"With ACLs on, it needs a management token, or that very token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.shownToken"}}},"description":"Done."}},"summary":"Shows a token."}
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ACLToken"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/access.shownToken"}}},"description":"Done."}},"summary":"Creates or updates a token."}
  "/v1/acl/tokens":
    "get": {"description":"With ACLs on, it needs a management token.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/access.shownToken"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the tokens, without their secrets."}
  "/v1/agent/check/deregister/{id}":
    "put": {"description":"With ACLs on, it needs service:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Removes a registered check."}
  "/v1/agent/check/fail/{id}":
    "put": {"description":"With ACLs on, it needs service:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Renews a TTL check as critical."}
  "/v1/agent/check/pass/{id}":
    "put": {"description":"With ACLs on, it needs service:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Renews a TTL check as passing."}
  "/v1/agent/check/register":
    "put": {"description":"With ACLs on, it needs service:write.","responses":{"200":{"description":"Done."}},"summary":"Registers a check with this agent."}
  "/v1/agent/check/update/{id}":
    "put": {"description":"With ACLs on, it needs service:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Renews a TTL check with the status and output in the body."}
  "/v1/agent/check/warn/{id}":
    "put": {"description":"With ACLs on, it needs service:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Renews a TTL check with a warning."}
  "/v1/agent/checks":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists the checks on this agent."}
  "/v1/agent/force-leave":
    "put": {"description":"With ACLs on, it needs agent:write.","responses":{"200":{"description":"Done."}},"summary":"Takes a failed server out of the cluster."}
  "/v1/agent/health":
    "get": {"description":"With ACLs on, it needs no token.","responses":{"200":{"description":"Done."}},"summary":"Says whether the agent's server and node work."}
  "/v1/agent/host":
    "get": {"description":"With ACLs on, it needs agent:read.","responses":{"200":{"description":"Done."}},"summary":"Describes an agent's machine."}
  "/v1/agent/join":
    "put": {"description":"With ACLs on, it needs agent:write.","responses":{"200":{"description":"Done."}},"summary":"Has this server join others."}
  "/v1/agent/members":
    "get": {"description":"With ACLs on, it needs node:read.","responses":{"200":{"description":"Done."}},"summary":"Lists the servers that this one knows."}
  "/v1/agent/monitor":
    "get": {"description":"With ACLs on, it needs agent:read.","responses":{"200":{"description":"Done."}},"summary":"Streams an agent's log."}
  "/v1/agent/pprof/{name}":
    "get": {"description":"With ACLs on, it needs agent:write.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Takes a Go profile of an agent."}
  "/v1/agent/schedulers":
    "get": {"description":"With ACLs on, it needs agent:read.","responses":{"200":{"description":"Done."}},"summary":"Shows whether this server's scheduler runs."}
  "/v1/agent/schedulers/config":
    "get": {"description":"With ACLs on, it needs agent:read.","responses":{"200":{"description":"Done."}},"summary":"Shows the number of schedulers, which is one."}
    "put": {"description":"With ACLs on, it needs agent:write.","responses":{"200":{"description":"Done."}},"summary":"Accepts only one scheduler for all types of job."}
  "/v1/agent/self":
    "get": {"description":"With ACLs on, it needs agent:read.","responses":{"200":{"description":"Done."}},"summary":"Shows the agent's configuration and state."}
  "/v1/agent/servers":
    "get": {"description":"With ACLs on, it needs agent:read.","responses":{"200":{"content":{"application/json":{"schema":{"items":{"type":"string"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the servers that this node knows."}
    "put": {"description":"With ACLs on, it needs agent:write.","responses":{"200":{"description":"Done."}},"summary":"Replaces the servers that this node knows."}
  "/v1/agent/service/deregister/{id}":
    "put": {"description":"With ACLs on, it needs service:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Removes a registered service and its checks."}
  "/v1/agent/service/maintenance/{id}":
    "put": {"description":"With ACLs on, it needs service:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Takes a registered service out of use, or puts it back."}
  "/v1/agent/service/register":
    "put": {"description":"With ACLs on, it needs service:write.","responses":{"200":{"description":"Done."}},"summary":"Registers a program's own service with this agent."}
  "/v1/agent/service/{id}":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Shows a service instance on this agent."}
  "/v1/agent/services":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists the service instances on this agent."}
  "/v1/allocation/{id}":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/allocations.Full"}}},"description":"Done."}},"summary":"Shows an allocation with its job."}
  "/v1/allocation/{id}/checks":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"additionalProperties":{"$ref":"#/components/schemas/CheckStatus"},"type":["object","null"]}}},"description":"Done."}},"summary":"Shows an allocation's checks, as the servers know them."}
  "/v1/allocation/{id}/services":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/ServiceRegistration"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists an allocation's service instances."}
  "/v1/allocation/{id}/stop":
    "put": {"description":"With ACLs on, it needs alloc-lifecycle in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Stops an allocation, so that it is replaced."}
  "/v1/allocation/{id}/why":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Diagnosis"}}},"description":"Done."}},"summary":"Says why an allocation is not healthy."}
  "/v1/allocations":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/AllocationStub"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists allocations."}
  "/v1/catalog/connect/{name}":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists a service's instances in the mesh."}
  "/v1/catalog/datacenters":
    "get": {"description":"With ACLs on, it needs no token.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists the datacenters."}
  "/v1/catalog/node/{node}":
    "get": {"description":"With ACLs on, it needs node:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"node","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Shows a node with its services, as Consul would."}
  "/v1/catalog/nodes":
    "get": {"description":"With ACLs on, it needs node:read, or a workload's or a node's identity.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists the ready nodes, as Consul would."}
  "/v1/catalog/service/{name}":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists a service's instances, as Consul would."}
  "/v1/catalog/services":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists the names and tags of services."}
  "/v1/client/allocation/{id}/checks":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Shows an allocation's checks, as its node knows them."}
  "/v1/client/allocation/{id}/exec":
    "get": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Runs a command in a task, over a websocket."}
  "/v1/client/allocation/{id}/gc":
    "get": {"description":"With ACLs on, it needs gc-allocation in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Removes a finished allocation's files from its node."}
    "put": {"description":"With ACLs on, it needs gc-allocation in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Removes a finished allocation's files from its node."}
  "/v1/client/allocation/{id}/restart":
    "put": {"description":"With ACLs on, it needs alloc-lifecycle in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Restarts an allocation's tasks in place."}
  "/v1/client/allocation/{id}/signal":
    "put": {"description":"With ACLs on, it needs alloc-lifecycle in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Sends a signal to an allocation's tasks."}
  "/v1/client/allocation/{id}/snapshot":
    "delete": {"description":"With ACLs on, it needs a later allocation on the asking node.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Tells a node that a successor has all of an allocation's disk."}
    "get": {"description":"With ACLs on, it needs a later allocation on the asking node.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Gives an allocation's disk to the node of its successor."}
  "/v1/client/allocation/{id}/stats":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Shows what an allocation's tasks use."}
  "/v1/client/fs/cat/{id}":
    "get": {"description":"With ACLs on, it needs read-fs in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Gives a file of an allocation."}
  "/v1/client/fs/logs/{id}":
    "get": {"description":"With ACLs on, it needs read-logs or read-fs in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Streams a task's log."}
  "/v1/client/fs/ls/{id}":
    "get": {"description":"With ACLs on, it needs read-fs in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Lists a folder of an allocation."}
  "/v1/client/fs/readat/{id}":
    "get": {"description":"With ACLs on, it needs read-fs in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Gives a part of a file of an allocation."}
  "/v1/client/fs/stat/{id}":
    "get": {"description":"With ACLs on, it needs read-fs in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Describes a file of an allocation."}
  "/v1/client/fs/stream/{id}":
    "get": {"description":"With ACLs on, it needs read-fs in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Streams a file of an allocation as it grows."}
  "/v1/client/gc":
    "get": {"description":"With ACLs on, it needs node:write.","responses":{"200":{"description":"Done."}},"summary":"Removes the files of a node's finished allocations."}
    "put": {"description":"With ACLs on, it needs node:write.","responses":{"200":{"description":"Done."}},"summary":"Removes the files of a node's finished allocations."}
  "/v1/client/metadata":
    "get": {"description":"With ACLs on, it needs node:read.","responses":{"200":{"description":"Done."}},"summary":"Shows a node's meta."}
    "put": {"description":"With ACLs on, it needs node:write.","responses":{"200":{"description":"Done."}},"summary":"Changes a node's meta."}
  "/v1/client/stats":
    "get": {"description":"With ACLs on, it needs node:read.","responses":{"200":{"description":"Done."}},"summary":"Shows what a node's machine uses."}
  "/v1/deployment/allocation-health/{id}":
    "put": {"description":"With ACLs on, it needs submit-job or set-alloc-health-deployment in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/deployments.steering"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/schedule.Steered"}}},"description":"Done."}},"summary":"Marks a deployment's allocations as healthy or not."}
  "/v1/deployment/allocations/{id}":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/AllocationStub"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists a deployment's allocations."}
  "/v1/deployment/fail/{id}":
    "put": {"description":"With ACLs on, it needs submit-job or fail-deployment in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/deployments.steering"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/schedule.Steered"}}},"description":"Done."}},"summary":"Fails a deployment, and reverts its job if that is set to."}
  "/v1/deployment/pause/{id}":
    "put": {"description":"With ACLs on, it needs submit-job or pause-deployment in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/deployments.steering"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/schedule.Steered"}}},"description":"Done."}},"summary":"Pauses or resumes a deployment."}
  "/v1/deployment/promote/{id}":
    "put": {"description":"With ACLs on, it needs submit-job or promote-deployment in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/deployments.steering"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/schedule.Steered"}}},"description":"Done."}},"summary":"Promotes a deployment's canaries."}
  "/v1/deployment/unblock/{id}":
    "put": {"description":"With ACLs on, it needs submit-job or unblock-deployment in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Always fails, since no deployment is ever blocked."}
  "/v1/deployment/{id}":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Deployment"}}},"description":"Done."}},"summary":"Shows a deployment."}
  "/v1/deployments":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Deployment"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists deployments."}
  "/v1/evaluation/{id}":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Evaluation"}}},"description":"Done."}},"summary":"Shows an evaluation."}
  "/v1/evaluation/{id}/allocations":
    "get": {"description":"With ACLs on, it needs read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/AllocationStub"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the allocations that an evaluation placed."}
  "/v1/evaluations":
    "delete": {"description":"With ACLs on, it needs a management token.","responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/evaluations.countAnswer"}}},"description":"Done."}},"summary":"Deletes evaluations by ID or by filter, while scheduling is paused."}
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Evaluation"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists evaluations."}
  "/v1/evaluations/count":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/evaluations.countAnswer"}}},"description":"Done."}},"summary":"Counts evaluations."}
  "/v1/event/stream":
    "get": {"description":"With ACLs on, it needs rights that depend on the request.","responses":{"200":{"description":"Done."}},"summary":"Streams changes by topic, as lines of JSON."}
  "/v1/health/checks/{name}":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists a service's checks."}
  "/v1/health/connect/{name}":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists a service's instances in the mesh with their checks."}
  "/v1/health/node/{node}":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"node","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists a node's checks."}
  "/v1/health/service/{name}":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists a service's instances with their checks."}
  "/v1/health/state/{state}":
    "get": {"description":"With ACLs on, it needs rights that depend on the request, or service:read, or a workload's or a node's identity.","parameters":[{"in":"path","name":"state","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists the checks that have a status."}
  "/v1/job/{id}":
    "delete": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/schedule.Receipt"}}},"description":"Done."}},"summary":"Stops a job, or purges it."}
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Job"}}},"description":"Done."}},"summary":"Shows a job."}
    "put": {"description":"With ACLs on, it needs submit-job or register-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.jobRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.RegisterAnswer"}}},"description":"Done."}},"summary":"Submits a job, or a new version of one."}
  "/v1/job/{id}/action":
    "get": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Runs one of a job's actions in an allocation, over a websocket."}
  "/v1/job/{id}/actions":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists the actions of a job's tasks."}
  "/v1/job/{id}/allocations":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/AllocationStub"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists a job's allocations."}
  "/v1/job/{id}/deployment":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Deployment"}}},"description":"Done."}},"summary":"Shows a job's latest deployment."}
  "/v1/job/{id}/deployments":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Deployment"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists a job's deployments."}
  "/v1/job/{id}/dispatch":
    "put": {"description":"With ACLs on, it needs dispatch-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/schedule.Order"}}}},"responses":{"200":{"description":"Done."}},"summary":"Starts a child of a parameterized job."}
  "/v1/job/{id}/dispatch/payload":
    "put": {"description":"With ACLs on, it needs dispatch-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"description":"Done."}},"summary":"Starts a child of a parameterized job, with the body as its payload."}
  "/v1/job/{id}/evaluate":
    "put": {"description":"With ACLs on, it needs submit-job or evaluate-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.RegisterAnswer"}}},"description":"Done."}},"summary":"Has the scheduler look at a job again."}
  "/v1/job/{id}/evaluations":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Evaluation"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists a job's evaluations."}
  "/v1/job/{id}/periodic/force":
    "put": {"description":"With ACLs on, it needs submit-job or dispatch-job or force-periodic-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"description":"Done."}},"summary":"Starts a run of a periodic job now."}
  "/v1/job/{id}/plan":
    "put": {"description":"With ACLs on, it needs submit-job or plan-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.jobRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/JobPlan"}}},"description":"Done."}},"summary":"Shows what submitting a job would change."}
  "/v1/job/{id}/revert":
    "put": {"description":"With ACLs on, it needs submit-job or revert-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.RegisterAnswer"}}},"description":"Done."}},"summary":"Submits an earlier version of a job again."}
  "/v1/job/{id}/scale":
    "get": {"description":"With ACLs on, it needs read-job-scaling or read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Shows the counts and scaling events of a job's groups."}
    "put": {"description":"With ACLs on, it needs scale-job or submit-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.RegisterAnswer"}}},"description":"Done."}},"summary":"Sets the count of a job's group, or records a scaling event."}
  "/v1/job/{id}/services":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/ServiceRegistration"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists a job's service instances."}
  "/v1/job/{id}/stable":
    "put": {"description":"With ACLs on, it needs submit-job or stable-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"description":"Done."}},"summary":"Marks a version of a job as stable or not."}
  "/v1/job/{id}/submission":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/JobSubmission"}}},"description":"Done."}},"summary":"Gives the file that a version of a job was submitted as."}
  "/v1/job/{id}/summary":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/JobSummary"}}},"description":"Done."}},"summary":"Counts a job's allocations by group and status."}
  "/v1/job/{id}/versions":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists a job's versions, and on request how they differ."}
  "/v1/job/{id}/versions/{tag}/tag":
    "delete": {"description":"With ACLs on, it needs submit-job or tag-job-version in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"in":"path","name":"tag","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.tagAnswer"}}},"description":"Done."}},"summary":"Removes the name of a job's version."}
    "put": {"description":"With ACLs on, it needs submit-job or tag-job-version in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"in":"path","name":"tag","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.tagAnswer"}}},"description":"Done."}},"summary":"Names a version of a job, which keeps it from being collected."}
  "/v1/job/{id}/why":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Diagnosis"}}},"description":"Done."}},"summary":"Says why a job is not healthy."}
  "/v1/jobs":
    "get": {"description":"With ACLs on, it needs list-jobs in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/JobStub"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists jobs."}
    "put": {"description":"With ACLs on, it needs submit-job or register-job in the object's namespace.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.jobRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.RegisterAnswer"}}},"description":"Done."}},"summary":"Submits a job, or a new version of one."}
  "/v1/jobs/check":
    "put": {"description":"With ACLs on, it needs parse-job or submit-job in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"description":"Done."}},"summary":"Lists a job file's errors and warnings by line."}
  "/v1/jobs/import":
    "put": {"description":"With ACLs on, it needs a management token.","requestBody":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/jobs.jobRequest"},"type":["array","null"]}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.RegisterAnswer"}}},"description":"Done."}},"summary":"Stores the versions of a job from another cluster, oldest first."}
  "/v1/jobs/parse":
    "put": {"description":"With ACLs on, it needs parse-job or submit-job in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Job"}}},"description":"Done."}},"summary":"Turns a job file into JSON."}
  "/v1/jobs/statuses":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/jobs.jobStatus"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists jobs with their allocations, the latest changed first."}
    "put": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/jobs.jobStatus"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists jobs with their allocations, the latest changed first."}
  "/v1/kv/{key}":
    "delete": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"key","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Deletes a key, or those under a prefix."}
    "get": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"key","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/KVPair"},"type":["array","null"]}}},"description":"Done."}},"summary":"Reads a key, or those under a prefix."}
    "put": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"key","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Writes, locks or unlocks a key."}
  "/v1/mesh/check":
    "get": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/IntentionCheck"}}},"description":"Done."}},"summary":"Says whether one service may call another."}
  "/v1/mesh/intention":
    "delete": {"description":"With ACLs on, it needs rights that depend on the request.","responses":{"200":{"description":"Done."}},"summary":"Deletes an intention."}
    "put": {"description":"With ACLs on, it needs rights that depend on the request.","responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Intention"}}},"description":"Done."}},"summary":"Allows or denies one service's calls to another."}
  "/v1/mesh/intentions":
    "get": {"description":"With ACLs on, it needs intention:read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Intention"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists intentions, the most specific first."}
  "/v1/mesh/rotate":
    "put": {"description":"With ACLs on, it needs operator:write.","responses":{"200":{"description":"Done."}},"summary":"Replaces the mesh's certificate authority."}
  "/v1/mesh/status":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/MeshStatus"}}},"description":"Done."}},"summary":"Shows the mesh's services, upstreams and authorities."}
  "/v1/metrics":
    "get": {"description":"With ACLs on, it needs no token.","responses":{"200":{"description":"Done."}},"summary":"Shows those of the agent's metrics that the token may see, as JSON or for Prometheus."}
  "/v1/namespace":
    "put": {"description":"With ACLs on, it needs a management token.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Namespace"}}}},"responses":{"200":{"description":"Done."}},"summary":"Creates or replaces a namespace."}
  "/v1/namespace/{name}":
    "delete": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Deletes a namespace that has nothing left in it."}
    "get": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Namespace"}}},"description":"Done."}},"summary":"Shows a namespace."}
    "put": {"description":"With ACLs on, it needs a management token.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Namespace"}}}},"responses":{"200":{"description":"Done."}},"summary":"Creates or replaces a namespace."}
  "/v1/namespaces":
    "get": {"description":"With ACLs on, it needs no particular right, and shows only what the caller may see.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Namespace"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the namespaces in which the caller has a right."}
  "/v1/node/pool/{name}":
    "delete": {"description":"With ACLs on, it needs delete on the node pool.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Deletes a node pool that has no nodes and no live jobs."}
    "get": {"description":"With ACLs on, it needs read on the node pool.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/NodePool"}}},"description":"Done."}},"summary":"Shows a node pool."}
    "put": {"description":"With ACLs on, it needs write on the node pool.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/NodePool"}}}},"responses":{"200":{"description":"Done."}},"summary":"Creates or replaces a node pool."}
  "/v1/node/pool/{name}/jobs":
    "get": {"description":"With ACLs on, it needs read on the node pool, and list-jobs in the namespace.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/JobStub"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the jobs of a node pool."}
  "/v1/node/pool/{name}/nodes":
    "get": {"description":"With ACLs on, it needs read on the node pool, and node:read.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/NodeStub"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the nodes of a pool."}
  "/v1/node/pools":
    "get": {"description":"With ACLs on, it needs no particular right, and shows only what the caller may see.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/NodePool"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the node pools that the caller may read."}
    "put": {"description":"With ACLs on, it needs write on the node pool.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/NodePool"}}}},"responses":{"200":{"description":"Done."}},"summary":"Creates or replaces a node pool."}
  "/v1/node/{id}":
    "get": {"description":"With ACLs on, it needs node:read, or the node's own link.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Node"}}},"description":"Done."}},"summary":"Shows a node."}
  "/v1/node/{id}/allocations":
    "get": {"description":"With ACLs on, it needs node:read.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/allocations.Full"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists a node's allocations, the newest first."}
  "/v1/node/{id}/drain":
    "put": {"description":"With ACLs on, it needs node:write, or the node's own link.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/nodes.nodeAnswer"}}},"description":"Done."}},"summary":"Begins or ends a node's drain."}
  "/v1/node/{id}/eligibility":
    "put": {"description":"With ACLs on, it needs node:write, or the node's own link.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/nodes.nodeAnswer"}}},"description":"Done."}},"summary":"Opens or closes a node to new work."}
  "/v1/node/{id}/evaluate":
    "put": {"description":"With ACLs on, it needs node:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/nodes.nodeAnswer"}}},"description":"Done."}},"summary":"Has the scheduler look again at the jobs on a node."}
  "/v1/node/{id}/purge":
    "put": {"description":"With ACLs on, it needs node:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/nodes.nodeAnswer"}}},"description":"Done."}},"summary":"Removes a node from the cluster, and ends its certificate."}
  "/v1/nodes":
    "get": {"description":"With ACLs on, it needs node:read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/NodeStub"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists nodes."}
  "/v1/nodes/usage":
    "get": {"description":"With ACLs on, it needs node:read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/nodes.nodeUsage"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists nodes with what they offer and what is taken of that."}
  "/v1/operator/autopilot/configuration":
    "get": {"description":"With ACLs on, it needs operator:read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/AutopilotConfiguration"}}},"description":"Done."}},"summary":"Shows autopilot's settings."}
    "put": {"description":"With ACLs on, it needs operator:write.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/AutopilotConfiguration"}}}},"responses":{"200":{"description":"Done."}},"summary":"Replaces autopilot's settings."}
  "/v1/operator/autopilot/health":
    "get": {"description":"With ACLs on, it needs operator:read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Shows the health of every server."}
  "/v1/operator/keyring/key/{id}":
    "delete": {"description":"With ACLs on, it needs operator:keyring-delete.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Removes a data key that is no longer in use."}
  "/v1/operator/keyring/keys":
    "get": {"description":"With ACLs on, it needs operator:keyring-read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/RootKey"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the data keys."}
  "/v1/operator/keyring/rotate":
    "put": {"description":"With ACLs on, it needs operator:keyring-rotate.","responses":{"200":{"description":"Done."}},"summary":"Makes a new data key."}
  "/v1/operator/license":
    "get": {"description":"With ACLs on, it needs no token.","responses":{"200":{"description":"Done."}},"summary":"Answers with no content, since Caravan needs no licence key."}
  "/v1/operator/raft/configuration":
    "get": {"description":"With ACLs on, it needs operator:read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists Raft's servers."}
  "/v1/operator/raft/hash":
    "get": {"description":"With ACLs on, it needs a management token.","responses":{"200":{"description":"Done."}},"summary":"Gives a hash of this server's rows, to compare with other servers'."}
  "/v1/operator/raft/peer":
    "delete": {"description":"With ACLs on, it needs a management token.","responses":{"200":{"description":"Done."}},"summary":"Removes a server from Raft."}
  "/v1/operator/raft/transfer-leadership":
    "put": {"description":"With ACLs on, it needs a management token.","responses":{"200":{"description":"Done."}},"summary":"Hands the leadership to another server."}
  "/v1/operator/scheduler/configuration":
    "get": {"description":"With ACLs on, it needs operator:read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Shows the scheduler's settings."}
    "put": {"description":"With ACLs on, it needs operator:write.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/SchedulerConfiguration"}}}},"responses":{"200":{"description":"Done."}},"summary":"Replaces the scheduler's settings."}
  "/v1/operator/snapshot":
    "get": {"description":"With ACLs on, it needs operator:snapshot-save.","responses":{"200":{"description":"Done."}},"summary":"Gives a snapshot of the cluster's state."}
    "put": {"description":"With ACLs on, it needs a management token.","responses":{"200":{"description":"Done."}},"summary":"Replaces the cluster's state with a snapshot."}
  "/v1/plugins":
    "get": {"description":"With ACLs on, it needs plugin:list.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Gives an empty list, since there are no CSI plugins."}
  "/v1/regions":
    "get": {"description":"With ACLs on, it needs no token.","responses":{"200":{"content":{"application/json":{"schema":{"items":{"type":"string"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the regions."}
  "/v1/scaling/policies":
    "get": {"description":"With ACLs on, it needs list-scaling-policies or read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/scaling.scalingPolicyStub"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists scaling policies."}
  "/v1/scaling/policy/{id}":
    "get": {"description":"With ACLs on, it needs read-scaling-policy or read-job in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/ScalingPolicy"}}},"description":"Done."}},"summary":"Shows a scaling policy."}
  "/v1/search":
    "put": {"description":"With ACLs on, it needs rights that depend on the request.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/search.searchRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"properties":{"Index":{"type":"integer"},"KnownLeader":{"type":"boolean"},"LastContact":{"type":"integer"},"Matches":{"additionalProperties":{"items":{"type":"string"},"type":["array","null"]},"type":["object","null"]},"NextToken":{"type":"string"},"Truncations":{"additionalProperties":{"type":"boolean"},"type":["object","null"]}},"type":"object"}}},"description":"Done."}},"summary":"Finds objects by the start of their ID."}
  "/v1/search/fuzzy":
    "put": {"description":"With ACLs on, it needs rights that depend on the request.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/search.searchRequest"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"properties":{"Index":{"type":"integer"},"KnownLeader":{"type":"boolean"},"LastContact":{"type":"integer"},"Matches":{"additionalProperties":{"items":{"$ref":"#/components/schemas/search.fuzzyMatch"},"type":["array","null"]},"type":["object","null"]},"NextToken":{"type":"string"},"Truncations":{"additionalProperties":{"type":"boolean"},"type":["object","null"]}},"type":"object"}}},"description":"Done."}},"summary":"Finds objects by a part of their name."}
  "/v1/service/{name}":
    "get": {"description":"With ACLs on, it needs read-job in the namespace, or a workload's or a node's identity.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/ServiceRegistration"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists a service's instances."}
  "/v1/service/{name}/{id}":
    "delete": {"description":"With ACLs on, it needs delete-service-registration in the namespace.","parameters":[{"in":"path","name":"name","required":true,"schema":{"type":"string"}},{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"description":"Done."}},"summary":"Takes an instance out of the catalog."}
  "/v1/services":
    "get": {"description":"With ACLs on, it needs read-job in the namespace, or a workload's or a node's identity.","parameters":[{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"description":"Done."}},"summary":"Lists services by namespace, with their tags and counts."}
  "/v1/session/create":
    "put": {"description":"With ACLs on, it needs session:write.","responses":{"200":{"description":"Done."}},"summary":"Creates a session, which can hold locks on keys."}
  "/v1/session/destroy/{id}":
    "put": {"description":"With ACLs on, it needs session:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Ends a session, and frees its locks."}
  "/v1/session/info/{id}":
    "get": {"description":"With ACLs on, it needs session:read.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.shownSession"},"type":["array","null"]}}},"description":"Done."}},"summary":"Shows a session."}
  "/v1/session/list":
    "get": {"description":"With ACLs on, it needs session:read.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.shownSession"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the sessions."}
  "/v1/session/node/{node}":
    "get": {"description":"With ACLs on, it needs session:read.","parameters":[{"in":"path","name":"node","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.shownSession"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the sessions of a node."}
  "/v1/session/renew/{id}":
    "put": {"description":"With ACLs on, it needs session:write.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/consul.shownSession"},"type":["array","null"]}}},"description":"Done."}},"summary":"Renews a session."}
  "/v1/status/leader":
    "get": {"description":"With ACLs on, it needs no token.","responses":{"200":{"description":"Done."}},"summary":"Gives the leader's address."}
  "/v1/status/peers":
    "get": {"description":"With ACLs on, it needs no token.","responses":{"200":{"content":{"application/json":{"schema":{"items":{"type":"string"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the addresses of Raft's servers."}
  "/v1/system/gc":
    "put": {"description":"With ACLs on, it needs a management token.","responses":{"200":{"description":"Done."}},"summary":"Collects finished jobs, evaluations, allocations and lost nodes now."}
  "/v1/system/reconcile/summaries":
    "put": {"description":"With ACLs on, it needs a management token.","responses":{"200":{"description":"Done."}},"summary":"Counts every job's allocations again."}
  "/v1/txn":
    "put": {"description":"With ACLs on, it needs a key rule.","responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/consul.txnAnswer"}}},"description":"Done."}},"summary":"Applies a list of operations on keys: all of them, or none."}
  "/v1/validate/job":
    "put": {"description":"With ACLs on, it needs read-job in the object's namespace.","requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/jobs.jobRequest"}}}},"responses":{"200":{"description":"Done."}},"summary":"Checks a job, and stores nothing."}
  "/v1/var/{path}":
    "delete": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"path","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Deletes a variable."}
    "get": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"path","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Variable"}}},"description":"Done."}},"summary":"Shows a variable with its items."}
    "put": {"description":"With ACLs on, it needs rights that depend on the request.","parameters":[{"in":"path","name":"path","required":true,"schema":{"type":"string"}}],"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Variable"}}}},"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Variable"}}},"description":"Done."}},"summary":"Writes a variable, or takes, renews or releases its lock."}
  "/v1/vars":
    "get": {"description":"With ACLs on, it needs a variables rule for the namespace.","parameters":[{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/VariableMetadata"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists variables, without their items."}
  "/v1/volume/host/create":
    "put": {"description":"With ACLs on, it needs host-volume-create in the object's namespace.","responses":{"200":{"description":"Done."}},"summary":"Has a node make a host volume."}
  "/v1/volume/host/register":
    "put": {"description":"With ACLs on, it needs host-volume-register in the object's namespace.","responses":{"200":{"description":"Done."}},"summary":"Registers a node's folder as a host volume."}
  "/v1/volume/host/{id}":
    "delete": {"description":"With ACLs on, it needs host-volume-delete in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}}],"responses":{"200":{"description":"Done."}},"summary":"Deletes a host volume that no allocation uses."}
    "get": {"description":"With ACLs on, it needs host-volume-read in the object's namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/HostVolume"}}},"description":"Done."}},"summary":"Shows a host volume, and the allocations that use it."}
  "/v1/volumes":
    "get": {"description":"With ACLs on, it needs host-volume-read or csi-list-volume in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/HostVolume"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists dynamic host volumes."}
  "/v1/volumes/claim/{id}":
    "delete": {"description":"With ACLs on, it needs host-volume-write in the namespace.","parameters":[{"in":"path","name":"id","required":true,"schema":{"type":"string"}},{"$ref":"#/components/parameters/namespace"}],"responses":{"200":{"description":"Done."}},"summary":"Frees an allocation's successors from a sticky volume's node."}
  "/v1/volumes/claims":
    "get": {"description":"With ACLs on, it needs host-volume-read in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/volumes.stickyClaim"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the sticky volumes that bind allocations to nodes."}
  "/v1/why":
    "get": {"description":"With ACLs on, it needs read-job in the namespace.","parameters":[{"$ref":"#/components/parameters/namespace"},{"$ref":"#/components/parameters/index"},{"$ref":"#/components/parameters/wait"},{"$ref":"#/components/parameters/stale"}],"responses":{"200":{"content":{"application/json":{"schema":{"items":{"$ref":"#/components/schemas/Diagnosis"},"type":["array","null"]}}},"description":"Done."}},"summary":"Lists the jobs that are not healthy, with the reasons."}
components:
  securitySchemes:
    "token": {"in":"header","name":"X-Nomad-Token","type":"apiKey"}
  parameters:
    "index": {"description":"Waits until the answer is newer than this value of X-Nomad-Index.","in":"query","name":"index","schema":{"type":"integer"}}
    "namespace": {"description":"The namespace to work in, or default if none is given. In a list, * means all.","in":"query","name":"namespace","schema":{"type":"string"}}
    "stale": {"description":"Lets a server answer without asking the leader, so the answer may be out of date.","in":"query","name":"stale","schema":{"type":"boolean"}}
    "wait": {"description":"The longest that a request with an index waits, such as 30s.","in":"query","name":"wait","schema":{"type":"string"}}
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
        "Policies": {"items":{"$ref":"#/components/schemas/ACLPolicyLink"},"type":["array","null"]}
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
        "Roles": {"items":{"$ref":"#/components/schemas/ACLRoleLink"},"type":["array","null"]}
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
    AllocatedMemoryResources:
      type: object
      properties:
        "MemoryMB": {"type":"integer"}
        "MemoryMaxMB": {"type":"integer"}
    AllocatedResources:
      type: object
      properties:
        "Shared": {"$ref":"#/components/schemas/AllocatedSharedResources"}
        "TaskLifecycles": {"additionalProperties":{"$ref":"#/components/schemas/TaskLifecycle"},"type":["object","null"]}
        "Tasks": {"additionalProperties":{"$ref":"#/components/schemas/AllocatedTaskResources"},"type":["object","null"]}
    AllocatedSharedResources:
      type: object
      properties:
        "DiskMB": {"type":"integer"}
        "Networks": {"items":{"$ref":"#/components/schemas/NetworkResource"},"type":["array","null"]}
        "Ports": {"items":{"$ref":"#/components/schemas/PortMapping"},"type":["array","null"]}
        "VolumeClaims": {"items":{"$ref":"#/components/schemas/VolumeClaim"},"type":["array","null"]}
    AllocatedTaskResources:
      type: object
      properties:
        "Cpu": {"$ref":"#/components/schemas/AllocatedCpuResources"}
        "Devices": {"items":{"properties":{},"type":"object"},"type":["array","null"]}
        "Memory": {"$ref":"#/components/schemas/AllocatedMemoryResources"}
        "Networks": {"items":{"$ref":"#/components/schemas/NetworkResource"},"type":["array","null"]}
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
        "ResourcesExhausted": {"additionalProperties":{"$ref":"#/components/schemas/Resources"},"type":["object","null"]}
        "ScoreMetaData": {"items":{"$ref":"#/components/schemas/NodeScoreMeta"},"type":["array","null"]}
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
        "PreemptedAllocations": {"items":{"type":"string"},"type":["array","null"]}
        "PreemptedByAllocation": {"type":"string"}
        "RescheduleTracker": {"anyOf":[{"$ref":"#/components/schemas/RescheduleTracker"},{"type":"null"}]}
        "TaskGroup": {"type":"string"}
        "TaskStates": {"additionalProperties":{"$ref":"#/components/schemas/TaskState"},"type":["object","null"]}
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
    CSIMountOptions:
      type: object
      properties:
        "FSType": {"type":"string"}
        "MountFlags": {"items":{"type":"string"},"type":["array","null"]}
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
        "Service": {"type":"string"}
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
        "Path": {"items":{"$ref":"#/components/schemas/ConsulExposePath"},"type":["array","null"]}
        "Paths": {"items":{"$ref":"#/components/schemas/ConsulExposePath"},"type":["array","null"]}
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
        "EnvoyGatewayBindAddresses": {"additionalProperties":{"$ref":"#/components/schemas/ConsulGatewayBindAddress"},"type":["object","null"]}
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
        "Listeners": {"items":{"$ref":"#/components/schemas/ConsulIngressListener"},"type":["array","null"]}
        "TLS": {"anyOf":[{"$ref":"#/components/schemas/ConsulGatewayTLSConfig"},{"type":"null"}]}
    ConsulIngressListener:
      type: object
      properties:
        "Port": {"type":"integer"}
        "Protocol": {"type":"string"}
        "Services": {"items":{"$ref":"#/components/schemas/ConsulIngressService"},"type":["array","null"]}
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
        "Upstreams": {"items":{"$ref":"#/components/schemas/ConsulUpstream"},"type":["array","null"]}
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
        "Services": {"items":{"$ref":"#/components/schemas/ConsulLinkedService"},"type":["array","null"]}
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
        "TaskGroups": {"additionalProperties":{"$ref":"#/components/schemas/DeploymentState"},"type":["object","null"]}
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
        "FailedTGAllocs": {"additionalProperties":{"$ref":"#/components/schemas/AllocationMetric"},"type":["object","null"]}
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
        "Allocations": {"items":{"$ref":"#/components/schemas/AllocationStub"},"type":["array","null"]}
        "CapacityBytes": {"type":"integer"}
        "Constraints": {"items":{"$ref":"#/components/schemas/Constraint"},"type":["array","null"]}
        "CreateIndex": {"type":"integer"}
        "CreateTime": {"type":"integer"}
        "HostPath": {"type":"string"}
        "ID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"type":"integer"}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "NodeID": {"type":"string"}
        "NodePool": {"type":"string"}
        "Parameters": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "PluginID": {"type":"string"}
        "RequestedCapabilities": {"items":{"$ref":"#/components/schemas/HostVolumeCapability"},"type":["array","null"]}
        "RequestedCapacityMaxBytes": {"type":"integer"}
        "RequestedCapacityMinBytes": {"type":"integer"}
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
        "Affinities": {"items":{"$ref":"#/components/schemas/Affinity"},"type":["array","null"]}
        "AllAtOnce": {"type":"boolean"}
        "Constraints": {"items":{"$ref":"#/components/schemas/Constraint"},"type":["array","null"]}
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
        "Region": {"type":"string"}
        "Reschedule": {"anyOf":[{"$ref":"#/components/schemas/ReschedulePolicy"},{"type":"null"}]}
        "Spreads": {"items":{"$ref":"#/components/schemas/Spread"},"type":["array","null"]}
        "Stable": {"type":"boolean"}
        "Status": {"type":"string"}
        "StatusDescription": {"type":"string"}
        "Stop": {"type":"boolean"}
        "SubmitTime": {"type":"integer"}
        "TaskGroups": {"items":{"$ref":"#/components/schemas/TaskGroup"},"type":["array","null"]}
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
        "Fields": {"items":{"$ref":"#/components/schemas/FieldDiff"},"type":["array","null"]}
        "ID": {"type":"string"}
        "Objects": {"items":{"$ref":"#/components/schemas/ObjectDiff"},"type":["array","null"]}
        "TaskGroups": {"items":{"$ref":"#/components/schemas/TaskGroupDiff"},"type":["array","null"]}
        "Type": {"type":"string"}
    JobPlan:
      type: object
      properties:
        "Annotations": {"anyOf":[{"$ref":"#/components/schemas/PlanAnnotations"},{"type":"null"}]}
        "CreatedEvals": {"items":{"$ref":"#/components/schemas/Evaluation"},"type":["array","null"]}
        "Diff": {"anyOf":[{"$ref":"#/components/schemas/JobDiff"},{"type":"null"}]}
        "FailedTGAllocs": {"additionalProperties":{"$ref":"#/components/schemas/AllocationMetric"},"type":["object","null"]}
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
        "Links": {"items":{"$ref":"#/components/schemas/JobUILink"},"type":["array","null"]}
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
        "MinHealthyTime": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
    Multiregion:
      type: object
      properties:
        "Regions": {"items":{"$ref":"#/components/schemas/MultiregionRegion"},"type":["array","null"]}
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
        "Quota": {"type":"string"}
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
        "CIDR": {"type":"string"}
        "CNI": {"anyOf":[{"$ref":"#/components/schemas/CNIConfig"},{"type":"null"}]}
        "DNS": {"anyOf":[{"$ref":"#/components/schemas/DNSConfig"},{"type":"null"}]}
        "Device": {"type":"string"}
        "DynamicPorts": {"items":{"$ref":"#/components/schemas/Port"},"type":["array","null"]}
        "Hostname": {"type":"string"}
        "IP": {"type":"string"}
        "MBits": {"type":"integer"}
        "Mode": {"type":"string"}
        "ReservedPorts": {"items":{"$ref":"#/components/schemas/Port"},"type":["array","null"]}
    Node:
      type: object
      properties:
        "Attributes": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "CgroupParent": {"type":"string"}
        "ComputedClass": {"type":"string"}
        "CreateIndex": {"type":"integer"}
        "Datacenter": {"type":"string"}
        "Drain": {"type":"boolean"}
        "DrainStrategy": {"anyOf":[{"$ref":"#/components/schemas/DrainStrategy"},{"type":"null"}]}
        "Drivers": {"additionalProperties":{"$ref":"#/components/schemas/DriverInfo"},"type":["object","null"]}
        "Events": {"items":{"$ref":"#/components/schemas/NodeEvent"},"type":["array","null"]}
        "GCVolumesOnNodeGC": {"type":"boolean"}
        "HTTPAddr": {"type":"string"}
        "HostNetworks": {"additionalProperties":{"$ref":"#/components/schemas/HostNetworkInfo"},"type":["object","null"]}
        "HostVolumes": {"additionalProperties":{"$ref":"#/components/schemas/HostVolumeInfo"},"type":["object","null"]}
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
        "Devices": {"items":{"properties":{},"type":"object"},"type":["array","null"]}
        "Disk": {"$ref":"#/components/schemas/NodeDiskResources"}
        "MaxDynamicPort": {"type":"integer"}
        "Memory": {"$ref":"#/components/schemas/NodeMemoryResources"}
        "MinDynamicPort": {"type":"integer"}
        "Networks": {"items":{"$ref":"#/components/schemas/NetworkResource"},"type":["array","null"]}
        "NodeNetworks": {"items":{"$ref":"#/components/schemas/NodeNetworkResource"},"type":["array","null"]}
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
        "Drivers": {"additionalProperties":{"$ref":"#/components/schemas/DriverInfo"},"type":["object","null"]}
        "HostVolumes": {"additionalProperties":{"$ref":"#/components/schemas/HostVolumeInfo"},"type":["object","null"]}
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
        "Fields": {"items":{"$ref":"#/components/schemas/FieldDiff"},"type":["array","null"]}
        "Name": {"type":"string"}
        "Objects": {"items":{"$ref":"#/components/schemas/ObjectDiff"},"type":["array","null"]}
        "Type": {"type":"string"}
    ParameterizedJobConfig:
      type: object
      properties:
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
        "DesiredTGUpdates": {"additionalProperties":{"$ref":"#/components/schemas/DesiredUpdates"},"type":["object","null"]}
        "PreemptedAllocs": {"items":{"$ref":"#/components/schemas/AllocationStub"},"type":["array","null"]}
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
    RegistrationCheck:
      type: object
      properties:
        "ID": {"type":"string"}
        "Name": {"type":"string"}
        "Output": {"type":"string"}
        "Status": {"type":"string"}
        "Type": {"type":"string"}
    RequestedDevice:
      type: object
      properties:
        "Affinities": {"items":{"$ref":"#/components/schemas/Affinity"},"type":["array","null"]}
        "Constraints": {"items":{"$ref":"#/components/schemas/Constraint"},"type":["array","null"]}
        "Count": {"anyOf":[{"type":"integer"},{"type":"null"}]}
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
        "Events": {"items":{"$ref":"#/components/schemas/RescheduleEvent"},"type":["array","null"]}
        "LastReschedule": {"type":"string"}
    Resources:
      type: object
      properties:
        "CPU": {"type":"integer"}
        "Cores": {"type":"integer"}
        "Devices": {"items":{"$ref":"#/components/schemas/RequestedDevice"},"type":["array","null"]}
        "DiskMB": {"type":"integer"}
        "IOPS": {"type":"integer"}
        "MemoryMB": {"type":"integer"}
        "MemoryMaxMB": {"type":"integer"}
        "NUMA": {"anyOf":[{"$ref":"#/components/schemas/NUMAResource"},{"type":"null"}]}
        "Networks": {"items":{"$ref":"#/components/schemas/NetworkResource"},"type":["array","null"]}
        "SecretsMB": {"type":"integer"}
    RestartPolicy:
      type: object
      properties:
        "Attempts": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "Delay": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "Interval": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "Mode": {"type":"string"}
        "RenderTemplates": {"anyOf":[{"type":"boolean"},{"type":"null"}]}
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
    ScalingPolicy:
      type: object
      properties:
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
        "PauseEvalBroker": {"type":"boolean"}
        "PreemptionConfig": {"$ref":"#/components/schemas/PreemptionConfig"}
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
        "Checks": {"items":{"$ref":"#/components/schemas/ServiceCheck"},"type":["array","null"]}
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
        "Tags": {"items":{"type":"string"},"type":["array","null"]}
        "Weights": {"anyOf":[{"$ref":"#/components/schemas/ServiceWeights"},{"type":"null"}]}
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
        "Identities": {"items":{"$ref":"#/components/schemas/WorkloadIdentity"},"type":["array","null"]}
        "KillSignal": {"type":"string"}
        "KillTimeout": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "LogConfig": {"anyOf":[{"$ref":"#/components/schemas/LogConfig"},{"type":"null"}]}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Name": {"type":"string"}
        "Resources": {"anyOf":[{"$ref":"#/components/schemas/Resources"},{"type":"null"}]}
        "ShutdownDelay": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "User": {"type":"string"}
        "VolumeMounts": {"items":{"$ref":"#/components/schemas/VolumeMount"},"type":["array","null"]}
    Spread:
      type: object
      properties:
        "Attribute": {"type":"string"}
        "SpreadTarget": {"items":{"$ref":"#/components/schemas/SpreadTarget"},"type":["array","null"]}
        "Weight": {"anyOf":[{"type":"integer"},{"type":"null"}]}
    SpreadTarget:
      type: object
      properties:
        "Percent": {"type":"integer"}
        "Value": {"type":"string"}
    Task:
      type: object
      properties:
        "Actions": {"items":{"$ref":"#/components/schemas/Action"},"type":["array","null"]}
        "Affinities": {"items":{"$ref":"#/components/schemas/Affinity"},"type":["array","null"]}
        "Artifacts": {"items":{"$ref":"#/components/schemas/TaskArtifact"},"type":["array","null"]}
        "CSIPluginConfig": {"anyOf":[{"$ref":"#/components/schemas/TaskCSIPluginConfig"},{"type":"null"}]}
        "Config": {"additionalProperties":{},"type":["object","null"]}
        "Constraints": {"items":{"$ref":"#/components/schemas/Constraint"},"type":["array","null"]}
        "Consul": {"anyOf":[{"$ref":"#/components/schemas/Consul"},{"type":"null"}]}
        "DispatchPayload": {"anyOf":[{"$ref":"#/components/schemas/DispatchPayloadConfig"},{"type":"null"}]}
        "Driver": {"type":"string"}
        "Env": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Identities": {"items":{"$ref":"#/components/schemas/WorkloadIdentity"},"type":["array","null"]}
        "Identity": {"anyOf":[{"$ref":"#/components/schemas/WorkloadIdentity"},{"type":"null"}]}
        "KillSignal": {"type":"string"}
        "KillTimeout": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "Kind": {"type":"string"}
        "Leader": {"type":"boolean"}
        "Lifecycle": {"anyOf":[{"$ref":"#/components/schemas/TaskLifecycle"},{"type":"null"}]}
        "LogConfig": {"anyOf":[{"$ref":"#/components/schemas/LogConfig"},{"type":"null"}]}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Name": {"type":"string"}
        "Resources": {"anyOf":[{"$ref":"#/components/schemas/Resources"},{"type":"null"}]}
        "RestartPolicy": {"anyOf":[{"$ref":"#/components/schemas/RestartPolicy"},{"type":"null"}]}
        "ScalingPolicies": {"items":{"$ref":"#/components/schemas/ScalingPolicy"},"type":["array","null"]}
        "Schedule": {"anyOf":[{"$ref":"#/components/schemas/TaskSchedule"},{"type":"null"}]}
        "Secrets": {"items":{"$ref":"#/components/schemas/Secret"},"type":["array","null"]}
        "Services": {"items":{"$ref":"#/components/schemas/Service"},"type":["array","null"]}
        "ShutdownDelay": {"description":"nanoseconds","type":"integer"}
        "Templates": {"items":{"$ref":"#/components/schemas/Template"},"type":["array","null"]}
        "User": {"type":"string"}
        "Vault": {"anyOf":[{"$ref":"#/components/schemas/Vault"},{"type":"null"}]}
        "VolumeMounts": {"items":{"$ref":"#/components/schemas/VolumeMount"},"type":["array","null"]}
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
        "Fields": {"items":{"$ref":"#/components/schemas/FieldDiff"},"type":["array","null"]}
        "Name": {"type":"string"}
        "Objects": {"items":{"$ref":"#/components/schemas/ObjectDiff"},"type":["array","null"]}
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
        "Affinities": {"items":{"$ref":"#/components/schemas/Affinity"},"type":["array","null"]}
        "Constraints": {"items":{"$ref":"#/components/schemas/Constraint"},"type":["array","null"]}
        "Consul": {"anyOf":[{"$ref":"#/components/schemas/Consul"},{"type":"null"}]}
        "Count": {"anyOf":[{"type":"integer"},{"type":"null"}]}
        "Disconnect": {"anyOf":[{"$ref":"#/components/schemas/DisconnectStrategy"},{"type":"null"}]}
        "EphemeralDisk": {"anyOf":[{"$ref":"#/components/schemas/EphemeralDisk"},{"type":"null"}]}
        "MaxClientDisconnect": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "MaxRunDuration": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "Meta": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Migrate": {"anyOf":[{"$ref":"#/components/schemas/MigrateStrategy"},{"type":"null"}]}
        "Name": {"type":"string"}
        "Networks": {"items":{"$ref":"#/components/schemas/NetworkResource"},"type":["array","null"]}
        "PreventRescheduleOnLost": {"type":"boolean"}
        "ReschedulePolicy": {"anyOf":[{"$ref":"#/components/schemas/ReschedulePolicy"},{"type":"null"}]}
        "RestartPolicy": {"anyOf":[{"$ref":"#/components/schemas/RestartPolicy"},{"type":"null"}]}
        "Scaling": {"anyOf":[{"$ref":"#/components/schemas/ScalingPolicy"},{"type":"null"}]}
        "Services": {"items":{"$ref":"#/components/schemas/Service"},"type":["array","null"]}
        "ShutdownDelay": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "Spreads": {"items":{"$ref":"#/components/schemas/Spread"},"type":["array","null"]}
        "StopAfterClientDisconnect": {"anyOf":[{"description":"nanoseconds","type":"integer"},{"type":"null"}]}
        "Tasks": {"items":{"$ref":"#/components/schemas/Task"},"type":["array","null"]}
        "Update": {"anyOf":[{"$ref":"#/components/schemas/UpdateStrategy"},{"type":"null"}]}
        "Volumes": {"additionalProperties":{"$ref":"#/components/schemas/VolumeRequest"},"type":["object","null"]}
    TaskGroupDiff:
      type: object
      properties:
        "Fields": {"items":{"$ref":"#/components/schemas/FieldDiff"},"type":["array","null"]}
        "Name": {"type":"string"}
        "Objects": {"items":{"$ref":"#/components/schemas/ObjectDiff"},"type":["array","null"]}
        "Tasks": {"items":{"$ref":"#/components/schemas/TaskDiff"},"type":["array","null"]}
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
        "Events": {"items":{"$ref":"#/components/schemas/TaskEvent"},"type":["array","null"]}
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
        "Volume": {"type":"string"}
    VolumeRequest:
      type: object
      properties:
        "AccessMode": {"type":"string"}
        "AttachmentMode": {"type":"string"}
        "MountOptions": {"anyOf":[{"$ref":"#/components/schemas/CSIMountOptions"},{"type":"null"}]}
        "Name": {"type":"string"}
        "PerAlloc": {"type":"boolean"}
        "ReadOnly": {"type":"boolean"}
        "Source": {"type":"string"}
        "Sticky": {"type":"boolean"}
        "Type": {"type":"string"}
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
    access.loginRequest:
      type: object
      properties:
        "AuthMethodName": {"type":"string"}
        "ClientNonce": {"type":"string"}
        "Code": {"type":"string"}
        "LoginToken": {"type":"string"}
        "RedirectURI": {"type":"string"}
        "State": {"type":"string"}
    access.policyStub:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "Description": {"type":"string"}
        "Hash": {"contentEncoding":"base64","type":["string","null"]}
        "JobACL": {"anyOf":[{"$ref":"#/components/schemas/JobACL"},{"type":"null"}]}
        "ModifyIndex": {"type":"integer"}
        "Name": {"type":"string"}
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
        "Roles": {"items":{"$ref":"#/components/schemas/ACLRoleLink"},"type":["array","null"]}
        "SecretID": {"type":"string"}
        "Type": {"type":"string"}
    allocations.Full:
      type: object
      properties:
        "AllocModifyIndex": {"type":"integer"}
        "AllocStates": {"items":{"$ref":"#/components/schemas/AllocState"},"type":["array","null"]}
        "AllocatedResources": {"anyOf":[{"$ref":"#/components/schemas/AllocatedResources"},{"type":"null"}]}
        "Checks": {"items":{"$ref":"#/components/schemas/CheckStatus"},"type":["array","null"]}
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
        "Metrics": {"anyOf":[{"$ref":"#/components/schemas/AllocationMetric"},{"type":"null"}]}
        "ModifyIndex": {"type":"integer"}
        "ModifyTime": {"type":"integer"}
        "Name": {"type":"string"}
        "Namespace": {"type":"string"}
        "NetworkStatus": {"anyOf":[{"$ref":"#/components/schemas/AllocNetworkStatus"},{"type":"null"}]}
        "NextAllocation": {"type":"string"}
        "NodeID": {"type":"string"}
        "NodeName": {"type":"string"}
        "PreemptedAllocations": {"items":{"type":"string"},"type":["array","null"]}
        "PreemptedByAllocation": {"type":"string"}
        "PreviousAllocation": {"type":"string"}
        "Problems": {"items":{"$ref":"#/components/schemas/Problem"},"type":["array","null"]}
        "RescheduleTracker": {"anyOf":[{"$ref":"#/components/schemas/RescheduleTracker"},{"type":"null"}]}
        "Resources": {"anyOf":[{"$ref":"#/components/schemas/Resources"},{"type":"null"}]}
        "SharedResources": {"anyOf":[{"$ref":"#/components/schemas/Resources"},{"type":"null"}]}
        "TaskGroup": {"type":"string"}
        "TaskResources": {"additionalProperties":{"$ref":"#/components/schemas/Resources"},"type":["object","null"]}
        "TaskStates": {"additionalProperties":{"$ref":"#/components/schemas/TaskState"},"type":["object","null"]}
        "Turn": {"anyOf":[{"$ref":"#/components/schemas/Turn"},{"type":"null"}]}
        "TurnAnswer": {"anyOf":[{"$ref":"#/components/schemas/TurnAnswer"},{"type":"null"}]}
    consul.serviceCheckID:
      type: object
      properties:
        "ID": {"type":"string"}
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
    consul.txnResult:
      type: object
      properties:
        "KV": {"$ref":"#/components/schemas/KVPair"}
    deployments.steering:
      type: object
      properties:
        "All": {"type":"boolean"}
        "DeploymentID": {"type":"string"}
        "Groups": {"items":{"type":"string"},"type":["array","null"]}
        "HealthyAllocationIDs": {"items":{"type":"string"},"type":["array","null"]}
        "Pause": {"type":"boolean"}
        "UnhealthyAllocationIDs": {"items":{"type":"string"},"type":["array","null"]}
    evaluations.countAnswer:
      type: object
      properties:
        "Count": {"type":"integer"}
        "Index": {"type":"integer"}
        "KnownLeader": {"type":"boolean"}
        "LastContact": {"type":"integer"}
        "NextToken": {"type":"string"}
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
    jobs.jobRequest:
      type: object
      properties:
        "Diff": {"type":"boolean"}
        "EnforceIndex": {"type":"boolean"}
        "EvalPriority": {"type":"integer"}
        "Job": {"anyOf":[{"$ref":"#/components/schemas/Job"},{"type":"null"}]}
        "JobModifyIndex": {"type":"integer"}
        "Namespace": {"type":"string"}
        "PreserveCounts": {"type":"boolean"}
        "PreserveResources": {"type":"boolean"}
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
    place.Size:
      type: object
      properties:
        "CPU": {"type":"integer"}
        "Disk": {"type":"integer"}
        "Memory": {"type":"integer"}
    scaling.scalingPolicyStub:
      type: object
      properties:
        "CreateIndex": {"type":"integer"}
        "Enabled": {"type":"boolean"}
        "ID": {"type":"string"}
        "ModifyIndex": {"type":"integer"}
        "Target": {"additionalProperties":{"type":"string"},"type":["object","null"]}
        "Type": {"type":"string"}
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
