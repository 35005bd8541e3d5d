// The first screen: what is broken and why, what is rolling out, and how much room is left.
import { CircleCheck, Cpu, FilePlus } from "lucide-preact";
import type { ComponentChildren, JSX } from "preact";
import { useQuery } from "../api/query";
import { useDiagnoses, useJobs, useNodes, useServerHealth } from "../api/reads";
import { rights } from "../api/session";
import type { Deployment, Diagnosis, NodeUsage, ServerHealth, Size } from "../api/types";
import { count, plural, qualified, sentence, sum } from "../lib/format";
import { to } from "../lib/links";
import { nodeState, rolloutState, toneOf, type Tone } from "../lib/state";
import { Button } from "../parts/action";
import { Badge, Card, Empty, Loaded, Page, type Parent } from "../parts/basics";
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
        <span class="muted">{sentence(summary)}</span>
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

function Attention({
  cluster,
  diagnoses,
  hasJobs,
}: {
  cluster: ComponentChildren[];
  diagnoses: Diagnosis[];
  hasJobs: boolean;
}): JSX.Element {
  const failing = diagnoses.filter((d) => d.Verdict === "failing");
  // A rollout that waits for a person needs attention too.
  const jobs = [...failing, ...diagnoses.filter((d) => d.Verdict === "waiting" && d.Findings?.some((f) => f.Cure))];
  if (cluster.length + jobs.length === 0) {
    return hasJobs ? (
      <Empty icon={CircleCheck} title="Nothing needs attention" tone="good">
        No job is failing. If one does, its cause appears here.
      </Empty>
    ) : (
      <Empty icon={FilePlus} title="No jobs yet">
        <a href="/ui/jobs/run">Write one here</a>, or run <code>caravan job init</code> for an example.
      </Empty>
    );
  }
  return (
    <ul class="list">
      {cluster}
      {jobs.slice(0, mostConcerns).map((d) => (
        <Concern
          key={`${d.Namespace} ${d.JobID}`}
          name={qualified(d.Namespace, d.JobID)}
          href={to.job(d.Namespace, d.JobID)}
          status={d.Verdict}
          summary={d.Summary}
        >
          <Findings findings={d.Findings?.slice(0, 2) ?? []} />
        </Concern>
      ))}
      {jobs.length > mostConcerns && (
        <li>
          <a href={`/ui/jobs?status=${failing.length > mostConcerns ? "failing" : "waiting"}`}>
            {plural(jobs.length - mostConcerns, "more job")}
          </a>
        </li>
      )}
    </ul>
  );
}

function Rollouts({ rollouts }: { rollouts: Deployment[] }): JSX.Element {
  if (rollouts.length === 0) return <p class="padded muted">None is in progress. Run a new version of a job to start one.</p>;
  return (
    <ul class="list">
      {rollouts.slice(0, mostRollouts).map((rollout) => (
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
      {rollouts.length > mostRollouts && (
        <li>
          <a href="/ui/jobs?status=waiting">{plural(rollouts.length - mostRollouts, "more rollout")}</a>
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
  const [jobs, diagnoses, nodes, health] = [useJobs(), useDiagnoses(), useNodes(), useServerHealth()];
  const peers = useQuery<string[]>("status/peers", { every: 15_000 }).data;
  const leaderless = useQuery<string>("status/leader?stale", { every: 5000 });
  const noLeader = leaderless.data === "" || (leaderless.error?.status ?? 0) >= 500;
  const rollouts = useQuery<Deployment[]>("deployments?namespace=*&active=true&reverse=true&stale", {
    topics: ["Deployment", "Job"],
    denied: rights().lacksIn("*", "read-job"),
  });
  const groups = jobs.data?.flatMap((job) => Object.values(job.JobSummary?.Summary ?? {}));
  const unplaced = sum(groups ?? [], (group) => group.Queued);
  const failing = diagnoses.data?.filter((d) => d.Verdict === "failing").length ?? 0;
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
          value={jobs.data?.filter((job) => !job.ParentID && !job.Stop).length}
          tone={failing ? "bad" : diagnoses.data ? "good" : "quiet"}
          note={failing ? `${count(failing)} failing` : diagnoses.data ? "none failing" : "health not known"}
        />
        <Stat
          label="Allocations running"
          href="/ui/jobs"
          value={groups && sum(groups, (group) => group.Running)}
          tone={unplaced ? "warn" : "good"}
          note={unplaced ? `${count(unplaced)} not placed` : "all placed"}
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
            <Loaded query={diagnoses}>
              {(found) => (
                <Attention cluster={clusterConcerns(noLeader, health.data, absent)} diagnoses={found} hasJobs={jobs.data?.length !== 0} />
              )}
            </Loaded>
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
