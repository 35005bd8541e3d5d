// What can be done to a job.
import { Pencil, Play, RotateCw, Scaling, Send, Square, Trash2, Undo2 } from "lucide-preact";
import type { JSX } from "preact";
import { useLocation } from "preact-iso/router";
import { get, put, remove, sleep, url } from "../../api/client";
import { rights } from "../../api/session";
import type { Allocation, AllocationStub, Group, Job, Submission } from "../../api/types";
import { toBase64 } from "../../lib/bytes";
import { plural, shortID } from "../../lib/format";
import { to } from "../../lib/links";
import { isOver } from "../../lib/state";
import { Action, Button, Field, Tick, type Attempt } from "../../parts/action";
import { isParameterized, isParent, jobPath } from "./reads";

interface OfJob {
  job: Job;
}

/** Restarts an allocation's tasks, and waits until they run and pass their checks again. */
async function restart(before: AllocationStub, signal: AbortSignal): Promise<void> {
  await put(url`client/allocation/${before.ID}/restart`);
  const running = Object.entries(before.TaskStates ?? {}).filter(([, task]) => task.State === "running");
  while (!signal.aborted) {
    await sleep(500, signal);
    const now = await get<Allocation>(url`allocation/${before.ID}`);
    if (isOver(now)) throw new Error(`${shortID(now.ID)} is ${now.ClientStatus} after its restart. The rest were left alone.`);
    const back = running.every(
      ([name, task]) => now.TaskStates?.[name]?.State === "running" && now.TaskStates[name].StartedAt !== task.StartedAt,
    );
    if (back && (now.Checks ?? []).every((check) => check.Status === "success")) return;
  }
}

function Restart({ job }: OfJob): JSX.Element {
  async function run({ field, progress, signal }: Attempt): Promise<string> {
    const all = await get<AllocationStub[]>(jobPath(job, "allocations"));
    const running = all.filter((a) => a.ClientStatus === "running" && a.DesiredStatus === "run");
    if (running.length === 0) throw new Error("No allocation of this job is running.");
    let done = 0;
    while (done < running.length && !signal.aborted) {
      const batch = running.slice(done, done + Number(field("batch")));
      progress(`${done} of ${running.length} done. Waiting for ${batch.map((a) => shortID(a.ID)).join(", ")} to run and pass its checks.`);
      await Promise.all(batch.map((a) => restart(a, signal)));
      done += batch.length;
    }
    return `Restarted ${done} of ${plural(running.length, "allocation")}.`;
  }
  return (
    <Action
      label="Restart"
      icon={RotateCw}
      denied={rights().lacksIn(job.Namespace, "alloc-lifecycle")}
      question={`Restart ${job.ID}?`}
      run={run}
    >
      <p>Tasks restart where they run. Each batch waits for the one before, and closing this dialog stops after the current one.</p>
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
