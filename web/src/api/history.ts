// What the API says of the past: events, alerts, measurements and logs.
import type { Finding, List } from "./types";

export interface TimelineEvent {
  ID: string;
  Time: number;
  Kind: string;
  Namespace?: string;
  JobID?: string;
  Version?: number;
  Group?: string;
  Task?: string;
  AllocID?: string;
  NodeID?: string;
  NodeName?: string;
  Message: string;
  By: string;
  Reason?: string;
  Changes?: string[];
  Repeats?: number;
  LastTime?: number;
}

export interface Alert {
  ID: string;
  Status: string;
  Namespace?: string;
  JobID?: string;
  Title: string;
  Outcome?: string;
  StartedAt: number;
  EndedAt?: number;
  Findings?: Finding[];
  Troubles?: { Message: string }[];
  Deliveries?: { Receiver: string; Told: string; Failure?: string }[];
}

export interface Unreached {
  NodeID: string;
  NodeName: string;
  Reason: string;
}

/** A step with no measurement is null. */
export type Points = (number | null)[];

export interface Series {
  Kind: string;
  Namespace?: string;
  Group?: string;
  Task?: string;
  Service?: string;
  CallerNamespace?: string;
  Caller?: string;
  Route?: string;
  Values: Partial<Record<string, Points>>;
}

export interface Measurements {
  /** Both are in nanoseconds. */
  Since: number;
  Step: number;
  Series: List<Series>;
  Advice?: { Group: string; Task: string; Message: string }[];
  Truncated?: boolean;
  Unreached?: Unreached[];
}

export interface LogFrame {
  /** In Unix nanoseconds, which a number holds only roughly. */
  Time: bigint;
  NodeID?: string;
  AllocID?: string;
  Task?: string;
  Text?: string;
  Data?: string;
  Gap?: string;
  Unreached?: Unreached;
  Complete?: boolean;
}
