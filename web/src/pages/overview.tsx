// The first screen: what is broken and why, what is rolling out, and how much room is left.
import { CircleCheck, CircleHelp, Cpu, FilePlus } from "lucide-preact";
import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { useQuery } from "../api/query";
import { useJobs, useNodes, useServerHealth } from "../api/reads";
import { rights } from "../api/session";
import type { Deployment, JobState, NodeUsage, ServerHealth, Size } from "../api/types";
import { count, inLocalTime, plural, qualified, sentence, sum } from "../lib/format";
import { to } from "../lib/links";
import { nodeState, rolloutState, toneOf, type Tone } from "../lib/state";
import { Badge, Card, Empty, Loaded, More, Page, type Parent } from "../parts/basics";
import { Button } from "../parts/button";
import { Capacity } from "../parts/capacity";
import { Findings } from "../parts/findings";
import { NodeMap } from "../parts/nodemap";
import { RolloutActions, RolloutProgress } from "../parts/rollout";

const mostConcerns = 8;
const mostRollouts = 4;

function Stat({
  label,
  value,
  note,
  tone = "quiet",
  href,
}: {
  label: string;
  value?: number;
  note: string;
  tone?: Tone;
  href: string;
}): JSX.Element {
  return (
    <a class="card stat" href={href}>
      <span class="muted">{label}</span>
      <strong>{value === undefined ? "–" : count(value)}</strong>
      <small class={value === undefined ? "" : `check ${tone}`}>{value === undefined ? "not known" : note}</small>
    </a>
  );
}

function Concern({
  name,
  href,
  status,
  summary,
  children,
}: Parent & { name: string; href: string; status: string; summary: string }): JSX.Element {
  return (
    <li class={`concern ${toneOf(status)}`}>
      <div class="row">
        <a class="name" href={href}>
          {name}
        </a>
        <Badge status={status} />
        <span class="muted">{sentence(inLocalTime(summary))}</span>
      </div>
      {children}
    </li>
  );
}

function clusterConcerns(leaderless: boolean, health: ServerHealth | undefined, absent: NodeUsage[]): ComponentChildren[] {
  const names = absent.slice(0, 5).map((node) => node.Name);
  const [only] = absent;
  return [
    leaderless && (
      <Concern name="Servers" href="/ui/servers" status="failing" summary="there is no leader">
        <p>Tasks go on, but nothing can change until more than half of the servers reach each other.</p>
      </Concern>
    ),
    ...(health?.Servers ?? [])
      .filter((server) => !server.Healthy)
      .map((server) => (
        <Concern
          key={server.ID}
          name={server.Name}
          href="/ui/servers"
          status="unhealthy"
          summary="this server does not keep up with the leader"
        />
      )),
    only && (
      <Concern
        name={absent.length === 1 ? only.Name : plural(absent.length, "node")}
        href={absent.length === 1 ? to.node(only.ID) : "/ui/clients"}
        status={only.Status}
        summary={absent.length === 1 ? "this node has stopped sending heartbeats" : "they have stopped sending heartbeats"}
      >
        {absent.length > 1 && <p>{names.join(", ") + (absent.length > names.length ? ", …" : "")}</p>}
      </Concern>
    ),
  ].filter(Boolean);
}

function AllWell({ jobs }: { jobs: JobState[] }): JSX.Element {
  const unknown = jobs.filter((job) => job.State === "unknown").length;
  if (unknown > 0) {
    return (
      <Empty icon={CircleHelp} title="Not known">
        Your token may list {plural(unknown, "job")} that it may not read, so it cannot tell whether anything is failing.
      </Empty>
    );
  }
  return jobs.length > 0 ? (
    <Empty icon={CircleCheck} title="Nothing needs attention" tone="good">
      No job{rights().readable()} is failing. If one does, its cause appears here.
    </Empty>
  ) : (
    <Empty icon={FilePlus} title="No jobs yet">
      <a href="/ui/jobs/run">Write one here</a>, or run <code>caravan job init</code> for an example.
    </Empty>
  );
}

function Attention({ cluster, all }: { cluster: ComponentChildren[]; all: JobState[] }): JSX.Element {
  const [most, setMost] = useState(mostConcerns);
  // A rollout that waits for a person needs attention too.
  const waits = (job: JobState): boolean => job.State === "degraded" || (job.State === "waiting" && !!job.Findings?.some((f) => f.Cure));
  const jobs = [...all.filter((job) => job.State === "failing"), ...all.filter(waits)];
  if (cluster.length + jobs.length === 0) return <AllWell jobs={all} />;
  return (
    <ul class="list">
      {cluster}
      {jobs.slice(0, most).map((job) => (
        <Concern
          key={`${job.Namespace} ${job.ID}`}
          name={qualified(job.Namespace, job.ID)}
          href={to.job(job.Namespace, job.ID)}
          status={job.State}
          summary={job.Summary ?? ""}
        >
          <Findings findings={job.Findings ?? []} job={job.ID} />
        </Concern>
      ))}
      {jobs.length > most && (
        <li>
          <More count={jobs.length - most} noun="more job" onClick={() => setMost(most + 50)} />
        </li>
      )}
    </ul>
  );
}

