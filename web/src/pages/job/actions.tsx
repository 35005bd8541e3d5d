// What can be done to a job. Each action names the version that the user saw.
import { Pencil, Play, RotateCw, Scaling, Send, Square, Trash2, Undo2 } from "lucide-preact";
import type { JSX } from "preact";
import { useLocation } from "preact-iso/router";
import { ApiError, get, ifUnchanged, request, sleep, url } from "../../api/client";
import { useJobs } from "../../api/reads";
import { rights } from "../../api/session";
import type { Group, Job, JobRestart, JobState, Submission } from "../../api/types";
import { toBase64 } from "../../lib/bytes";
import { plural, shortID } from "../../lib/format";
import { to } from "../../lib/links";
import { parseExactly } from "../../lib/text";
import { Action, type Attempt } from "../../parts/action";
import { Loaded } from "../../parts/basics";
import { Button } from "../../parts/button";
import { Field, Tick } from "../../parts/form";
import { DryRun } from "../../parts/plan";
import { isParameterized, isParent, jobPath, runsOf } from "./reads";

interface OfJob {
  job: Job;
}

/** The path of a write that the servers refuse if the job is no longer this version. */
const asSeen = (job: Job, below = "", query = ""): string => ifUnchanged(jobPath(job, below, query), job.JobModifyIndex);

const versioned = (job: Job): string => `${job.ID}, version ${job.Version}`;

function Restart({ job }: OfJob): JSX.Element {
  async function run({ field, progress, signal, put }: Attempt): Promise<string> {
    let now = await put<JobRestart>(asSeen(job, "restart"), { BatchSize: Number(field("batch")) });
    if (now.Total === 0) throw new Error("No allocation of this job is running.");
    while (now.Status === "running" && !signal.aborted) {
      const batch = (now.Batch ?? []).map(shortID).join(", ");
      progress(`${now.Done} of ${now.Total} done.` + (batch && ` Waiting for ${batch} to be healthy again.`));
      await sleep(500, signal);
      now = await get<JobRestart>(jobPath(job, "restart")).catch(() => now); // it outlasts a change of leader
    }
    if (now.Status !== "successful" && !signal.aborted) throw new Error([now.StatusDescription, ...(now.Failures ?? [])].join(": "));
    return signal.aborted ? `The restart of ${job.ID} goes on.` : `Restarted ${now.Done} of ${plural(now.Total, "allocation")}.`;
  }
  return (
    <Action
      label="Restart"
      icon={RotateCw}
      denied={rights().lacksOnJob(job, "alloc-lifecycle")}
      question={`Restart ${versioned(job)}?`}
      run={run}
    >
      <p>Tasks restart where they run. Each batch waits for the health of the one before. Once begun, it goes on if you close this.</p>
      <Field label="Allocations at a time">
        <input name="batch" type="number" min={1} required defaultValue="1" />
      </Field>
    </Action>
  );
}

function Start({ job, state }: OfJob & { state?: string }): JSX.Element {
  const rerun = state === "complete";
  const label = job.Stop ? "Start" : rerun ? "Run again" : "Try again";
  async function run({ put, signal }: Attempt): Promise<string> {
    const stored = parseExactly<Job>(await (await request(jobPath(job), { signal })).text());
    const source = await get<Submission>(jobPath(job, "submission", `version=${job.Version}`), { signal }).catch((error: unknown) => {
      if (!(error instanceof ApiError && error.status === 404)) throw error;
    });
    await put(asSeen(job), { Job: { ...stored, Stop: false }, Submission: source, Rerun: rerun });
    return job.Stop ? `Started ${job.ID}.` : `${job.ID} runs again.`;
  }
  return (
    <Action
      label={label}
      icon={Play}
      kind="primary"
      denied={rights().lacksOnJob(job, "submit-job", "register-job")}
      question={`${label}: ${versioned(job)}?`}
      preview={() => <DryRun job={{ ...job, Stop: false }} rerun={rerun} />}
      run={run}
    >
      {!job.Stop && (
        <p>{rerun ? "All its work is done again, as a new version." : "What has failed is tried again, and what has succeeded is not."}</p>
      )}
    </Action>
  );
}

