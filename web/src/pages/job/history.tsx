// The views of a job's past.
import { Activity, Rocket } from "lucide-preact";
import type { JSX } from "preact";
import { useLocation } from "preact-iso/router";
import { url } from "../../api/client";
import type { Deployment, Diff, Job, JobName } from "../../api/types";
import { distinct, milliseconds } from "../../lib/format";
import { to, useParams } from "../../lib/links";
import { isActive, rolloutState } from "../../lib/state";
import { Badge, Card, Empty, Loaded, Time, Timeline } from "../../parts/basics";
import { JobDiff } from "../../parts/diff";
import { Logs } from "../../parts/logs";
import { RolloutActions, RolloutProgress } from "../../parts/rollout";
import { useStory } from "../../parts/story";
import { Filter } from "../../parts/table";
import { Usage, useRange } from "../../parts/usage";
import { Revert } from "./actions";
import { useOfJob } from "./reads";

interface VersionList {
  Versions: Job[];
  Diffs: Diff[] | null;
  Authors?: { Version: number; Author: string; Message: string }[];
}

function VersionCard({ job, version, list, diff }: { job: Job; version: Job; list: VersionList; diff?: Diff }): JSX.Element {
  const { Author, Message } = list.Authors?.find((each) => each.Version === version.Version) ?? {};
  const title = (
    <>
      Version {version.Version}
      {version.Version === job.Version && <Badge status="current" tone="busy" />}
      {version.Stop ? <Badge status="a stop" /> : version.Stable && <Badge status="stable" tone="good" />}
      {version.VersionTag && (
        <span class="tag" title={version.VersionTag.Description}>
          {version.VersionTag.Name}
        </span>
      )}
    </>
  );
  const aside = (
    <>
      <Time at={version.SubmitTime} />
      {version.Version !== job.Version && <Revert job={job} version={version} />}
    </>
  );
  return (
    <Card title={title} aside={aside}>
      {Author && <p class="padded ruled muted">{`By ${Author}${Message ? `: “${Message}”` : ""}`}</p>}
      {diff ? (
        <JobDiff diff={diff} />
      ) : (
        <p class="padded muted">{version.Version === 0 ? "The first version." : "The oldest version that is kept."}</p>
      )}
    </Card>
  );
}

export function Versions({ job }: { job: Job }): JSX.Element {
  const [{ against = "" }, change] = useParams();
  const history = useOfJob<VersionList>(job, "versions", ["Job", "Deployment"], url`diffs=true&diff_version=${against}`);
  return (
    <>
      <label class="row muted">
        Show how each differs from
        <select value={against} onChange={(e) => change({ against: e.currentTarget.value })}>
          <option value="">the one before it</option>
          {history.data?.Versions.map(({ Version }) => (
            <option key={Version} value={Version}>{`version ${Version}`}</option>
          ))}
        </select>
      </label>
      <Loaded query={history}>
        {(list) =>
          list.Versions.map((version, i) => (
            <VersionCard key={version.Version} job={job} version={version} list={list} diff={list.Diffs?.[i]} />
          ))
        }
      </Loaded>
    </>
  );
}

export function Rollouts({ job }: { job: Job }): JSX.Element {
  const rollouts = useOfJob<Deployment[]>(job, "deployments", ["Deployment"]);
  const none = (
    <Card>
      <Empty icon={Rocket} title="No rollouts">
        Each new version of a service or system job starts one, as its <code>update</code> block says.
      </Empty>
    </Card>
  );
  return (
    <Loaded query={rollouts}>
      {(all) =>
        all.length === 0
          ? none
          : all.map((rollout) => (
              <Card
                key={rollout.ID}
                title={
                  <>
                    Version {rollout.JobVersion} <Badge status={rolloutState(rollout)} />
                  </>
                }
                aside={isActive(rollout) ? <RolloutActions rollout={rollout} /> : <Time at={rollout.ModifyTime} />}
                padded
              >
                <p class="description muted">{rollout.StatusDescription}</p>
                <RolloutProgress rollout={rollout} />
              </Card>
            ))
      }
    </Loaded>
  );
}

/** What happened to a job: its events over what it used. */
export function History({ job }: { job: JobName }): JSX.Element {
  const { route } = useLocation();
  const range = useRange();
  const of = url`namespace=${job.Namespace}&job=${job.ID}`;
  const story = useStory(of, range.since, false);
  const moments = story.data?.filter((moment) => milliseconds(moment.at) >= range.began || moment.kind !== "alert") ?? [];
  const marks = moments.map(({ at, tone }) => ({ time: milliseconds(at) / 1000, tone }));
  const none = (
    <Empty icon={Activity} title="Nothing happened in this time">
      New versions, crashes, scaling and alerts appear here. Choose the day or the week to look further back.
    </Empty>
  );
  return (
    <>
      <Usage of={of} marks={marks} onPick={(time) => route(to.logsAt(job, time))} />
      <Card title="What happened" padded>
        <Loaded query={story}>{() => (moments.length > 0 ? <Timeline moments={moments} /> : none)}</Loaded>
      </Card>
    </>
  );
}

export function JobLogs({ job }: { job: JobName & Partial<Job> }): JSX.Element {
  const tasks = distinct(job.TaskGroups?.flatMap((group) => group.Tasks?.map((task) => task.Name) ?? []) ?? []);
  return (
    <Logs job={job} task={useParams()[0].task}>
      <Filter name="task" all="All tasks" options={tasks} />
    </Logs>
  );
}
