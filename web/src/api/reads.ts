// The reads that several pages share.
import { jobTopics, useQuery, type Query } from "./query";
import { rights } from "./session";
import type { Diagnosis, JobStub, NodeUsage, ServerHealth, ServiceStub } from "./types";

// Each asks for a stale answer: any server has one, with no leader too, and that is when it is needed most.

export const useJobs = (): Query<JobStub[]> =>
  useQuery("jobs?namespace=*&stale", { topics: ["Job", "Allocation", "Evaluation"], denied: rights().lacksIn("*", "list-jobs") });

/** The jobs that are failing or under way. A diagnosis counts down, so it also ages by itself. */
export const useDiagnoses = (): Query<Diagnosis[]> =>
  useQuery("why?namespace=*&stale", { topics: jobTopics, every: 15_000, denied: rights().lacksIn("*", "read-job") });

export const useNodes = (): Query<NodeUsage[]> =>
  useQuery("nodes/usage?stale", { topics: ["Node", "Allocation"], denied: rights().lacksOn("Node", "read") });

export const useServices = (): Query<{ Namespace: string; Services: ServiceStub[] }[]> =>
  useQuery("services?namespace=*&stale", { topics: ["Service"], denied: rights().lacksIn("*", "read-job") });

export const useServerHealth = (): Query<ServerHealth> =>
  useQuery("operator/autopilot/health", { every: 5000, accept: 429, denied: rights().lacksOn("Operator", "read") });

export const useNamespaces = (): string[] => useQuery<{ Name: string }[]>("namespaces?stale").data?.map(({ Name }) => Name) ?? ["default"];
