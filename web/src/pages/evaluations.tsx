import { ListChecks } from "lucide-preact";
import type { JSX } from "preact";
import { url } from "../api/client";
import { useQuery } from "../api/query";
import { rights } from "../api/session";
import type { Evaluation } from "../api/types";
import { distinct, found, qualified, sentence, shortID } from "../lib/format";
import { to, useParams } from "../lib/links";
import { Badge, Card, Empty, Facts, Loaded, Page, Time } from "../parts/basics";
import { Findings } from "../parts/findings";
import { ByID } from "../parts/named";
import { Filter, NoMatch, passes, SearchBox, Table, type Column } from "../parts/table";

const mostRead = 500;

const jobLink = (e: Evaluation): JSX.Element => <a href={to.job(e.Namespace, e.JobID)}>{qualified(e.Namespace, e.JobID)}</a>;

const columns: Column<Evaluation>[] = [
  {
    title: "ID",
    cell: (e) => (
      <a class="mono" href={url`/ui/evaluations?currentEval=${e.ID}`} onClick={() => scrollTo(0, 0)}>
        {shortID(e.ID)}
      </a>
    ),
  },
  { title: "Job", sort: (e) => e.JobID, cell: jobLink },
  { title: "Status", sort: (e) => e.Status, cell: (e) => <Badge status={e.Status} /> },
  { title: "Trigger", minor: true, sort: (e) => e.TriggeredBy, cell: (e) => <span class="nowrap">{e.TriggeredBy}</span> },
  { title: "Not placed", minor: true, cell: (e) => <small class="clipped">{sentence(e.Findings?.[0]?.Message ?? "")}</small> },
  { title: "Created", minor: true, end: true, sort: (e) => e.CreateTime, cell: (e) => <Time at={e.CreateTime} /> },
];

function Chosen({ id }: { id: string }): JSX.Element {
  return (
    <Card title={`Evaluation ${shortID(id)}`} padded>
      <Loaded query={useQuery<Evaluation>(url`evaluation/${id}?stale`, { topics: ["Evaluation"], key: id })}>
        {(e) => (
          <div class="stack">
            <Facts
              facts={[
                ["Job", jobLink(e)],
                ["Status", <Badge status={e.Status} />],
                ["Description", e.StatusDescription],
                ["Trigger", e.TriggeredBy],
                ["Created", <Time at={e.CreateTime} />],
              ]}
            />
            {e.Findings && <Findings findings={e.Findings} />}
          </div>
        )}
      </Loaded>
    </Card>
  );
}

export function Evaluations(): JSX.Element {
  const [params] = useParams();
  const evaluations = useQuery<Evaluation[]>(`evaluations?namespace=*&reverse=true&per_page=${mostRead}&stale`, {
    topics: ["Evaluation"],
    denied: rights().lacksIn("*", "read-job"),
  });
  const all = evaluations.data ?? [];
  const shown = all.filter(
    (e) => passes(params.status, e.Status) && found(params.search ?? "", e.ID, `${e.Namespace}/${e.JobID}`, e.TriggeredBy),
  );
  const none = (
    <Empty icon={ListChecks} title="No evaluations">
      <a href="/ui/jobs/run">Run a job</a>, and the scheduler’s decision appears here.
    </Empty>
  );
  return (
    <Page
      title="Evaluations"
      summary={`Each is one look that the scheduler took at a job.${all.length === mostRead ? ` These are the latest ${mostRead}.` : ""}`}
    >
      {params.currentEval && (
        <ByID kind="evaluation" id={params.currentEval} inline>
          {(id) => <Chosen id={id} />}
        </ByID>
      )}
      <Card
        aside={
          <>
            <SearchBox label="Search by job or trigger" />
            <Filter name="status" all="Any status" options={distinct(all.map((e) => e.Status))} />
          </>
        }
      >
        <Loaded query={evaluations}>
          {() => <Table rows={shown} columns={columns} id={(e) => e.ID} empty={all.length > 0 ? <NoMatch /> : none} main />}
        </Loaded>
      </Card>
    </Page>
  );
}
