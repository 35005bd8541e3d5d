// Writing a job: the file is checked as it is typed, and planned before it runs.
import { ClipboardList, Play } from "lucide-preact";
import type { JSX } from "preact";
import { useLocation } from "preact-iso/router";
import { useEffect, useState } from "preact/hooks";
import { get, messageOf, put, sleep } from "../../api/client";
import { useNamespaces } from "../../api/reads";
import { rights } from "../../api/session";
import type { CheckedFile, Job, Plan, Submission } from "../../api/types";
import { to } from "../../lib/links";
import type { Tone } from "../../lib/state";
import { Button, Field, tell } from "../../parts/action";
import { Badge, Card, Empty, Loaded, Notice, Page, Time, type Crumb } from "../../parts/basics";
import { JobDiff } from "../../parts/diff";
import { Findings } from "../../parts/findings";
import { lazy } from "../../parts/lazy";
import { jobPath, useSource } from "./reads";

export const Editor = lazy(async () => (await import("../../heavy/editor")).Editor);

const example = `job "hello" {
  group "web" {
    count = 2

    network {
      port "http" {
        to = 80
      }
    }

    service {
      name = "hello"
      port = "http"

      check {
        type     = "http"
        path     = "/"
        interval = "5s"
        timeout  = "2s"
      }
    }

    task "server" {
      driver = "docker"

      config {
        image = "nginx:alpine"
        ports = ["http"]
      }
    }
  }
}
`;

interface Draft {
  text: string;
  variables: string;
  /** The namespace of a job that names none. */
  namespace: string;
}

interface Planned {
  draft: Draft;
  job: Job;
  source: Submission | null;
  plan: Plan;
}

/** What was typed outlasts a visit to another page. It may hold secrets, so it is not stored. */
const drafts = new Map<string, Draft>();

const check = (draft: Draft, signal?: AbortSignal): Promise<CheckedFile> =>
  get("jobs/check?namespace=*", { method: "PUT", body: { JobHCL: draft.text, Variables: draft.variables }, signal });

const effects: [key: string, words: string, tone: Tone][] = [
  ["Place", "to create", "good"],
  ["Canary", "to try as a canary", "busy"],
  ["InPlaceUpdate", "to update in place", "busy"],
  ["DestructiveUpdate", "to replace", "warn"],
  ["Migrate", "to move", "warn"],
  ["Stop", "to stop", "bad"],
  ["Preemptions", "of other jobs to evict", "bad"],
  ["Ignore", "unchanged", "quiet"],
];

function PlanView({ plan }: { plan: Plan }): JSX.Element {
  return (
    <>
      <div class="padded stack tight">
        {Object.entries(plan.Annotations?.DesiredTGUpdates ?? {}).map(([group, counts]) => (
          <div key={group} class="row">
            <strong>{group}</strong>
            {effects.map(([key, words, tone]) => !!counts[key] && <Badge key={key} status={`${counts[key]} ${words}`} tone={tone} />)}
          </div>
        ))}
        {plan.NextPeriodicLaunch && (
          <p>
            Its next launch is <Time at={plan.NextPeriodicLaunch} />.
          </p>
        )}
        {plan.Findings?.length ? <Findings findings={plan.Findings} /> : <p class="check good">There is room for it all.</p>}
        {plan.Warnings && <Notice tone="warn">{plan.Warnings}</Notice>}
      </div>
      {plan.Diff?.Type === "Added" ? (
        <details>
          <summary>A new job: show all its settings</summary>
          <JobDiff diff={plan.Diff} />
        </details>
      ) : (
        plan.Diff && <JobDiff diff={plan.Diff} />
      )}
    </>
  );
}

function Problems({ checked }: { checked: CheckedFile }): JSX.Element {
  return (
    <ul class="list">
      {[...checked.Errors, ...checked.Warnings].map(({ Line, Message }, i) => (
        <li key={i} class={`concern ${i < checked.Errors.length ? "bad" : "warn"}`}>
          <p>
            {Line > 0 && <span class="tag">line {Line}</span>} {Message}
          </p>
        </li>
      ))}
    </ul>
  );
}

