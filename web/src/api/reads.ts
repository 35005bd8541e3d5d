// The reads that several pages share.
import { jobTopics, useQuery, type Query } from "./query";
import { rights, session } from "./session";
import type { Namespace } from "./cluster";
import type { JobState, NodeUsage, ServerHealth, ServiceStub } from "./types";

// Each asks for a stale answer: any server has one, with no leader too, and that is when it is needed most.

/** How each job is doing. A diagnosis counts down, so it also ages by itself. */
export const useJobs = (query = "namespace=*"): Query<JobState[]> =>
  useQuery(`jobs/states?${query}&stale`, { topics: jobTopics, every: 15_000, denied: rights().lacksIn("*", "list-jobs", "read-job") });

export const useNodes = (): Query<NodeUsage[]> =>
  useQuery("nodes/usage?stale", { topics: ["Node", "Allocation"], denied: rights().lacksOn("Node", "read") });

export const useServices = (): Query<{ Namespace: string; Services: ServiceStub[] }[]> =>
  useQuery("services?namespace=*&stale", { topics: ["Service"], denied: rights().lacksIn("*", "read-job") });

export const useServerHealth = (): Query<ServerHealth> =>
  useQuery("operator/autopilot/health", { every: 5000, accept: 429, denied: rights().lacksOn("Operator", "read") });

export const useNamespaces = (): Query<Namespace[]> => useQuery("namespaces?stale", { every: 10_000 });

export const useNamespaceNames = (): string[] => useNamespaces().data?.map(({ Name }) => Name) ?? ["default"];

/** The name of the region, and what its cluster makes use of. */
export const useInUse = (): { Region: string; Names: string[] } | undefined =>
  useQuery<{ Region: string; Names: string[] }>(session.value && "in-use?stale", { every: 10_000 }).data;
