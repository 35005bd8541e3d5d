// The event stream, and whether the page is live. Events only say what has changed; each query then reads its own answer again.
import { effect, signal } from "@preact/signals";
import { ApiError, get, jsonLines, request, sleep } from "./client";
import { renewSession, session } from "./session";
import { connect, socketOpen } from "./socket";

export type Topic = "Job" | "Allocation" | "Deployment" | "Evaluation" | "Node" | "Service" | "Restart";

export interface ClusterEvent {
  Topic: Topic;
  Key: string;
  FilterKeys: string[] | null;
}

/** A listener is given no events when anything at all may have changed. */
type Listener = (events?: ClusterEvent[]) => void;

const listeners = new Set<Listener>();

/** "polling" is for an agent that answers, but with no event stream: a proxy may pass no websockets. */
export const connection = signal<"connecting" | "live" | "polling" | "lost">("connecting");

/** When the agent was last heard from. */
export const lostAt = signal(0);

/** A hidden tab reads nothing, and catches up when it is shown. */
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

async function followEvents(stop: AbortSignal): Promise<void> {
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

/** Stands in for events: if the cluster answers, everything is read again. */
async function poll(stop: AbortSignal, hasEvents: boolean): Promise<void> {
  try {
    await get("status/leader?stale", { signal: AbortSignal.any([stop, AbortSignal.timeout(10_000)]) });
    connection.value = socketOpen.peek() && !hasEvents ? "live" : "polling";
    announce();
    await sleep(2000, stop);
  } catch {
    if (stop.aborted) return;
    if (connection.peek() !== "lost") lostAt.value = Date.now();
    connection.value = "lost";
  }
}

async function follow(stop: AbortSignal, hasEvents: boolean): Promise<void> {
  for (let failures = 0; !stop.aborted;) {
    await connect();
    // The agent ends a stream that is behind, or whose token has changed.
    const ended =
      hasEvents &&
      socketOpen.peek() &&
      (await followEvents(stop).then(
        () => true,
        (error: unknown) => error instanceof ApiError && error.status === 403,
      ));
    if (stop.aborted) return;
    failures = ended ? 1 : failures + 1;
    if (ended) await renewSession();
    else await poll(stop, hasEvents);
    await sleep(Math.min(3000, 250 * 2 ** failures), stop);
  }
}

export function startFollowing(): void {
  effect(() => {
    const rights = session.value?.rights;
    if (!visible.value || !rights) return;
    const stop = new AbortController();
    void follow(stop.signal, !rights.lacksIn("*", "read-job") || !rights.lacksOn("Node", "read"));
    return () => stop.abort();
  });
}
