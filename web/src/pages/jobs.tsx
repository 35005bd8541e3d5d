import { Briefcase, FilePlus } from "lucide-preact";
import type { ComponentChildren, JSX } from "preact";
import { useDiagnoses, useJobs } from "../api/reads";
import { rights } from "../api/session";
import type { GroupSummary, JobStub } from "../api/types";
import { count, distinct, found, plural, sentence, sum } from "../lib/format";
import { to, useParams } from "../lib/links";
import { jobState } from "../lib/state";
import { Button } from "../parts/action";
import { Badge, Bar, Card, Empty, Loaded, Page, Time } from "../parts/basics";
import { Filter, NoMatch, passes, SearchBox, Table, type Column } from "../parts/table";

export interface JobRow extends JobStub {
  state: string;
  kind: string;
  cause?: string;
}

export const kindOf = (job: JobStub): string => (job.ParameterizedJob ? "parameterized" : job.Periodic ? "periodic" : job.Type);

export const counted = (job: JobStub, status: keyof GroupSummary): number =>
  sum(Object.values(job.JobSummary?.Summary ?? {}), (group) => group[status]);

function Progress({ job }: { job: JobRow }): JSX.Element {
  if (job.Periodic || job.ParameterizedJob) {
    const { Running = 0, Pending = 0, Dead = 0 } = job.JobSummary?.Children ?? {};
    return (
      <span class="muted">{Running + Pending > 0 ? `${count(Running + Pending)} under way` : plural(Dead, "launch", "launches")}</span>
    );
  }
  const [running, starting, unplaced] = [
    counted(job, "Running"),
    counted(job, "Starting"),
    counted(job, "Queued") + counted(job, "Unknown"),
  ];
  const done = job.Type.endsWith("batch") ? counted(job, "Complete") : 0;
  const all = running + starting + unplaced + done;
  return (
    <div class="inline-bar">
      <Bar
        parts={[
          ["good", running],
          ["quiet", done],
          ["busy", starting],
          ["warn", unplaced],
        ]}
        total={all}
        label={`${running} running, ${starting} starting, ${unplaced} not placed or out of reach, ${done} complete`}
      />
      {all > 0 ? `${count(running + done)}/${count(all)}` : "0"}
    </div>
  );
}

export function JobTable({ jobs, empty, main }: { jobs: JobRow[]; empty: ComponentChildren; main?: boolean }): JSX.Element {
  const columns: Column<JobRow>[] = [
    {
      title: "Name",
      sort: (job) => job.ID,
      cell: (job) => (
        <>
          <a class="name" href={to.job(job.Namespace, job.ID)}>
            {job.ID}
          </a>{" "}
          {job.Namespace !== "default" && <span class="tag">{job.Namespace}</span>}
          {job.cause && <small class="clipped">{sentence(job.cause)}</small>}
        </>
      ),
    },
    { title: "Status", sort: (job) => job.state, cell: (job) => <Badge status={job.state} /> },
    { title: "Type", minor: true, sort: (job) => job.kind, cell: (job) => job.kind },
    { title: "Pool", minor: true, sort: (job) => job.NodePool, cell: (job) => job.NodePool },
    { title: "Allocations", minor: true, sort: (job) => counted(job, "Running"), cell: (job) => <Progress job={job} /> },
    { title: "Submitted", minor: true, end: true, sort: (job) => job.SubmitTime, cell: (job) => <Time at={job.SubmitTime} /> },
  ];
  return <Table rows={jobs} columns={columns} id={(job) => `${job.Namespace} ${job.ID}`} empty={empty} main={main} />;
}

/** The worst come first. */
const order = ["failing", "waiting", "pending", "running", "healthy", "complete", "dead", "stopped"];

export function Jobs(): JSX.Element {
  const [params] = useParams();
  const [jobs, diagnoses] = [useJobs(), useDiagnoses()];
  const unwell = new Map(diagnoses.data?.map((d) => [`${d.Namespace} ${d.JobID}`, d]));
  const parents = jobs.data?.filter((job) => !job.ParentID) ?? [];
  const namespaces = distinct(parents.map((job) => job.Namespace));
  const judged = new Set(namespaces.filter((namespace) => diagnoses.data && !rights().lacksIn(namespace, "read-job")));
  const all = parents.map((job): JobRow => {
    const diagnosis = unwell.get(`${job.Namespace} ${job.ID}`);
    const state = jobState(job, diagnosis?.Verdict ?? (judged.has(job.Namespace) ? "healthy" : undefined));
    return { ...job, state, kind: kindOf(job), cause: diagnosis?.Findings?.[0]?.Message };
  });
  const shown = all
    .filter(
      (job) =>
        passes(params.namespace, job.Namespace) &&
        passes(params.status, job.state) &&
        passes(params.type, job.kind) &&
        passes(params.pool, job.NodePool),
    )
    .filter((job) => found(params.search ?? "", job.ID, job.Name, job.Namespace))
    .sort((a, b) => order.indexOf(a.state) - order.indexOf(b.state));
  const none = (
    <Empty icon={Briefcase} title="No jobs yet">
      <a href="/ui/jobs/run">Write one here</a>, or run <code>caravan job init</code> for an example.
    </Empty>
  );
  return (
    <Page
      title="Jobs"
      actions={
        <Button
          label="Run a job"
          icon={FilePlus}
          kind="primary"
          href="/ui/jobs/run"
          denied={rights().lacksIn("*", "submit-job", "plan-job")}
        />
      }
    >
      <Card
        aside={
          <>
            <SearchBox label="Search jobs" />
            <Filter name="namespace" all="All namespaces" options={namespaces} />
            <Filter name="status" all="Any status" options={distinct(all.map((job) => job.state))} />
            <Filter name="type" all="Any type" options={distinct(all.map((job) => job.kind))} />
            <Filter name="pool" all="Any pool" options={distinct(all.map((job) => job.NodePool))} />
          </>
        }
      >
        <Loaded query={jobs}>{() => <JobTable jobs={shown} empty={all.length > 0 ? <NoMatch /> : none} main />}</Loaded>
      </Card>
    </Page>
  );
}
