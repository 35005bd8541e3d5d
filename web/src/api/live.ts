// The event stream. It only says what has changed; each query then reads its own answer again.
import { effect, signal } from "@preact/signals";
import { ApiError, jsonLines, request, sleep } from "./client";
import { renewSession, session } from "./session";

export type Topic = "Job" | "Allocation" | "Deployment" | "Evaluation" | "Node" | "Service";

export interface ClusterEvent {
  Topic: Topic;
  Key: string;
  FilterKeys: string[] | null;
}

/** A listener is given no events when anything at all may have changed. */
type Listener = (events?: ClusterEvent[]) => void;

const listeners = new Set<Listener>();

export const connection = signal<"connecting" | "live" | "lost">("connecting");

/** A browser has only six connections to one agent, so a hidden tab gives its streams up. */
export const visible = signal(!document.hidden);
document.addEventListener("visibilitychange", () => (visible.value = !document.hidden));

export function listen(listener: Listener): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function announce(events?: ClusterEvent[]): void {
  for (const listener of listeners) listener(events);
}

/** The agent sends a heartbeat every 30 seconds. */
const longestSilence = 40_000;

async function followOnce(stop: AbortSignal): Promise<void> {
  const silence = new AbortController();
  const arm = (): number => window.setTimeout(() => silence.abort(), longestSilence);
  let watchdog = arm();
  try {
    const response = await request("event/stream?namespace=*&index=next&payloads=false&stale", {
      signal: AbortSignal.any([stop, silence.signal]),
    });
    connection.value = "live";
    announce();
    for await (const { Events } of jsonLines<{ Events?: ClusterEvent[] }>(response)) {
      clearTimeout(watchdog);
      watchdog = arm();
      if (Events) announce(Events);
    }
  } finally {
    clearTimeout(watchdog);
  }
}

async function follow(stop: AbortSignal): Promise<void> {
  for (let failures = 0; !stop.aborted;) {
    try {
      await followOnce(stop); // the agent ends a stream that is behind, or whose token has changed
      failures = 0;
    } catch (error) {
      if (stop.aborted) return;
      if (!(error instanceof ApiError && error.status === 403)) connection.value = "lost";
      failures++;
    }
    await sleep(Math.min(3000, 250 * 2 ** failures), stop);
    await renewSession();
  }
}

export function startFollowing(): void {
  effect(() => {
    const rights = session.value?.rights;
    if (!visible.value || !rights) return;
    if (rights.lacksIn("*", "read-job") && rights.lacksOn("Node", "read")) {
      connection.value = "connecting";
      return;
    }
    const stop = new AbortController();
    void follow(stop.signal);
    return () => stop.abort();
  });
}
