// The cards of a job's overview that only some jobs have.
import { Play, X } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { url } from "../../api/client";
import { useQuery } from "../../api/query";
import { rights } from "../../api/session";
import type { AllocationStub, Group, Job, JobName, ScalingEvent } from "../../api/types";
import { count, sentence, shortID, span } from "../../lib/format";
import { to } from "../../lib/links";
import { useUnsaved } from "../../lib/unsaved";
import { taskState } from "../../lib/state";
import { Action, type Attempt } from "../../parts/action";
import { Card, Loaded, Notice, Time, Timeline, type Moment } from "../../parts/basics";
import { Button } from "../../parts/button";
import { Field } from "../../parts/form";
import { Terminal } from "../../parts/lazy";
import { Listing, type Column } from "../../parts/table";
import { DependencyGraph, useDependencies } from "../dependencies";
import { jobPath, useOfJob } from "./reads";

export function Pipeline({ job }: { job: Job }): JSX.Element | null {
  const graph = useDependencies(url`namespace=${job.Namespace}&job=${job.ID}`).data;
  if (!graph?.Waits?.length) return null;
  return (
    <Card title="What waits for what">
      <DependencyGraph graph={graph} own={job.ID} />
    </Card>
  );
}

type Waiting = JobName & { SubmitTime: number; Priority: number; place: number };

const queueColumns: Column<Waiting>[] = [
  { title: "Place", cell: (run) => count(run.place) },
  { title: "Run", cell: (run) => <a href={to.job(run.Namespace, run.ID)}>{run.ID}</a> },
  { title: "Priority", minor: true, end: true, cell: (run) => run.Priority },
  { title: "Dispatched", minor: true, end: true, cell: (run) => <Time at={run.SubmitTime} /> },
];

export function Queue({ job }: { job: Job }): JSX.Element {
  const queue = useQuery<Waiting[]>(jobPath(job, "queue", "stale"), { topics: ["Job"] });
  return (
    <Listing
      title={`Queue: ${job.ParameterizedJob?.MaxConcurrent} may run at a time`}
      query={{ ...queue, data: queue.data?.map((run, i) => ({ ...run, place: i + 1 })) }}
      columns={queueColumns}
      id={(run) => run.ID}
      empty={<p class="padded muted">No run waits for its turn.</p>}
    />
  );
}

function aimsOf({ Name, Scaling }: Group): string {
  const { CPU, Memory, Requests, Idle } = Scaling?.Auto ?? {};
  const aims = [CPU && `${CPU}% of its CPU`, Memory && `${Memory}% of its memory`, Requests && `${Requests} requests each`].filter(Boolean);
  const sleeps = Scaling?.Min === 0 && Idle ? `, and sleeps after ${span(Idle / 1e6)} with no caller` : "";
  return `${Name} stays between ${Scaling?.Min ?? 0} and ${Scaling?.Max}${aims.length > 0 ? `, aims at ${aims.join(" and ")}` : ""}${sleeps}.`;
}

const decision = (group: string, e: ScalingEvent): Moment => ({
  at: e.Time,
  tone: e.Error ? "bad" : "busy",
  title: e.Count === null ? "A note" : `From ${e.PreviousCount} to ${e.Count}`,
  source: <span class="tag">{group}</span>,
  text: sentence(e.Message),
});

export function Autoscaling({ job }: { job: Job }): JSX.Element {
  const query = useOfJob<{ TaskGroups: Record<string, { Events: ScalingEvent[] | null }> }>(job, "scale", ["Job", "Evaluation"]);
  const moments = Object.entries(query.data?.TaskGroups ?? {}).flatMap(([group, { Events }]) =>
    (Events ?? []).map((e) => decision(group, e)),
  );
  return (
    <Card title="Autoscaling" padded>
      <p class="description">
        {job.TaskGroups?.filter((group) => group.Scaling?.Auto)
          .map(aimsOf)
          .join("\n")}
      </p>
      <Loaded query={query}>
        {() => (moments.length > 0 ? <Timeline moments={moments} /> : <p class="muted">It has not changed a count yet.</p>)}
      </Loaded>
    </Card>
  );
}

/** The commands that the job's tasks declare in action blocks. */
export function Commands({ job, allocations }: { job: Job; allocations: AllocationStub[] }): JSX.Element | null {
  const [session, setSession] = useState<{ title: string; path: string; ending?: string }>();
  useUnsaved(!!session && !session.ending && "The action that is running will be ended.");
  const declared = (job.TaskGroups ?? []).flatMap((group) =>
    (group.Tasks ?? []).flatMap((task) => (task.Actions ?? []).map((action) => ({ ...action, group: group.Name, task: task.Name }))),
  );
  if (declared.length === 0) return null;
  function row({ Name, Command, Args, group, task }: (typeof declared)[number]): JSX.Element {
    const able = allocations.filter((a) => a.TaskGroup === group && a.JobVersion === job.Version && taskState(a, task) === "running");
    const busy = session && !session.ending ? "Another action is running." : undefined;
    const denied =
      rights().lacksOnJob(job, "alloc-exec") ?? busy ?? (able.length === 0 ? `No task ${task} of this version is running.` : undefined);
    function run({ field }: Attempt): Promise<string> {
      const path = jobPath(job, "action", url`action=${Name}&task=${task}&allocID=${field("allocation")}&run=${Date.now()}`);
      setSession({ title: `${Name} in ${shortID(field("allocation"))}`, path });
      return Promise.resolve(`Running ${Name}.`);
    }
    return (
      <li key={`${group} ${task} ${Name}`} class="task-line small">
        <strong>{Name}</strong>
        <span class="mono muted clipped">{[Command, ...(Args ?? [])].join(" ")}</span>
        <Action label="Run" icon={Play} denied={denied} question={`Run ${Name} in ${task}?`} run={run}>
          <pre>{[Command, ...(Args ?? [])].join(" ")}</pre>
          <Field label="Allocation">
            <select name="allocation">
              {able.map((a) => (
                <option key={a.ID} value={a.ID}>{`${shortID(a.ID)} on ${a.NodeName}`}</option>
              ))}
            </select>
          </Field>
        </Action>
      </li>
    );
  }
  return (
    <>
      <Card title="Actions">
        <ul class="list">{declared.map(row)}</ul>
      </Card>
      {session && (
        <Card
          title={session.title}
          aside={<Button label={session.ending ? "Close" : "End it"} icon={X} onClick={() => setSession(undefined)} />}
        >
          {session.ending && <Notice tone="quiet">{session.ending}</Notice>}
          <Terminal key={session.path} path={session.path} onEnd={(ending) => setSession({ ...session, ending })} />
        </Card>
      )}
    </>
  );
}
