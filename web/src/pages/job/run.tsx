// Writing a job: the file is checked as it is typed, and planned before it runs.
import { ClipboardList, Play } from "lucide-preact";
import type { JSX } from "preact";
import { useLocation } from "preact-iso/router";
import { useEffect, useState } from "preact/hooks";
import { ifUnchanged, isConflict, messageOf, put, sleep } from "../../api/client";
import { useFirst, useQuery } from "../../api/query";
import { useNamespaceNames } from "../../api/reads";
import { rights } from "../../api/session";
import type { CheckedFile, Job, Plan, Submission } from "../../api/types";
import { to } from "../../lib/links";
import { useUnsaved } from "../../lib/unsaved";
import { Card, Empty, Loaded, Notice, Page, Skeleton, Time, type Crumb } from "../../parts/basics";
import { Button, tell } from "../../parts/button";
import { Field, Items, TextArea } from "../../parts/form";
import { Editor } from "../../parts/lazy";
import { PlanView } from "../../parts/plan";
import { check, keepCounts, leftDrafts, openDraft, type Draft, type Opened } from "./draft";
import { jobPath, useSource } from "./reads";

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

interface Planned {
  draft: Draft;
  job: Job;
  source: Submission | null;
  plan: Plan;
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

function Settings({ draft, change }: { draft: Draft; change: (changes: Partial<Draft>) => void }): JSX.Element {
  const namespaces = useNamespaceNames();
  const [open] = useState(draft.variables !== "" || draft.flags.length > 0);
  return (
    <details open={open}>
      <summary>Variables and namespace</summary>
      <div class="padded stack">
        <Field label="A file of variables" hint="For a Compose file, this is its .env.">
          <TextArea rows={3} placeholder={'name = "value"'} value={draft.variables} onChange={(variables) => change({ variables })} />
        </Field>
        <fieldset class="field">
          <legend>Single values, as -var gives them</legend>
          <Items items={draft.flags} onChange={(flags) => change({ flags })} />
        </fieldset>
        <Field label="Namespace, if the file names none">
          <select value={draft.namespace} onChange={(e) => change({ namespace: e.currentTarget.value })}>
            {[...new Set([draft.namespace, ...namespaces])].map((namespace) => (
              <option key={namespace}>{namespace}</option>
            ))}
          </select>
        </Field>
      </div>
    </details>
  );
}

function ScaledSince({ opened: { scaled, unwritten } }: { opened: Opened }): JSX.Element {
  const words = scaled.map(({ group, written, now }) => {
    const kept = unwritten.some((each) => each.group === group)
      ? "It keeps that count unless you write another."
      : "The count below is that one.";
    return `${group} was scaled from ${written} to ${now} after this file was run. ${kept}`;
  });
  return <>{words.length > 0 && <Notice tone="busy">{words.join("\n")}</Notice>}</>;
}

/** The draft, which is put aside as it is typed, and the offer to take up one that was left before. */
function useDraft(initial: Draft, base?: Job) {
  const name = base ? `${base.Namespace} ${base.ID}` : "";
  const [draft, setDraft] = useState(initial);
  const [left, setLeft] = useState(leftDrafts.get(name));
  const [restored, setRestored] = useState<typeof left>();
  const changed = JSON.stringify(draft) !== JSON.stringify(initial);
  const version = restored ? restored.version : base?.Version;
  useUnsaved(changed && "Your changes have not been run. This tab keeps them as a draft, until it is reloaded or closed.");
  useEffect(() => {
    if (changed) leftDrafts.set(name, { draft, version, time: Date.now() });
    else if (!left) leftDrafts.delete(name);
  }, [name, draft, version, changed, left]);
  const offer = left && (
    <Notice tone="quiet">
      <div class="row small">
        <span class="grow">
          You left a draft {left.version !== undefined && `of version ${left.version} `}
          <Time at={left.time * 1e6} />.
        </span>
        <Button label="Take it up" onClick={() => (setDraft(left.draft), setRestored(left), setLeft(undefined))} />
        <Button label="Discard it" onClick={() => setLeft(undefined)} />
      </div>
    </Notice>
  );
  const change = (changes: Partial<Draft>): void => setDraft((before) => ({ ...before, ...changes }));
  return { draft, change, changed, version, offer, restored: !!restored, forget: () => leftDrafts.delete(name) };
}

/** For an edit, base is the job as it was when the editor opened, and current as it is. */
function Workbench({ opened, base, current }: { opened: Opened; base?: Job; current?: Job }): JSX.Element {
  const { route } = useLocation();
  const { draft, change, changed, version, offer, restored, forget } = useDraft(opened.draft, base);
  const [checked, setChecked] = useState<CheckedFile>();
  const [lastPlanned, setPlanned] = useState<Planned>();
  const [{ busy, error }, setState] = useState<{ busy?: boolean; error?: string }>({});
  const planned = lastPlanned?.draft === draft ? lastPlanned : undefined;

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
    setPlanned(undefined);
    const file = await check(draft);
    setChecked(file);
    if (!file.Job) return;
    const job = { ...keepCounts(file.Job, opened.unwritten), Namespace: file.Job.Namespace || draft.namespace };
    setPlanned({ draft, job, source: file.Submission, plan: await put<Plan>(jobPath(job, "plan"), { Job: job, Diff: true }) });
  }

