// The views of a job as it is now.
import { CalendarClock } from "lucide-preact";
import type { JSX } from "preact";
import { useJobs } from "../../api/reads";
import type { AllocationStub, Deployment, Diagnosis, Group, Job, ServiceInstance, Tally, Task } from "../../api/types";
import { distinct, found, mebibytes, megahertz, plural } from "../../lib/format";
import { isWebAddress, useParams } from "../../lib/links";
import { allocationState, isActive, isOver, rolloutState } from "../../lib/state";
import { AllocationTable } from "../../parts/allocations";
import { Badge, Card, Empty, Facts, Loaded, Time } from "../../parts/basics";
import { Why } from "../../parts/findings";
import { InstanceTable } from "../../parts/instances";
import { Editor } from "../../parts/lazy";
import { RolloutActions, RolloutProgress } from "../../parts/rollout";
import { Filter, NoMatch, passes, SearchBox } from "../../parts/table";
import { JobTable } from "../jobs";
import { Revert, Scale } from "./actions";
import { isParameterized, isParent, runsOf, useOfJob, useSource } from "./reads";
import { Autoscaling, Commands, Pipeline, Queue } from "./tools";

function LiveRollout({ job, rollout }: { job: Job; rollout: Deployment }): JSX.Element {
  const versions = useOfJob<{ Versions: Job[] }>(job, "versions", ["Job"]).data?.Versions;
  const stable = versions?.find((version) => version.Stable && !version.Stop && version.Version < job.Version);
  return (
    <Card
      title={
        <>
          Rollout of version {rollout.JobVersion} <Badge status={rolloutState(rollout)} />
        </>
      }
      aside={
        <>
          {stable && <Revert job={job} version={stable} label={`Revert to ${stable.Version}`} />}
          <RolloutActions rollout={rollout} />
        </>
      }
      padded
    >
      <RolloutProgress rollout={rollout} />
    </Card>
  );
}

export function whatRuns(task: Task): string {
  const what = task.Config?.image ?? task.Config?.command ?? task.Config?.jar_path;
  const args: unknown[] = !task.Config?.image && Array.isArray(task.Config?.args) ? task.Config.args : [];
  return [what, ...args].filter((word) => typeof word === "string").join(" ");
}

function tallyText(job: Job, { Wanted, Running, Complete, Failed }: Tally): string {
  const parts = [
    `${Running} running`,
    job.Type.endsWith("batch") && `${Complete} complete`,
    Failed > 0 && `${Failed} failed`,
    `${Wanted} wanted`,
  ];
  return parts.filter(Boolean).join(", ");
}

function GroupRow({ job, group, tally, rolling }: { job: Job; group: Group; tally?: Tally; rolling: boolean }): JSX.Element {
  return (
    <li class="stack tight">
      <div class="row small">
        <strong>{group.Name}</strong>
        <span class="muted grow">{tally ? tallyText(job, tally) : `count ${group.Count}`}</span>
        {!isParent(job) && !job.Stop && <Scale job={job} group={group} rolling={rolling} />}
      </div>
      {group.Tasks?.map((task) => (
        <div key={task.Name} class="task-line">
          <span>
            {task.Name} <span class="tag">{task.Driver}</span>{" "}
            {task.Lifecycle && <span class="tag">{task.Lifecycle.Sidecar ? "sidecar" : task.Lifecycle.Hook}</span>}
          </span>
          <span class="mono muted clipped">{whatRuns(task)}</span>
          <span class="muted nowrap">
            {task.Resources.Cores ? plural(task.Resources.Cores, "core") : megahertz(task.Resources.CPU)} ·{" "}
            {mebibytes(task.Resources.MemoryMB)}
          </span>
        </div>
      ))}
    </li>
  );
}

function Details({ job }: { job: Job }): JSX.Element {
  const { Periodic, UI } = job;
  const links = UI?.Links?.filter((link) => isWebAddress(link.Url)) ?? [];
  return (
    <div class="stack">
      <Card title="Details" padded>
        {UI?.Description && <p class="description">{UI.Description}</p>}
        <Facts
          facts={[
            ["Name", job.Name !== job.ID && job.Name],
            ["Type", job.Type],
            ["Schedule", Periodic && <code>{`${Periodic.Spec || Periodic.Specs?.join("; ")} ${Periodic.TimeZone}`.trim()}</code>],
            ["Version", job.Version],
            ["Submitted", <Time at={job.SubmitTime} />],
            ["Namespace", job.Namespace],
            ["Node pool", job.NodePool],
            ["Datacenters", job.Datacenters?.join(", ").replace(/^\*$/, "any")],
            ["Priority", job.Priority],
            ...links.map(({ Label, Url }): [string, JSX.Element] => [
              Label,
              <a href={Url} target="_blank" rel="noreferrer">
                {Url}
              </a>,
            ]),
          ]}
        />
      </Card>
      {Object.keys(job.Meta ?? {}).length > 0 && (
        <Card title="Meta" padded>
          <Facts facts={Object.entries(job.Meta ?? {})} literal />
        </Card>
      )}
    </div>
  );
}

