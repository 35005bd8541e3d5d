// Events and alerts, as the moments of one timeline.
import type { JSX } from "preact";
import type { Alert, TimelineEvent } from "../api/history";
import { useQuery, type Query } from "../api/query";
import { plural, qualified, sentence, toTheSecond } from "../lib/format";
import { to } from "../lib/links";
import type { Tone } from "../lib/state";
import { AllocationLink } from "./allocations";
import type { Moment } from "./basics";

const tones: Partial<Record<string, Tone>> = {
  crash: "bad",
  run: "warn",
  version: "busy",
  scale: "busy",
  restart: "warn",
  move: "warn",
  drain: "warn",
};

function Links({ of, at, named }: { of: Partial<TimelineEvent>; at: number; named: boolean }): JSX.Element {
  const { Namespace, JobID, AllocID, NodeID, NodeName } = of;
  return (
    <span class="sources">
      {named && Namespace && JobID && <a href={to.job(Namespace, JobID, "events")}>{qualified(Namespace, JobID)}</a>}
      {NodeID && <a href={to.node(NodeID)}>{NodeName}</a>}
      {AllocID && <AllocationLink id={AllocID} />}
      {Namespace && JobID && <a href={to.logsAt({ Namespace, ID: JobID }, at / 1e6)}>Logs</a>}
    </span>
  );
}

function eventMoment(e: TimelineEvent, named: boolean): Moment {
  const again = e.Repeats && `And ${plural(e.Repeats, "more time")}, the last at ${toTheSecond((e.LastTime ?? 0) / 1e6)}.`;
  return {
    at: e.Time,
    kind: e.Kind,
    about: `${e.Namespace}/${e.JobID} ${e.NodeName}`,
    tone: tones[e.Kind] ?? "quiet",
    title: e.Kind === "server" ? `Server ${e.NodeName} ${e.Message}` : sentence(e.Message),
    text: [e.By && `By ${e.By}${e.Reason ? `: “${e.Reason}”` : ""}`, ...(e.Changes ?? []), again].filter(Boolean).join("\n"),
    source: <Links of={e} at={e.Time} named={named} />,
  };
}

function alertMoments(a: Alert, named: boolean): Moment[] {
  const told =
    a.Deliveries?.map((d) =>
      d.Failure ? `${d.Receiver} could not be told: ${d.Failure}` : `${d.Receiver} ${d.Told ? "was" : "is being"} told.`,
    ) ?? [];
  const causes = [...(a.Findings?.slice(0, 1) ?? []), ...(a.Troubles ?? [])].map((cause) => sentence(cause.Message));
  const moment = (at: number, tone: Tone, title: string, text = ""): Moment => ({
    at,
    kind: "alert",
    tone,
    title,
    text,
    source: <Links of={a} at={at} named={named} />,
  });
  const began = moment(a.StartedAt, "bad", `Alert: ${a.Title}`, [...causes, ...told].join("\n"));
  return a.EndedAt ? [began, moment(a.EndedAt, "good", `Alert ended: ${a.Outcome ?? a.Title}`)] : [began];
}

export const mostEvents = 1000;

/** The moments that a query of /v1/timeline and /v1/alerts finds. With named, each says whose it is. */
export function useStory(query: string, since: string, named: boolean): Query<Moment[]> {
  const events = useQuery<TimelineEvent[] | null>(`timeline?${query}&since=${since}&limit=${mostEvents}&stale`, {
    topics: ["Job", "Deployment", "Node"],
    every: 5000,
  });
  const alerts = useQuery<Alert[] | null>(`alerts?${query}&stale`, { every: 10_000 });
  if (events.data === undefined) return { error: events.error };
  const data = [...(events.data ?? []).map((e) => eventMoment(e, named)), ...(alerts.data ?? []).flatMap((a) => alertMoments(a, named))];
  return { data, error: events.error };
}
