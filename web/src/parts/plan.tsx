// What a dry run says: of a job, of a drain, or of a rebalance.
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { get, messageOf, sleep, url } from "../api/client";
import type { Relocation } from "../api/cluster";
import { useFirst, useQuery } from "../api/query";
import { rights } from "../api/session";
import type { Job, Plan } from "../api/types";
import { distinct, plural, sentence } from "../lib/format";
import type { Tone } from "../lib/state";
import type { Fields } from "./action";
import { Badge, Loaded, Notice, Skeleton, Time } from "./basics";
import { JobDiff } from "./diff";
import { Findings } from "./findings";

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

function room({ Annotations, Findings }: Plan): JSX.Element | false {
  const places = Object.values(Annotations?.DesiredTGUpdates ?? {}).some(
    (counts) => counts.Place || counts.Canary || counts.DestructiveUpdate,
  );
  return places && !Findings?.some((finding) => finding.Kind !== "surge") && <p class="check good">There is room for it all.</p>;
}

/** A plan is a rollout's first step, and counts what later steps replace among what it leaves alone. */
function wordsFor(key: string, words: string, counts: Record<string, number>): string {
  const inSteps = !!counts.Ignore && !!(counts.DestructiveUpdate || counts.Canary);
  if (inSteps && key === "Ignore") return "left for later steps";
  return inSteps && key === "DestructiveUpdate" ? `${words} first` : words;
}

interface Props {
  job: Job;
  withDiff?: boolean;
  /** Says that the plan of a periodic or parameterized job is for a run that is about to start. */
  launches?: boolean;
}

export function PlanView({ plan, job, withDiff = true, launches }: Props & { plan: Plan }): JSX.Element {
  const diff = withDiff ? plan.Diff : null;
  return (
    <>
      <div class="padded stack tight">
        {(job.Periodic || job.ParameterizedJob) && !launches && (
          <p class="muted">Nothing starts now. This is what one run would do today:</p>
        )}
        {Object.entries(plan.Annotations?.DesiredTGUpdates ?? {}).map(([group, counts]) => (
          <div key={group} class="row">
            <strong>{group}</strong>
            {effects.map(
              ([key, words, tone]) =>
                !!counts[key] && <Badge key={key} status={`${counts[key]} ${wordsFor(key, words, counts)}`} tone={tone} />,
            )}
            {!effects.some(([key]) => counts[key]) && <span class="muted">nothing starts or stops</span>}
          </div>
        ))}
        {plan.NextPeriodicLaunch && (
          <p>
            Its next launch is <Time at={plan.NextPeriodicLaunch} />.
          </p>
        )}
        {room(plan)}
        {!!plan.Findings?.length && <Findings findings={plan.Findings} />}
        {plan.Warnings && <Notice tone="warn">{plan.Warnings}</Notice>}
      </div>
      {diff?.Type === "Added" ? (
        <details>
          <summary>A new job: show all its settings</summary>
          <JobDiff diff={diff} />
        </details>
      ) : (
        diff && <JobDiff diff={diff} />
      )}
    </>
  );
}

/** Plans a job for a dialog. */
export function DryRun({ job, rerun, withDiff = false, launches }: Props & { rerun?: boolean }): JSX.Element {
  const [path, body] = [url`job/${job.ID}/plan?namespace=${job.Namespace}`, JSON.stringify({ Job: job, Rerun: rerun, Diff: withDiff })];
  const denied = rights().lacksOnJob(job, "plan-job", "submit-job");
  const [answer, setAnswer] = useState<{ body: string; plan?: Plan; error?: string }>();
  useEffect(() => {
    if (denied) return;
    const stop = new AbortController();
    void sleep(150, stop.signal)
      .then(() => get<Plan>(path, { method: "PUT", body, signal: stop.signal }))
      .then(
        (plan) => setAnswer({ body, plan }),
        (error: unknown) => stop.signal.aborted || setAnswer({ body, error: messageOf(error) }),
      );
    return () => stop.abort();
  }, [path, body, denied]);
  const { plan, error = denied } = answer?.body === body ? answer : {};
  if (plan) return <PlanView plan={plan} job={job} withDiff={withDiff} launches={launches} />;
  return error ? <p class="padded muted">What it would do is not known. {sentence(error)}</p> : <Skeleton />;
}

const outcomes: Partial<Record<string, Tone>> = { moves: "good", "cannot move": "bad", "cut short": "bad", stops: "warn" };

const mostRelocations = 100;

/** The list that Relocations shows in a dialog. It is undefined if the dialog says that there is none to be had. */
export function shownRelocations(field: Fields): Relocation[] | undefined {
  if (!field("shown")) throw new Error("What would move is not known yet. Wait for the list.");
  return (JSON.parse(field("shown")) as Relocation[] | null) ?? undefined;
}

/** Lists what would become of each allocation, the worst first. The list stays as it came. */
export function Relocations({ path, none }: { path: string; none: string }): JSX.Element {
  const rank = (r: Relocation): number => Number(outcomes[r.Outcome] !== "bad");
  const query = useFirst(useQuery<Relocation[] | null>(path));
  return (
    <>
      <input type="hidden" name="shown" value={query.data !== undefined ? JSON.stringify(query.data ?? []) : query.error ? "null" : ""} />
      <Loaded query={query}>
        {(all) =>
          all?.length ? (
            <ul class="list">
              <li class="tags">
                {distinct(all.map((r) => r.Outcome)).map((outcome) => (
                  <Badge key={outcome} status={`${outcome}: ${all.filter((r) => r.Outcome === outcome).length}`} tone={outcomes[outcome]} />
                ))}
              </li>
              {all
                .toSorted((a, b) => rank(a) - rank(b))
                .slice(0, mostRelocations)
                .map((r) => (
                  <li key={r.AllocID}>
                    <strong>{r.Name}</strong> {r.Outcome}
                    {r.To && ` from ${r.From} to ${r.To}`}
                    {r.Reason && <small class="block">{sentence(r.Reason)}</small>}
                  </li>
                ))}
              {all.length > mostRelocations && <li class="muted">And {plural(all.length - mostRelocations, "other")}.</li>}
            </ul>
          ) : (
            <p class="padded muted">{none}</p>
          )
        }
      </Loaded>
    </>
  );
}