function Workbench({ name, initial }: { name: string; initial: Draft }): JSX.Element {
  const { route } = useLocation();
  const namespaces = useNamespaces();
  const [draft, setDraft] = useState(drafts.get(name) ?? initial);
  const [checked, setChecked] = useState<CheckedFile>();
  const [lastPlanned, setPlanned] = useState<Planned>();
  const [{ busy, error }, setState] = useState<{ busy?: boolean; error?: string }>({});
  const planned = lastPlanned?.draft === draft ? lastPlanned : undefined;
  const change = (changes: Partial<Draft>): void => setDraft((before) => drafts.set(name, { ...before, ...changes }).get(name) ?? before);

  useEffect(() => {
    const stop = new AbortController();
    void sleep(400, stop.signal)
      .then(() => check(draft, stop.signal))
      .then(setChecked, () => undefined); // planning reports the same failure
    return () => stop.abort();
  }, [draft]);

  function attempt(work: () => Promise<void>): void {
    setState({ busy: true });
    work().then(
      () => setState({}),
      (failure: unknown) => setState({ error: messageOf(failure) }),
    );
  }

  async function plan(): Promise<void> {
    const file = await check(draft);
    setChecked(file);
    if (!file.Job) return;
    const job = { ...file.Job, Namespace: file.Job.Namespace || draft.namespace };
    setPlanned({ draft, job, source: file.Submission, plan: await put<Plan>(jobPath(job, "plan"), { Job: job, Diff: true }) });
  }

  async function run({ job, source, plan }: Planned): Promise<void> {
    // The index refuses the job if someone else has changed it since the plan.
    await put(jobPath(job), { Job: job, Submission: source, EnforceIndex: true, JobModifyIndex: plan.JobModifyIndex });
    drafts.delete(name);
    tell(`Submitted ${job.ID}.`);
    route(to.job(job.Namespace, job.ID));
  }

  const hasProblems = checked && checked.Errors.length + checked.Warnings.length > 0;
  return (
    <div class="columns even">
      <Card title="Job file" aside={<span class="muted">HCL or JSON</span>}>
        <Editor text={draft.text} checked={checked} onChange={(text) => change({ text })} />
        <details open={initial.variables !== ""}>
          <summary>Variables and namespace</summary>
          <div class="padded stack">
            <Field label="Values of variables">
              <textarea
                rows={3}
                placeholder={'name = "value"'}
                value={draft.variables}
                onInput={(e) => change({ variables: e.currentTarget.value })}
              />
            </Field>
            <Field label="Namespace, if the file names none">
              <select value={draft.namespace} onChange={(e) => change({ namespace: e.currentTarget.value })}>
                {[...new Set([draft.namespace, ...namespaces])].map((namespace) => (
                  <option key={namespace}>{namespace}</option>
                ))}
              </select>
            </Field>
          </div>
        </details>
      </Card>
      <Card
        title={planned ? `Plan for ${planned.job.ID} in ${planned.job.Namespace}` : "Plan"}
        aside={
          <>
            <Button
              label="Plan"
              icon={ClipboardList}
              kind={planned ? undefined : "primary"}
              busy={busy}
              denied={rights().lacksIn("*", "submit-job", "plan-job")}
              onClick={() => attempt(plan)}
            />
            <Button
              label="Run"
              icon={Play}
              kind={planned && "primary"}
              busy={busy}
              denied={planned ? rights().lacksIn(planned.job.Namespace, "submit-job", "register-job") : "Plan it first."}
              onClick={() => planned && attempt(() => run(planned))}
            />
          </>
        }
      >
        {error && <Notice>{error}</Notice>}
        {planned ? (
          <PlanView plan={planned.plan} />
        ) : hasProblems ? (
          <Problems checked={checked} />
        ) : (
          <Empty icon={ClipboardList} title="See what it would do">
            Press Plan for the changes, and whether they fit. Nothing runs until you press Run.
          </Empty>
        )}
      </Card>
    </div>
  );
}

export function RunJob(): JSX.Element {
  return (
    <Page title="Run a job" trail={[["Jobs", "/ui/jobs"]]}>
      <Workbench name="" initial={{ text: example, variables: "", namespace: "default" }} />
    </Page>
  );
}

export function EditJob({ job, trail }: { job: Job; trail: Crumb[] }): JSX.Element {
  // A version that arrives meanwhile must not take the editor away. The plan shows what would be undone.
  const [opened] = useState(job);
  return (
    <Page title={`Edit ${job.ID}`} trail={trail}>
      <Loaded query={useSource(opened)}>
        {(source) => <Workbench name={`${job.Namespace} ${job.ID}`} initial={{ ...source, namespace: job.Namespace }} />}
      </Loaded>
    </Page>
  );
}
