// What the API says of the things that jobs use: routes, storage, images, namespaces, pools and quotas.
import type { Dict, Finding, Indexed, List } from "./types";

export interface Route {
  ID: string;
  Namespace: string;
  JobID: string;
  Service: string;
  Host: string;
  Path: string;
  Rule: string;
  Router: string;
  State: string;
  URL: string;
  Ready: number;
  Instances: number;
  TLS?: { Source: string; Expires?: string; Failure?: string } | null;
  Problems?: List<Finding>;
}

export interface Ingress {
  NodeID: string;
  NodeName: string;
  HTTP: string;
  HTTPS: string;
  Admitted: boolean;
  Failure: string;
}

export interface Relocation {
  AllocID: string;
  Name: string;
  Namespace: string;
  JobID: string;
  Outcome: string;
  From: string;
  To?: string;
  Reason?: string;
}

export interface HostVolume extends Indexed {
  ID: string;
  Name: string;
  Namespace: string;
  NodeID: string;
  PluginID: string;
  HostPath: string;
  State: string;
  CapacityBytes: number;
}

export interface CSIPlugin {
  ID: string;
  Provider: string;
  ControllerRequired: boolean;
  ControllersHealthy: number;
  ControllersExpected: number;
  NodesHealthy: number;
  NodesExpected: number;
}

export interface CSIVolume {
  ID: string;
  Name: string;
  Namespace: string;
  PluginID: string;
  ExternalID: string;
  Schedulable: boolean;
  Capacity: number;
  AccessMode: string;
  CurrentReaders: number;
  CurrentWriters: number;
  Attachments?: { NodeID: string; State: string; Trouble: string }[];
}

export interface DeviceGroup {
  Vendor: string;
  Type: string;
  Name: string;
  Instances: List<{ ID: string; Healthy: boolean; HealthDescription: string }>;
}

export interface Image {
  Namespace: string;
  Name: string;
  Digest: string;
  Size: number;
  PushTime: number;
  ReplaceTime?: number;
  Jobs?: string[];
}

export interface Namespace extends Indexed {
  Name: string;
  Description: string;
  Quota: string;
  Meta: Dict<string>;
}

export interface NodePool extends Indexed {
  Name: string;
  Description: string;
  SchedulerConfiguration: { SchedulerAlgorithm: string } | null;
}

/** Limits, or what is used of them. */
export interface QuotaAmounts extends Partial<Record<"CPU" | "Cores" | "MemoryMB" | "MemoryMaxMB" | "SecretsMB", number>> {
  Devices?: List<{ Name: string; Count: number }>;
  Storage?: Partial<Record<"VariablesMB" | "HostVolumesMB", number>> | null;
}

export interface QuotaResources extends QuotaAmounts {
  NodePools?: List<QuotaAmounts & { NodePool: string }>;
}

export interface QuotaLimit {
  Region: string;
  RegionLimit: QuotaResources | null;
}

export interface Quota extends Indexed {
  Name: string;
  Description: string;
  Limits: List<QuotaLimit>;
}

export interface QuotaUsage {
  Name: string;
  Used: Dict<QuotaLimit>;
}
