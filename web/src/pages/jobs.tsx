import { Briefcase, FilePlus } from "lucide-preact";
import type { ComponentChildren, JSX } from "preact";
import { useJobs } from "../api/reads";
import { rights } from "../api/session";
import type { JobState } from "../api/types";
import { count, distinct, foundIn, plural, sentence } from "../lib/format";
import { to, useParams } from "../lib/links";
import { Badge, Bar, Card, Empty, Loaded, Page, Time } from "../parts/basics";
import { Button } from "../parts/button";
import { Filter, NoMatch, passes, SearchBox, Table, type Column } from "../parts/table";

function Progress({ job: { Children, Tally } }: { job: JobState }): JSX.Element {
  if (Children) {
    const underWay = Children.Running + Children.Pending;
    return <span class="muted">{underWay > 0 ? `${count(underWay)} under way` : plural(Children.Dead, "launch", "launches")}</span>;
  }
  if (!Tally) return <span class="muted">–</span>;
  const { Wanted, Running, Complete, Failed } = Tally;
  return (
    <div class="inline-bar">
      <Bar
        parts={[
          ["good", Running],
          ["quiet", Complete],
          ["bad", Failed],
        ]}
        total={Math.max(Wanted, Running + Complete + Failed)}
        label={`Of ${Wanted} wanted, ${Running} running, ${Complete} complete and ${Failed} failed`}
      />
      {count(Running + Complete)}/{count(Wanted)}
    </div>
  );
}

export function JobTable({ jobs, empty, main }: { jobs: JobState[]; empty: ComponentChildren; main?: boolean }): JSX.Element {
  const columns: Column<JobState>[] = [
    {
      title: "Name",
      sort: (job) => job.ID,
      cell: (job) => (
        <>
          <a class="name" href={to.job(job.Namespace, job.ID)}>
            {job.ID}
          </a>{" "}
          {job.Namespace !== "default" && <span class="tag">{job.Namespace}</span>}
          {job.Findings?.[0] && <small class="clipped">{sentence(job.Findings[0].Message)}</small>}
        </>
      ),
    },
    { title: "Status", sort: (job) => job.State, cell: (job) => <Badge status={job.State} /> },
    { title: "Type", minor: true, sort: (job) => job.Kind, cell: (job) => job.Kind },
    { title: "Pool", minor: true, sort: (job) => job.NodePool, cell: (job) => job.NodePool },
    { title: "Allocations", minor: true, sort: (job) => job.Tally?.Running ?? 0, cell: (job) => <Progress job={job} /> },
    { title: "Submitted", minor: true, end: true, sort: (job) => job.SubmitTime, cell: (job) => <Time at={job.SubmitTime} /> },
  ];
  return <Table rows={jobs} columns={columns} id={(job) => `${job.Namespace} ${job.ID}`} empty={empty} main={main} />;
}

/** The worst come first. */
const order = ["failing", "degraded", "waiting", "queued", "unknown", "healthy", "asleep", "idle", "complete", "stopped"];

export function Jobs(): JSX.Element {
  const [params] = useParams();
  const jobs = useJobs();
  const all = jobs.data ?? [];
  const namespaces = distinct(all.map((job) => job.Namespace));
  const shown = all
    .filter(
      (job) =>
        passes(params.namespace, job.Namespace) &&
        passes(params.status, job.State) &&
        passes(params.type, job.Kind) &&
        passes(params.pool, job.NodePool),
    )
    .filter((job) => foundIn(params.search ?? "", job.Namespace, job.ID, job.Name))
    .sort((a, b) => order.indexOf(a.State) - order.indexOf(b.State));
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
            <Filter name="status" all="Any status" options={distinct(all.map((job) => job.State))} />
            <Filter name="type" all="Any type" options={distinct(all.map((job) => job.Kind))} />
            <Filter name="pool" all="Any pool" options={distinct(all.map((job) => job.NodePool))} />
          </>
        }
      >
        <Loaded query={jobs}>{() => <JobTable jobs={shown} empty={all.length > 0 ? <NoMatch /> : none} main />}</Loaded>
      </Card>
    </Page>
  );
}
