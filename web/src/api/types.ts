// The parts of the API's answers that the console reads. Go sends null for an empty list or map.

export type List<T> = T[] | null;
export type Dict<T> = Record<string, T> | null;

export interface JobName {
  Namespace: string;
  ID: string;
}

export type GroupSummary = Record<"Queued" | "Complete" | "Failed" | "Running" | "Starting" | "Lost" | "Unknown", number>;

export interface JobStub extends JobName {
  Name: string;
  ParentID: string;
  Type: string;
  NodePool: string;
  Status: string;
  Stop: boolean;
  Periodic: boolean;
  ParameterizedJob: boolean;
  SubmitTime: number;
  JobSummary: { Summary: Dict<GroupSummary>; Children: Record<"Pending" | "Running" | "Dead", number> } | null;
}

export interface Task {
  Name: string;
  Driver: string;
  Config: Dict<unknown>;
  Lifecycle: { Hook: string; Sidecar: boolean } | null;
  Resources: { CPU: number; Cores: number; MemoryMB: number };
}

export interface Group {
  Name: string;
  Count: number;
  Tasks: List<Task>;
  Scaling: { Min: number | null; Max: number | null } | null;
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
  ParameterizedJob: { Payload: string; MetaRequired: List<string>; MetaOptional: List<string> } | null;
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
  Summary: string;
  Findings: List<Finding>;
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
  Tasks: Dict<{ ResourceUsage: { CpuStats: { TotalTicks: number }; MemoryStats: { RSS: number; Usage: number } } }>;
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

export interface Node extends NodeState {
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
  AllocDirStats: { Used: number } | null;
}

export interface ServerHealth {
  Healthy: boolean;
  FailureTolerance: number;
  Servers: List<{ ID: string; Name: string; Healthy: boolean; LastContact: string; LastIndex: number; StableSince: string }>;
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

export interface Intention {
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
  Flags: number;
  ModifyIndex: number;
}

export interface Token {
  AccessorID: string;
  SecretID: string;
  Name: string;
  Type: string;
  ExpirationTime?: string;
}

export interface Rule {
  Name?: string;
  Capabilities: List<string>;
  Variables?: { Paths: { PathSpec: string; Capabilities: List<string> }[] } | null;
}

export interface Policy {
  Name: string;
  Description: string;
  Rules: string;
  RulesJSON: Partial<Record<"Namespaces" | "Keys" | "Intentions", Rule[]> & Record<"Node" | "Agent" | "Operator", Rule>>;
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
