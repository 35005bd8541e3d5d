// One word and one colour for how a thing is doing.
import type { AllocationStub, Deployment, Diagnosis, JobStub, NodeState, TaskEvent } from "../api/types";

export type Tone = "good" | "busy" | "warn" | "bad" | "quiet";

const words: Record<Exclude<Tone, "quiet">, string[]> = {
  good: ["healthy", "running", "ready", "passing", "success", "successful", "alive", "allow", "allowed"],
  busy: ["pending", "starting", "waiting", "initializing", "in progress", "draining", "stopping"],
  warn: ["paused", "warning", "ineligible", "blocked", "unknown", "degraded"],
  bad: ["failing", "failed", "failure", "lost", "down", "disconnected", "critical", "unhealthy", "deny", "refused"],
};

export const toneOf = (status: string): Tone =>
  (Object.keys(words) as (keyof typeof words)[]).find((tone) => words[tone].includes(status)) ?? "quiet";

export function jobState(job: Pick<JobStub, "Stop" | "Status">, verdict?: Diagnosis["Verdict"]): string {
  if (job.Stop) return "stopped";
  if (verdict === "failing" || verdict === "waiting") return verdict;
  if (!verdict) return job.Status;
  return job.Status === "dead" ? "complete" : "healthy";
}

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
