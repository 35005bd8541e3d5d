// The views of a job's past.
import { Activity, Rocket } from "lucide-preact";
import type { JSX } from "preact";
import type { AllocationStub, Deployment, Diff, Evaluation, Job, ScalingEvent } from "../../api/types";
import { sentence } from "../../lib/format";
import { eventTone, isActive, rolloutState, toneOf } from "../../lib/state";
import { AllocationLink } from "../../parts/allocations";
import { Badge, Card, Empty, Loaded, Time, Timeline, type Moment } from "../../parts/basics";
import { JobDiff } from "../../parts/diff";
import { RolloutActions, RolloutProgress } from "../../parts/rollout";
import { Revert } from "./actions";
import { useOfJob } from "./reads";

export function Versions({ job }: { job: Job }): JSX.Element {
  const history = useOfJob<{ Versions: Job[]; Diffs: Diff[] | null }>(job, "versions", ["Job", "Deployment"], "diffs=true");
  return (
    <Loaded query={history}>
      {({ Versions, Diffs }) =>
        Versions.map((version, i) => (
          <Card
            key={version.Version}
            title={
              <>
                Version {version.Version}
                {version.Version === job.Version && <Badge status="current" tone="busy" />}
                {version.Stable && <Badge status="stable" tone="good" />}
                {version.VersionTag && (
                  <span class="tag" title={version.VersionTag.Description}>
                    {version.VersionTag.Name}
                  </span>
                )}
              </>
            }
            aside={
              <>
                <Time at={version.SubmitTime} />
                {version.Version !== job.Version && <Revert job={job} version={version.Version} />}
              </>
            }
          >
            {Diffs?.[i] ? (
              <JobDiff diff={Diffs[i]} />
            ) : (
              <p class="padded muted">{version.Version === 0 ? "The first version." : "The oldest version that is kept."}</p>
            )}
          </Card>
        ))
      }
    </Loaded>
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

export function taskMoments(a: AllocationStub, linked: boolean): Moment[] {
  return Object.entries(a.TaskStates ?? {}).flatMap(([task, state]) =>
    (state.Events ?? []).map((event) => ({
      at: event.Time,
      tone: eventTone(event),
      title: event.Type,
      text: event.DisplayMessage,
      source: (
        <>
          <span class="tag">{task}</span> {linked && <AllocationLink id={a.ID} />}
        </>
      ),
    })),
  );
}

const evaluationMoment = (e: Evaluation): Moment => ({
  at: e.CreateTime,
  tone: e.Findings?.length ? "warn" : "quiet",
  title: e.Findings?.length ? "Not all could be placed" : "Evaluated",
  source: <span class="tag">{e.TriggeredBy}</span>,
  text: e.Findings?.map((finding) => sentence(finding.Message)).join("\n"),
});

const rolloutMoment = (d: Deployment): Moment => ({
  at: d.ModifyTime,
  tone: toneOf(rolloutState(d)),
  title: `Rollout of version ${d.JobVersion}`,
  text: d.StatusDescription,
});

const scalingMoment = (group: string, e: ScalingEvent): Moment => ({
  at: e.Time,
  tone: e.Error ? "bad" : "busy",
  title: e.Count === null ? "Scaling note" : `Scaled from ${e.PreviousCount} to ${e.Count}`,
  source: <span class="tag">{group}</span>,
  text: sentence(e.Message),
});

export function Events({ job }: { job: Job }): JSX.Element {
  const allocations = useOfJob<AllocationStub[]>(job, "allocations", ["Allocation"]);
  const evaluations = useOfJob<Evaluation[]>(job, "evaluations", ["Evaluation"]).data ?? [];
  const rollouts = useOfJob<Deployment[]>(job, "deployments", ["Deployment"]).data ?? [];
  const scaling = useOfJob<{ TaskGroups: Record<string, { Events: ScalingEvent[] | null }> }>(job, "scale", ["Job"]).data?.TaskGroups ?? {};
  const moments = [
    ...Object.entries(scaling).flatMap(([group, { Events }]) => (Events ?? []).map((event) => scalingMoment(group, event))),
    ...evaluations.map(evaluationMoment),
    ...(allocations.data ?? []).flatMap((a) => taskMoments(a, true)),
    ...rollouts.map(rolloutMoment),
  ];
  const none = (
    <Empty icon={Activity} title="No events are left">
      Old ones are collected. New ones appear here as they happen.
    </Empty>
  );
  return (
    <Card padded>
      <Loaded query={allocations}>{() => (moments.length > 0 ? <Timeline moments={moments} /> : none)}</Loaded>
    </Card>
  );
}
