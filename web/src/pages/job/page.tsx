import type { JSX } from "preact";
import { jobTopics, useFirst, useQuery } from "../../api/query";
import type { Diagnosis, Job } from "../../api/types";
import { inLocalTime, sentence } from "../../lib/format";
import { parseName, to, useParams } from "../../lib/links";
import { Badge, Card, Loaded, Page, Tabs, type Crumb } from "../../parts/basics";
import { JobActions } from "./actions";
import { History, JobLogs, Rollouts, Versions } from "./history";
import { isParent, jobPath, useOfJob } from "./reads";
import { EditJob } from "./run";
import { Allocations, Definition, JobServices, Summary } from "./summary";

type View = (props: { job: Job; diagnosis?: Diagnosis }) => JSX.Element;

/** A periodic or parameterized job runs nothing itself, and has only the views that are not marked. */
const views: [id: string, label: string, view: View, needsAllocations?: true][] = [
  ["", "Overview", Summary],
  ["events", "History", History],
  ["logs", "Logs", JobLogs],
  ["allocations", "Allocations", Allocations, true],
  ["services", "Services", JobServices, true],
  ["deployments", "Rollouts", Rollouts, true],
  ["versions", "Versions", Versions],
  ["definition", "Definition", Definition],
];

export function JobPage({ rest }: { rest: string }): JSX.Element {
  const [params] = useParams();
  const { name, namespace, tab } = parseName(rest, params.namespace, ["edit", "evaluations", ...views.map(([id]) => id)]);
  const named = { ID: name, Namespace: namespace };
  const query = useOfJob<Job>(named, "", ["Job"]);
  const job = query.data;
  const first = useFirst(query).data;
  const diagnosis = useQuery<Diagnosis>(job && jobPath(named, "why", "stale"), {
    topics: jobTopics,
    key: job && isParent(job) ? undefined : name,
    every: 5000,
  }).data;
  const trail: Crumb[] = [["Jobs", "/ui/jobs"]];
  if (namespace !== "default") trail.push([namespace, `/ui/jobs?namespace=${encodeURIComponent(namespace)}`]);
  if (job?.ParentID) trail.push([job.ParentID, to.job(namespace, job.ParentID)]);
  // A purge must not take the editor away.
  const edited = tab === "edit" && (job ?? first);
  if (edited && !edited.ParentID) return <EditJob job={edited} trail={[...trail, [name, to.job(namespace, name)]]} />;
  if (query.error?.status === 404 && (tab === "events" || tab === "logs")) {
    const tabs = views.filter(([id]) => id === "events" || id === "logs");
    return (
      <Page title={name} trail={trail} summary="There is no such job now. If there was one, this is what is kept of it.">
        <Tabs tabs={tabs.map(([id, label]) => [id, label])} current={tab} href={(id) => to.job(namespace, name, id)} />
        {tab === "logs" ? <JobLogs job={named} /> : <History job={named} />}
      </Page>
    );
  }
  if (!job) {
    return (
      <Page title={name} trail={trail}>
        <Card>
          <Loaded query={query}>{() => null}</Loaded>
        </Card>
      </Page>
    );
  }
  const offered = views.filter(([, , , needsAllocations]) => !needsAllocations || !isParent(job));
  const [current = "", , Shown = Summary] = offered.find(([id]) => id === (tab === "evaluations" ? "events" : tab)) ?? [];
  return (
    <Page
      title={name}
      trail={trail}
      status={diagnosis?.State && <Badge status={diagnosis.State} />}
      summary={job.Stop ? "Stopped. Its definition and history are kept." : sentence(inLocalTime(diagnosis?.Summary ?? "…"))}
      actions={<JobActions job={job} state={diagnosis?.State} />}
    >
      <Tabs tabs={offered.map(([id, label]) => [id, label])} current={current} href={(id) => to.job(namespace, name, id)} />
      <Shown job={job} diagnosis={diagnosis} />
    </Page>
  );
}