function Dispatch({ job }: OfJob): JSX.Element {
  const { route } = useLocation();
  const { Payload, MetaRequired, MetaOptional } = job.ParameterizedJob ?? {};
  const keys = [...(MetaRequired ?? []), ...(MetaOptional ?? [])];
  async function run({ field, put }: Attempt): Promise<string> {
    const Meta = Object.fromEntries(keys.map((key) => [key, field(`meta.${key}`)] as const).filter(([, value]) => value));
    const { DispatchedJobID } = await put<{ DispatchedJobID: string }>(asSeen(job, "dispatch"), {
      Meta,
      Payload: toBase64(field("payload")),
    });
    route(to.job(job.Namespace, DispatchedJobID));
    return `Dispatched ${job.ID}.`;
  }
  return (
    <Action
      label="Dispatch"
      icon={Send}
      kind="primary"
      denied={rights().lacksOnJob(job, "dispatch-job")}
      question={`Dispatch ${versioned(job)}`}
      preview={() => <DryRun job={job} launches />}
      run={run}
    >
      {keys.map((key) => (
        <Field key={key} label={MetaRequired?.includes(key) ? key : `${key} (optional)`}>
          <input name={`meta.${key}`} required={MetaRequired?.includes(key)} placeholder={job.Meta?.[key]} />
        </Field>
      ))}
      {Payload !== "forbidden" && (
        <Field label={Payload === "required" ? "Payload" : "Payload (optional)"}>
          <textarea name="payload" rows={4} required={Payload === "required"} />
        </Field>
      )}
    </Action>
  );
}

function Launch({ job }: OfJob): JSX.Element {
  const denied = rights().lacksOnJob(job, "submit-job", "dispatch-job", "force-periodic-job");
  const run = ({ put }: Attempt): Promise<string> => put(asSeen(job, "periodic/force")).then(() => `Launched ${job.ID}.`);
  return (
    <Action
      label="Launch now"
      icon={Play}
      kind="primary"
      denied={denied}
      question={`Launch ${versioned(job)}, now?`}
      preview={() => <DryRun job={job} launches />}
      run={run}
    >
      <p>It runs once, outside its schedule.</p>
    </Action>
  );
}

const underWay = (runs: JobState[]): JobState[] => runs.filter((run) => !run.Ended);

function RunsUnderWay({ job }: OfJob): JSX.Element {
  return (
    <Loaded query={useJobs(runsOf(job))}>
      {(runs) =>
        underWay(runs).length > 0 ? (
          <Tick name="runs">Stop its {plural(underWay(runs).length, "run")} under way too. Otherwise those go on.</Tick>
        ) : (
          <p>No run of it is under way.</p>
        )
      }
    </Loaded>
  );
}

function Stop({ job }: OfJob): JSX.Element {
  const { route } = useLocation();
  async function run({ field, remove, progress, signal }: Attempt): Promise<string> {
    const purge = job.Stop || field("purge") === "on";
    const withRuns = field("runs") === "on";
    await remove(asSeen(job, "", `purge=${purge}`));
    const runs = withRuns ? underWay(await get<JobState[]>(`jobs/states?${runsOf(job)}`, { signal })) : [];
    for (const [i, each] of runs.entries()) {
      progress(`${job.ID} is stopped, and ${i} of its ${plural(runs.length, "run")}.`);
      await remove(url`job/${each.ID}?namespace=${each.Namespace}`);
    }
    if (purge) route("/ui/jobs");
    return `${purge ? "Purged" : "Stopped"} ${job.ID}${withRuns ? `, and stopped ${plural(runs.length, "run")}` : ""}.`;
  }
  const [label, icon, capability] = job.Stop ? ["Purge", Trash2, "purge-job"] : ["Stop", Square, "deregister-job"];
  const stops = isParent(job) ? "No further run of it is launched." : "All its allocations are stopped.";
  return (
    <Action
      label={label}
      icon={icon}
      kind="danger"
      denied={rights().lacksOnJob(job, "submit-job", capability)}
      question={`${label} ${versioned(job)}?`}
      run={run}
    >
      <p>
        {job.Stop
          ? "Its definition and versions are forgotten. This cannot be undone."
          : stops + (job.ParentID ? "" : " Unless you purge it, you can start it again.")}
      </p>
      {!job.Stop && <Tick name="purge">Purge it too: forget its definition and versions</Tick>}
      {isParent(job) && <RunsUnderWay job={job} />}
    </Action>
  );
}