  async function run({ job, source, plan }: Planned): Promise<void> {
    await put(ifUnchanged(jobPath(job), plan.JobModifyIndex), { Job: job, Submission: source }).catch((failure: unknown) => {
      if (!isConflict(failure)) throw failure;
      setPlanned(undefined);
      throw new Error(
        `Someone changed ${job.ID} after your plan, so nothing was run. Press Plan to see how your file differs from it now.`,
      );
    });
    forget();
    tell(`Submitted ${job.ID}.`);
    route(to.job(job.Namespace, job.ID));
  }

  const hasProblems = checked && checked.Errors.length + checked.Warnings.length > 0;
  const origin = version === undefined ? "HCL, JSON or Compose" : `${changed ? "Your changes to version" : "Version"} ${version}`;
  return (
    <>
      {offer}
      <ScaledSince opened={opened} />
      {current && current.Version !== version && (
        <Notice tone="warn">{`This text began as version ${version}, and the job is now at version ${current.Version}. Running it undoes what changed in between, as the plan will show.`}</Notice>
      )}
      <div class="columns even">
        <Card title="Job file" aside={<span class="muted">{origin}</span>}>
          <Editor key={restored} text={draft.text} checked={checked} onChange={(text) => change({ text })} />
          <Settings draft={draft} change={change} />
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
                denied={planned ? rights().lacksOnJob(planned.job, "submit-job", "register-job") : "Plan it first."}
                onClick={() => planned && attempt(() => run(planned))}
              />
            </>
          }
        >
          {error && <Notice>{error}</Notice>}
          {hasProblems && <Problems checked={checked} />}
          {planned && <PlanView plan={planned.plan} job={planned.job} />}
          {!planned && !hasProblems && (
            <Empty icon={ClipboardList} title="See what it would do">
              Press Plan for the changes, and whether they fit. Nothing runs until you press Run. In the file, <kbd>Ctrl</kbd>{" "}
              <kbd>Space</kbd> lists the keys, and pointing at one explains it.
            </Empty>
          )}
        </Card>
      </div>
    </>
  );
}

const fresh: Opened = { draft: { text: example, variables: "", flags: [], namespace: "default" }, scaled: [], unwritten: [] };

export function RunJob(): JSX.Element {
  return (
    <Page title="Run a job" trail={[["Jobs", "/ui/jobs"]]}>
      <Workbench opened={fresh} />
    </Page>
  );
}

function Opening({ source, base, current }: { source: Draft; base: Job; current: Job }): JSX.Element {
  const [{ opened, error }, setState] = useState<{ opened?: Opened; error?: string }>({});
  useEffect(() => {
    const stop = new AbortController();
    void (async () => {
      while (!stop.signal.aborted) {
        try {
          return setState({ opened: await openDraft(source, base, stop.signal) });
        } catch (failure) {
          setState({ error: messageOf(failure) });
          await sleep(2000, stop.signal);
        }
      }
    })();
    return () => stop.abort();
  }, [source, base]);
  return opened ? <Workbench opened={opened} base={base} current={current} /> : error ? <Notice>{error}</Notice> : <Skeleton />;
}

function Source({ base, current }: { base: Job; current: Job }): JSX.Element {
  return <Loaded query={useFirst(useSource(base))}>{(source) => <Opening source={source} base={base} current={current} />}</Loaded>;
}

export function EditJob({ job, trail }: { job: Job; trail: Crumb[] }): JSX.Element {
  // What a page remembers may be old, so the job is read anew. A version that arrives later must not take the editor away.
  const first = useFirst(useQuery<Job>(jobPath(job)));
  return (
    <Page title={`Edit ${job.ID}`} trail={trail}>
      <Loaded query={first}>{(base) => <Source base={base} current={base.Version > job.Version ? base : job} />}</Loaded>
    </Page>
  );
}
