// The parts of the API's answers that the console reads. Go sends null for an empty list or map.

import type { DeviceGroup } from "./cluster";

export type List<T> = T[] | null;
export type Dict<T> = Record<string, T> | null;

export interface JobName {
  Namespace: string;
  ID: string;
}

export interface Indexed {
  ModifyIndex: number;
}

/** The allocations of a group's latest run, as the servers count them. */
export type Tally = Record<"Wanted" | "Running" | "Complete" | "Failed", number>;

/** A job in a list. For a token that may list it and not read it, its State is "unknown". */
export interface JobState extends JobName {
  Name: string;
  ParentID?: string;
  Kind: string;
  NodePool: string;
  SubmitTime: number;
  State: string;
  /** Says that nothing of it runs, or is going to. */
  Ended: boolean;
  Summary?: string;
  Findings?: Finding[];
  Tally?: Tally;
  /** These count allocations of any version, and of its runs too. Unplaced ones have no node. */
  Running: number;
  Unplaced: number;
  Children?: Record<"Pending" | "Running" | "Dead", number>;
}

export interface Dependencies {
  Groups: List<{ Namespace: string; JobID: string; Group: string; State: string; Tally: Tally }>;
  /** Each says that the group at the index To waits for the one at From. */
  Waits: List<{ From: number; To: number }>;
}

export interface Task {
  Name: string;
  Driver: string;
  Config: Dict<unknown>;
  Lifecycle: { Hook: string; Sidecar: boolean } | null;
  Resources: { CPU: number; Cores: number; MemoryMB: number };
  Actions?: List<{ Name: string; Command: string; Args: List<string> }>;
}

export interface Group {
  Name: string;
  Count: number;
  Tasks: List<Task>;
  Scaling: { Min: number | null; Max: number | null; Auto?: Record<"CPU" | "Memory" | "Requests" | "Idle", number> } | null;
}

export interface Job extends JobName {
  Name: string;
  ParentID: string;
  Type: string;
  Priority: number;
  Datacenters: List<string>;
  NodePool: string;
  Status: string;
  Stop: boolean;
  Stable: boolean;
  Dispatched: boolean;
  Version: number;
  VersionTag: { Name: string; Description: string } | null;
  JobModifyIndex: number;
  SubmitTime: number;
  Meta: Dict<string>;
  TaskGroups: List<Group>;
  Periodic: { Spec: string; Specs: List<string>; TimeZone: string } | null;
  ParameterizedJob: { Payload: string; MetaRequired: List<string>; MetaOptional: List<string>; MaxConcurrent?: number } | null;
  UI: { Description: string; Links: List<{ Label: string; Url: string }> } | null;
}

export interface Submission {
  Source: string;
  Format: string;
  Variables: string;
  VariableFlags: Dict<string>;
}

export interface PlacedProblem {
  Line: number;
  Column: number;
  Message: string;
}

export interface CheckedFile {
  Job: Job | null;
  Submission: Submission | null;
  Errors: PlacedProblem[];
  Warnings: PlacedProblem[];
}

export type Change = "None" | "Added" | "Deleted" | "Edited";

export interface FieldDiff {
  Type: Change;
  Name: string;
  Old: string;
  New: string;
  Annotations: List<string>;
}

/** The difference in a job, a group, a task or any other block. */
export interface Diff {
  Type: Change;
  Name?: string;
  ID?: string;
  Annotations?: List<string>;
  Fields: List<FieldDiff>;
  Objects: List<Diff>;
  TaskGroups?: List<Diff>;
  Tasks?: List<Diff>;
}

export interface Plan {
  JobModifyIndex: number;
  Diff: Diff | null;
  Annotations: { DesiredTGUpdates: Dict<Record<string, number>>; PreemptedAllocs: List<AllocationStub> } | null;
  Findings?: Finding[];
  NextPeriodicLaunch?: string;
  Warnings: string;
}

export interface Finding {
  Kind: string;
  Message: string;
  Detail?: string;
  Cure?: string;
  Group?: string;
  Task?: string;
  AllocID?: string;
  Count?: number;
}

