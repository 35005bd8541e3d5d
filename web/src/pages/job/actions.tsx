// What can be done to a job.
import { Pencil, Play, RotateCw, Scaling, Send, Square, Trash2, Undo2 } from "lucide-preact";
import type { JSX } from "preact";
import { useLocation } from "preact-iso/router";
import { get, put, remove, sleep } from "../../api/client";
import { rights } from "../../api/session";
import type { Group, Job, JobRestart, Submission } from "../../api/types";
import { toBase64 } from "../../lib/bytes";
import { plural, shortID } from "../../lib/format";
import { to } from "../../lib/links";
import { Action, Button, Field, Tick, type Attempt } from "../../parts/action";
import { isParameterized, isParent, jobPath } from "./reads";

interface OfJob {
  job: Job;
}

function Restart({ job }: OfJob): JSX.Element {
  async function run({ field, progress, signal }: Attempt): Promise<string> {
    const path = jobPath(job, "restart");
    let now = await put<JobRestart>(path, { BatchSize: Number(field("batch")) });
    if (now.Total === 0) throw new Error("No allocation of this job is running.");
    while (now.Status === "running" && !signal.aborted) {
      const batch = (now.Batch ?? []).map(shortID).join(", ");
      progress(`${now.Done} of ${now.Total} done.` + (batch && ` Waiting for ${batch} to be healthy again.`));
      await sleep(500, signal);
      now = await get<JobRestart>(path);
    }
    if (now.Status !== "successful" && !signal.aborted) throw new Error([now.StatusDescription, ...(now.Failures ?? [])].join(": "));
    return signal.aborted ? `The restart of ${job.ID} goes on.` : `Restarted ${now.Done} of ${plural(now.Total, "allocation")}.`;
  }
  return (
    <Action
      label="Restart"
      icon={RotateCw}
      denied={rights().lacksIn(job.Namespace, "alloc-lifecycle")}
      question={`Restart ${job.ID}?`}
      run={run}
    >
      <p>Tasks restart where they run. Each batch waits for the health of the one before. The restart goes on if you close this.</p>
      <Field label="Allocations at a time">
        <input name="batch" type="number" min={1} required defaultValue="1" />
      </Field>
    </Action>
  );
}

function Start({ job }: OfJob): JSX.Element {
  async function run(): Promise<string> {
    const source = await get<Submission>(jobPath(job, "submission", `version=${job.Version}`)).catch(() => null); // there may be none
    await put(jobPath(job), { Job: { ...job, Stop: false }, Submission: source, EnforceIndex: true, JobModifyIndex: job.JobModifyIndex });
    return `Started ${job.ID}.`;
  }
  return (
    <Action
      label={job.Stop ? "Start" : "Run again"}
      icon={Play}
      kind="primary"
      denied={rights().lacksIn(job.Namespace, "submit-job", "register-job")}
      run={run}
    />
  );
}

function Dispatch({ job }: OfJob): JSX.Element {
  const { route } = useLocation();
  const { Payload, MetaRequired, MetaOptional } = job.ParameterizedJob ?? {};
  const keys = [...(MetaRequired ?? []), ...(MetaOptional ?? [])];
  async function run({ field }: Attempt): Promise<string> {
    const Meta = Object.fromEntries(keys.map((key) => [key, field(`meta.${key}`)] as const).filter(([, value]) => value));
    const { DispatchedJobID } = await put<{ DispatchedJobID: string }>(jobPath(job, "dispatch"), {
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
      denied={rights().lacksIn(job.Namespace, "dispatch-job")}
      question={`Dispatch ${job.ID}`}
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
  const denied = rights().lacksIn(job.Namespace, "submit-job", "dispatch-job", "force-periodic-job");
  const run = (): Promise<string> => put(jobPath(job, "periodic/force")).then(() => `Launched ${job.ID}.`);
  return (
    <Action label="Launch now" icon={Play} kind="primary" denied={denied} question={`Launch ${job.ID} now?`} run={run}>
      <p>It runs once, outside its schedule.</p>
    </Action>
  );
}

function Stop({ job }: OfJob): JSX.Element {
  const { route } = useLocation();
  async function run({ field }: Attempt): Promise<string> {
    const purge = job.Stop || field("purge") === "on";
    await remove(jobPath(job, "", `purge=${purge}`));
    if (purge) route("/ui/jobs");
    return `${purge ? "Purged" : "Stopped"} ${job.ID}.`;
  }
  const [label, icon, capability] = job.Stop ? ["Purge", Trash2, "purge-job"] : ["Stop", Square, "deregister-job"];
  return (
    <Action
      label={label}
      icon={icon}
      kind="danger"
      denied={rights().lacksIn(job.Namespace, "submit-job", capability)}
      question={`${label} ${job.ID}?`}
      run={run}
    >
      <p>
        {job.Stop
          ? "Its definition and history are forgotten. This cannot be undone."
          : "All its allocations are stopped. You can start it again."}
      </p>
      {!job.Stop && <Tick name="purge">Purge it too: forget its definition and history</Tick>}
    </Action>
  );
}

export function JobActions({ job, failing }: OfJob & { failing: boolean }): JSX.Element {
  const idle = job.Stop || (!isParent(job) && job.Status !== "running" && (failing || job.Status === "dead"));
  return (
    <>
      {idle && !job.ParentID && <Start job={job} />}
      {!job.Stop && isParameterized(job) && <Dispatch job={job} />}
      {!job.Stop && job.Periodic && !isParameterized(job) && <Launch job={job} />}
      {!job.ParentID && (
        <Button
          label="Edit"
          icon={Pencil}
          href={to.job(job.Namespace, job.ID, "edit")}
          denied={rights().lacksIn(job.Namespace, "submit-job", "plan-job")}
        />
      )}
      {!isParent(job) && job.Status === "running" && <Restart job={job} />}
      <Stop job={job} />
    </>
  );
}

export function Scale({ job, group }: OfJob & { group: Group }): JSX.Element {
  const { Min, Max } = group.Scaling ?? {};
  async function run({ field }: Attempt): Promise<string> {
    await put(jobPath(job, "scale"), {
      Count: Number(field("count")),
      Target: { Group: group.Name },
      Message: "scaled in the web console",
    });
    return `Scaled ${group.Name} to ${field("count")}.`;
  }
  return (
    <Action
      label="Scale"
      icon={Scaling}
      denied={rights().lacksIn(job.Namespace, "scale-job", "submit-job")}
      question={`Scale ${group.Name}`}
      run={run}
    >
      <Field
        label="Allocations"
        hint={`It has ${group.Count} now.` + (group.Scaling ? ` Its scaling policy allows ${Min ?? 0} to ${Max ?? "any number"}.` : "")}
      >
        <input name="count" type="number" min={0} required defaultValue={String(group.Count)} />
      </Field>
    </Action>
  );
}

export function Revert({ job, version, label = "Revert" }: OfJob & { version: number; label?: string }): JSX.Element {
  const run = (): Promise<string> =>
    put(jobPath(job, "revert"), { JobVersion: version, EnforcePriorVersion: job.Version }).then(
      () => `Reverted ${job.ID} to version ${version}.`,
    );
  return (
    <Action
      label={label}
      icon={Undo2}
      denied={rights().lacksIn(job.Namespace, "submit-job", "revert-job")}
      question={`Revert ${job.ID} to version ${version}?`}
      run={run}
    >
      <p>That definition is run again, as version {job.Version + 1}.</p>
    </Action>
  );
}