function Rollouts({ rollouts }: { rollouts: Deployment[] }): JSX.Element {
  const [most, setMost] = useState(mostRollouts);
  if (rollouts.length === 0) return <p class="padded muted">None is in progress. Run a new version of a job to start one.</p>;
  return (
    <ul class="list">
      {rollouts.slice(0, most).map((rollout) => (
        <li key={rollout.ID} class="stack tight">
          <div class="row">
            <a class="name" href={to.job(rollout.Namespace, rollout.JobID)}>
              {qualified(rollout.Namespace, rollout.JobID)}
            </a>
            <span class="muted grow">version {rollout.JobVersion}</span>
            <Badge status={rolloutState(rollout)} />
          </div>
          <RolloutProgress rollout={rollout} />
          <div class="row small">
            <RolloutActions rollout={rollout} />
          </div>
        </li>
      ))}
      {rollouts.length > most && (
        <li>
          <More count={rollouts.length - most} noun="more rollout" onClick={() => setMost(most + 50)} />
        </li>
      )}
    </ul>
  );
}

function total(nodes: NodeUsage[], part: "Allocated" | "Capacity"): Size {
  const of = (dimension: keyof Size): number => sum(nodes, (node) => (node.Status === "ready" ? node[part][dimension] : 0));
  return { CPU: of("CPU"), Memory: of("Memory"), Disk: of("Disk") };
}

export function NoNodes(): JSX.Element {
  return (
    <Empty icon={Cpu} title="No nodes yet">
      Jobs need a machine to run on. Start one with <code>caravan agent -client -servers ADDRESS</code>.
    </Empty>
  );
}

export function Overview(): JSX.Element {
  const [jobs, nodes, health] = [useJobs(), useNodes(), useServerHealth()];
  const peers = useQuery<string[]>("status/peers", { every: 15_000 }).data;
  const leaderless = useQuery<string>("status/leader?stale", { every: 5000 });
  const noLeader = leaderless.data === "" || (leaderless.error?.status ?? 0) >= 500;
  const rollouts = useQuery<Deployment[]>("deployments?namespace=*&active=true&reverse=true&stale", {
    topics: ["Deployment", "Job"],
    denied: rights().lacksIn("*", "read-job"),
  });
  const all = jobs.data ?? [];
  const unplaced = sum(all, (job) => job.Unplaced);
  const wanted = sum(all, ({ Tally: t }) => (t ? Math.max(0, t.Wanted - t.Running - t.Complete) : 0));
  const failing = all.filter((job) => job.State === "failing").length;
  const known = jobs.data && all.every((job) => job.State !== "unknown");
  const absent = nodes.data?.filter((node) => toneOf(nodeState(node)) === "bad") ?? [];
  const closed = nodes.data?.filter((node) => ["draining", "ineligible"].includes(nodeState(node))).length ?? 0;
  const serversWell = !noLeader && health.data?.Healthy !== false;
  return (
    <Page
      title="Overview"
      actions={<Button label="Run a job" icon={FilePlus} href="/ui/jobs/run" denied={rights().lacksIn("*", "submit-job", "plan-job")} />}
    >
      <div class="stats">
        <Stat
          label="Jobs"
          href={failing ? "/ui/jobs?status=failing" : "/ui/jobs"}
          value={jobs.data?.filter((job) => job.State !== "stopped").length}
          tone={failing ? "bad" : known ? "good" : "quiet"}
          note={failing ? `${count(failing)} failing` : known ? "none failing" : "health not known"}
        />
        <Stat
          label="Allocations running"
          href="/ui/jobs"
          value={jobs.data && sum(all, (job) => job.Running)}
          tone={unplaced || wanted ? "warn" : known ? "good" : "quiet"}
          note={
            unplaced
              ? `${count(unplaced)} not placed`
              : wanted
                ? `${count(wanted)} more wanted`
                : known
                  ? "all that are wanted"
                  : "need not known"
          }
        />
        <Stat
          label="Nodes"
          href="/ui/clients"
          value={nodes.data?.length}
          tone={absent.length ? "bad" : closed ? "warn" : "good"}
          note={absent.length ? `${count(absent.length)} out of reach` : closed ? `${count(closed)} closed to new work` : "all ready"}
        />
        <Stat
          label="Servers"
          href="/ui/servers"
          value={peers?.length}
          tone={serversWell ? "good" : "bad"}
          note={noLeader ? "no leader" : serversWell ? "leader elected" : "not all healthy"}
        />
      </div>
      <div class="columns">
        <div class="stack">
          <Card title="Needs attention">
            <Loaded query={jobs}>{() => <Attention cluster={clusterConcerns(noLeader, health.data, absent)} all={all} />}</Loaded>
          </Card>
          <Card title="Nodes, and what runs on each" padded>
            <Loaded query={nodes}>{(found) => (found.length > 0 ? <NodeMap nodes={found} /> : <NoNodes />)}</Loaded>
          </Card>
        </div>
        <div class="stack">
          <Card title="Rollouts">
            <Loaded query={rollouts}>{(found) => <Rollouts rollouts={found} />}</Loaded>
          </Card>
          <Card title="Capacity" padded>
            <Loaded query={nodes}>
              {(found) => <Capacity allocated={total(found, "Allocated")} capacity={total(found, "Capacity")} />}
            </Loaded>
          </Card>
        </div>
      </div>
    </Page>
  );
}
