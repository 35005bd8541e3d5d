// One word and one colour for how a thing is doing.
import type { AllocationStub, Deployment, NodeState, TaskEvent } from "../api/types";

export type Tone = "good" | "busy" | "warn" | "bad" | "quiet";

const words: Record<Exclude<Tone, "quiet">, string[]> = {
  good: ["healthy", "running", "ready", "passing", "success", "successful", "alive", "allowed", "served", "attached"],
  busy: ["pending", "starting", "waiting", "initializing", "in progress", "draining", "stopping", "queued"],
  warn: ["paused", "warning", "ineligible", "blocked", "degraded", "unavailable"],
  bad: [
    "failing",
    "failed",
    "failure",
    "lost",
    "down",
    "disconnected",
    "critical",
    "unhealthy",
    "refused",
    "not served",
    "no instance",
    "expired",
    "missing",
  ],
};

export const toneOf = (status: string): Tone =>
  (Object.keys(words) as (keyof typeof words)[]).find((tone) => words[tone].includes(status)) ?? "quiet";

export function nodeState(node: NodeState): string {
  if (node.Status !== "ready") return node.Status;
  return node.Drain ? "draining" : node.SchedulingEligibility === "ineligible" ? "ineligible" : "ready";
}

export const isOver = (a: AllocationStub): boolean => ["complete", "failed", "lost"].includes(a.ClientStatus);

export const allocationState = (a: AllocationStub): string => (a.DesiredStatus !== "run" && !isOver(a) ? "stopping" : a.ClientStatus);

/** What its node last said of such an allocation need not be so any more. */
export const isOutOfReach = (a: AllocationStub): boolean => ["lost", "unknown"].includes(a.ClientStatus);

export function taskState(a: AllocationStub, task: string): string {
  const state = a.TaskStates?.[task];
  if (state?.Failed) return "failed";
  if (state?.State === "dead") return "ended";
  return isOutOfReach(a) ? "unknown" : (state?.State ?? "pending");
}

export const isActive = (d: Deployment): boolean => d.Status === "running" || d.Status === "paused";

export const rolloutState = (d: Deployment): string => (d.Status === "running" ? "in progress" : d.Status);

export function eventTone(event: TaskEvent): Tone {
  if (event.FailsTask || /Fail|Unhealthy|Not Restarting/.test(event.Type) || (event.Type === "Terminated" && event.ExitCode !== 0))
    return "bad";
  return event.Type === "Started" ? "good" : /Restart|Kill|Signal/.test(event.Type) ? "warn" : "quiet";
}