export interface Diagnosis {
  Namespace: string;
  JobID: string;
  Verdict: "healthy" | "asleep" | "stopped" | "waiting" | "failing";
  /** The one word that every page shows. */
  State?: string;
  Summary: string;
  Findings: List<Finding>;
  Groups?: Record<string, Tally>;
}

export interface RolloutGroup {
  AutoRevert: boolean;
  AutoPromote: boolean;
  Promoted: boolean;
  RequireProgressBy?: string;
  DesiredCanaries: number;
  DesiredTotal: number;
  PlacedAllocs: number;
  HealthyAllocs: number;
  UnhealthyAllocs: number;
}

export interface Deployment {
  ID: string;
  Namespace: string;
  JobID: string;
  JobVersion: number;
  Status: string;
  StatusDescription: string;
  TaskGroups: Dict<RolloutGroup>;
  CreateTime: number;
  ModifyTime: number;
}

export interface Evaluation {
  ID: string;
  Namespace: string;
  JobID: string;
  TriggeredBy: string;
  Status: string;
  StatusDescription?: string;
  Findings?: Finding[];
  CreateTime: number;
}

export interface ScalingEvent {
  Count: number | null;
  PreviousCount: number;
  Error: boolean;
  Message: string;
  Time: number;
}

export interface TaskEvent {
  Type: string;
  Time: number;
  DisplayMessage: string;
  FailsTask: boolean;
  ExitCode: number;
}

export interface TaskState {
  State: string;
  Failed: boolean;
  Restarts: number;
  StartedAt: string;
  Events: List<TaskEvent>;
}

export interface AllocationStub {
  ID: string;
  Name: string;
  Namespace: string;
  JobID: string;
  JobVersion: number;
  TaskGroup: string;
  NodeID: string;
  NodeName: string;
  ClientStatus: string;
  DesiredStatus: string;
  DesiredTransition: { Migrate: boolean | null };
  DeploymentStatus: { Healthy: boolean | null; Canary: boolean } | null;
  NextAllocation: string;
  TaskStates: Dict<TaskState>;
  CreateTime: number;
  ModifyTime: number;
}

export interface TaskResources {
  Cpu: { CpuShares: number };
  Memory: { MemoryMB: number; MemoryMaxMB: number };
  Devices?: List<{ Vendor: string; Type: string; Name: string; DeviceIDs: string[] }>;
}

export interface CheckStatus {
  ID: string;
  Check: string;
  Service: string;
  Status: string;
  StatusCode?: number;
  Output: string;
  Target?: string;
}

export interface Allocation extends AllocationStub {
  Job: Job | null;
  PreviousAllocation: string;
  Checks?: CheckStatus[];
  AllocatedResources: {
    Tasks: Dict<TaskResources>;
    Shared: { Ports: List<{ Label: string; HostIP: string; Value: number; To: number }> };
  } | null;
}

export interface AllocationStats {
  Timestamp: number;
  Tasks: Dict<{ ResourceUsage: { CpuStats: { TotalTicks: number }; MemoryStats: { RSS: number; Cache: number; Usage: number } } }>;
}

export interface FileInfo {
  Name: string;
  IsDir: boolean;
  Size: number;
  FileMode: string;
  ModTime: string;
  ContentType: string;
}

/** CPU in MHz; memory and disk in MiB. */
export type Size = Record<"CPU" | "Memory" | "Disk", number>;

export interface NodeState {
  ID: string;
  Name: string;
  Datacenter: string;
  NodePool: string;
  NodeClass: string;
  Status: string;
  SchedulingEligibility: string;
  Drain: boolean;
}

export interface NodeUsage extends NodeState {
  Capacity: Size;
  Allocated: Size;
  Allocations: number;
  Jobs: (JobName & { Allocations: number; Memory: number })[];
}

