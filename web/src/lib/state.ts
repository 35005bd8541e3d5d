// One word and one colour for how a thing is doing.
import type { AllocationStub, Deployment, NodeState, TaskEvent } from "../api/types";

export type Tone = "good" | "busy" | "warn" | "bad" | "quiet";

const words: Record<Exclude<Tone, "quiet">, string[]> = {
  good: ["healthy", "running", "ready", "passing", "success", "successful", "alive", "allow", "allowed", "served", "attached"],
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
    "deny",
    "refused",
    "not served",
    "no instance",
    "expired",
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

export const isActive = (d: Deployment): boolean => d.Status === "running" || d.Status === "paused";

export const rolloutState = (d: Deployment): string => (d.Status === "running" ? "in progress" : d.Status);

export function eventTone(event: TaskEvent): Tone {
  if (event.FailsTask || /Fail|Unhealthy|Not Restarting/.test(event.Type) || (event.Type === "Terminated" && event.ExitCode !== 0))
    return "bad";
  return event.Type === "Started" ? "good" : /Restart|Kill|Signal/.test(event.Type) ? "warn" : "quiet";
}