function Launches({ job }: { job: Job }): JSX.Element {
  const runs = useJobs(runsOf(job));
  const none = (
    <Empty icon={CalendarClock} title="No launches yet">
      Press {isParameterized(job) ? "Dispatch to run it." : "Launch now, or wait for its schedule."}
    </Empty>
  );
  return (
    <Card title="Launches">
      <Loaded query={runs}>{(all) => <JobTable jobs={all.toSorted((a, b) => b.SubmitTime - a.SubmitTime)} empty={none} />}</Loaded>
    </Card>
  );
}

export function Summary({ job, diagnosis }: { job: Job; diagnosis?: Diagnosis }): JSX.Element {
  const allocations = useOfJob<AllocationStub[]>(job, "allocations", ["Allocation"]);
  const rollout = useOfJob<Deployment | null>(job, "deployment", ["Deployment"]).data;
  const current = (all: AllocationStub[]): AllocationStub[] => {
    const standing = all.filter((a) => !isOver(a) || (a.DesiredStatus === "run" && !a.NextAllocation));
    return standing.length > 0 ? standing : all;
  };
  return (
    <>
      {rollout?.JobVersion === job.Version && (isActive(rollout) || rollout.Status === "failed") && (
        <LiveRollout job={job} rollout={rollout} />
      )}
      <Why diagnosis={diagnosis} />
      {!isParent(job) && <Pipeline job={job} />}
      <div class="columns">
        <div class="stack">
          <Card title="Groups">
            <ul class="list">
              {job.TaskGroups?.map((group) => (
                <GroupRow
                  key={group.Name}
                  job={job}
                  group={group}
                  tally={diagnosis?.Groups?.[group.Name]}
                  rolling={!!rollout && isActive(rollout)}
                />
              ))}
            </ul>
          </Card>
          <Commands job={job} allocations={allocations.data ?? []} />
          {isParameterized(job) && !!job.ParameterizedJob?.MaxConcurrent && <Queue job={job} />}
          {isParent(job) ? (
            <Launches job={job} />
          ) : (
            <Card title="Allocations">
              <Loaded query={allocations}>{(all) => <AllocationTable allocations={current(all)} of="job" />}</Loaded>
            </Card>
          )}
          {job.TaskGroups?.some((group) => group.Scaling?.Auto) && <Autoscaling job={job} />}
        </div>
        <Details job={job} />
      </div>
    </>
  );
}

export function Allocations({ job }: { job: Job }): JSX.Element {
  const [params] = useParams();
  const allocations = useOfJob<AllocationStub[]>(job, "allocations", ["Allocation"]);
  const all = allocations.data ?? [];
  const shown = all.filter(
    (a) =>
      passes(params.status, allocationState(a)) &&
      passes(params.group, a.TaskGroup) &&
      found(params.search ?? "", a.ID, a.Name, a.NodeName),
  );
  return (
    <Card
      aside={
        <>
          <SearchBox label="Search by ID or node" />
          <Filter name="status" all="Any status" options={distinct(all.map(allocationState))} />
          <Filter name="group" all="All groups" options={distinct(all.map((a) => a.TaskGroup))} />
        </>
      }
    >
      <Loaded query={allocations}>
        {() => <AllocationTable allocations={shown} of="job" main empty={all.length > 0 ? <NoMatch /> : undefined} />}
      </Loaded>
    </Card>
  );
}

export function JobServices({ job }: { job: Job }): JSX.Element {
  const instances = useOfJob<ServiceInstance[]>(job, "services", ["Service"]);
  return (
    <Card>
      <Loaded query={instances}>{(all) => <InstanceTable instances={all} of="job" />}</Loaded>
    </Card>
  );
}

export function Definition({ job }: { job: Job }): JSX.Element {
  return (
    <Card title={`Version ${job.Version}`}>
      <Loaded query={useSource(job)}>{({ text }) => <Editor key={text} text={text} />}</Loaded>
    </Card>
  );
}