export interface Node extends NodeState, Indexed {
  NodeResources: { Devices: List<DeviceGroup> } | null;
  HTTPAddr: string;
  Attributes: Dict<string>;
  Meta: Dict<string>;
  Drivers: Dict<{ Detected: boolean; Healthy: boolean; HealthDescription: string }>;
  HostVolumes: Dict<{ Path: string; ReadOnly: boolean }>;
  DrainStrategy: { Deadline: number; IgnoreSystemJobs: boolean; ForceDeadline: string; StartedAt: string } | null;
  LastDrain: { Status: string; UpdatedAt: string } | null;
  Events: List<{ Message: string; Subsystem: string; Timestamp: string }>;
}

export interface HostStats {
  CPUTicksConsumed: number;
  Memory: { Used: number } | null;
  AllocDirStats: { Used: number; Available: number } | null;
}

export interface ServerHealth {
  Healthy: boolean;
  FailureTolerance: number;
  Servers: List<{
    ID: string;
    Name: string;
    Healthy: boolean;
    SerfStatus: string;
    LastContact: string;
    LastIndex: number;
    StableSince: string;
  }>;
}

export interface RaftPeer {
  ID: string;
  Node: string;
  Address: string;
  Leader: boolean;
  Voter: boolean;
}

export interface Member {
  Name: string;
  Addr: string;
  Status: string;
  Tags: Record<string, string>;
}

export interface ServiceStub {
  ServiceName: string;
  Tags: string[];
  State: string;
  Instances: number;
  Healthy: number;
}

export interface ServiceInstance {
  ID: string;
  ServiceName: string;
  Namespace: string;
  JobID: string;
  AllocID: string;
  NodeID: string;
  NodeName: string;
  Address: string;
  Port: number;
  Tags: List<string>;
  Health: string;
  Checks?: { ID: string; Name: string; Status: string; Output: string }[];
}

export interface MeshName {
  Namespace: string;
  Name: string;
}

export interface Intention extends Indexed {
  Source: MeshName;
  Destination: MeshName;
  Action: string;
  Description: string;
}

export interface Upstream {
  Source: MeshName;
  Destination: MeshName;
  Allowed: boolean;
  Intention: Intention | null;
  Healthy: number;
  JobID: string;
}

export interface MeshStatus {
  DefaultAllow: boolean;
  Services: List<MeshName & { Instances: number; Healthy: number }>;
  Upstreams: List<Upstream>;
}

export interface VariableStub {
  Namespace: string;
  Path: string;
  ModifyIndex: number;
  ModifyTime: number;
}

export interface Variable extends VariableStub {
  Items: Dict<string>;
}

export interface KVPair {
  Key: string;
  Value: string | null;
  /** Its digits, since they may be too many for a number. */
  Flags: string;
  ModifyIndex: number;
}

export interface Role extends Indexed {
  ID: string;
  Name: string;
  Description: string;
  Policies: List<{ Name: string }>;
}

export interface Token extends Indexed {
  Global: boolean;
  Policies: List<string>;
  Roles: List<{ ID: string; Name: string }>;
  CreateTime: string;
  AccessorID: string;
  SecretID: string;
  Name: string;
  Type: string;
  ExpirationTime?: string;
}

export interface Rule {
  Namespace?: string;
  Name?: string;
  Capabilities: List<string>;
  Variables?: { Paths: { PathSpec: string; Capabilities: List<string> }[] } | null;
}

export interface Policy extends Indexed {
  Name: string;
  Description: string;
  Rules: string;
  RulesJSON: Partial<
    Record<"Namespaces" | "Jobs" | "NodePools" | "HostVolumes" | "Keys" | "Intentions" | "Sessions" | "Services", Rule[]> &
      Record<"Node" | "Agent" | "Operator" | "Quota" | "Plugin", Rule>
  >;
}

export interface AgentConfig {
  Region: string;
  Version: { Caravan: string };
  UI: { Label: { Text: string; BackgroundColor: string; TextColor: string }; Consul: { BaseUIURL: string }; Vault: { BaseUIURL: string } };
}

export interface JobRestart {
  Status: string;
  StatusDescription: string;
  Total: number;
  Done: number;
  Batch: string[] | null;
  Failures: string[] | null;
}