export function JobActions({ job, state }: OfJob & { state?: string }): JSX.Element {
  const idle = job.Stop || (!isParent(job) && job.Status !== "running" && ["complete", "failing"].includes(state ?? ""));
  return (
    <>
      {idle && !job.ParentID && <Start job={job} state={state} />}
      {!job.Stop && isParameterized(job) && <Dispatch job={job} />}
      {!job.Stop && job.Periodic && !isParameterized(job) && <Launch job={job} />}
      {!job.ParentID && (
        <Button
          label="Edit"
          icon={Pencil}
          href={to.job(job.Namespace, job.ID, "edit")}
          denied={rights().lacksOnJob(job, "submit-job", "plan-job")}
        />
      )}
      {!isParent(job) && job.Status === "running" && <Restart job={job} />}
      <Stop job={job} />
    </>
  );
}

export function Scale({ job, group, rolling }: OfJob & { group: Group; rolling: boolean }): JSX.Element {
  const { Min, Max, Auto } = group.Scaling ?? {};
  async function run({ field, put }: Attempt): Promise<string> {
    await put(asSeen(job, "scale"), { Count: Number(field("count")), Target: { Group: group.Name }, Message: "scaled in the web console" });
    return `Scaled ${group.Name} to ${field("count")}.`;
  }
  const scaled = (Count: number): Job => ({
    ...job,
    TaskGroups: job.TaskGroups?.map((each) => (each === group ? { ...each, Count } : each)) ?? null,
  });
  // A plan would keep an autoscaled count, and would do a batch job's finished work again. Scaling does neither.
  const plannable = job.Type === "service" && !Auto;
  const bounds = group.Scaling ? ` Its scaling policy allows ${Min ?? 0} to ${Max ?? "any number"}.` : "";
  return (
    <Action
      label="Scale"
      icon={Scaling}
      denied={
        rights().lacksOnJob(job, "scale-job", "submit-job") ??
        (rolling ? "A rollout is in progress. Wait for its end, or fail it." : undefined)
      }
      question={`Scale ${group.Name} of ${versioned(job)}`}
      preview={plannable ? (field) => <DryRun job={scaled(Number(field("count")))} /> : undefined}
      run={run}
    >
      <Field
        label="Allocations"
        hint={`It has ${group.Count} now.${bounds}${Auto ? " The autoscaler will change it again as it sees fit." : ""}`}
      >
        <input name="count" type="number" min={0} required defaultValue={String(group.Count)} />
      </Field>
    </Action>
  );
}

export function Revert({ job, version, label = "Revert" }: OfJob & { version: Job; label?: string }): JSX.Element {
  const run = ({ put }: Attempt): Promise<string> =>
    put(asSeen(job, "revert"), { JobVersion: version.Version }).then(() => `Reverted ${job.ID} to version ${version.Version}.`);
  const stops = version.Stop
    ? "This version was made by Stop, so going back to it would stop the job. Choose the one before it."
    : undefined;
  return (
    <Action
      label={label}
      icon={Undo2}
      denied={stops ?? rights().lacksOnJob(job, "submit-job", "revert-job")}
      question={`Revert ${job.ID} from version ${job.Version} to ${version.Version}?`}
      preview={() => <DryRun job={version} rerun withDiff />}
      run={run}
    >
      <p>That definition is run again, as version {job.Version + 1}.</p>
    </Action>
  );
}
