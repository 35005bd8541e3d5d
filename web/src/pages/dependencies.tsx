// What waits for what: the stages of a pipeline, and the jobs that depend on each other.
import { Workflow } from "lucide-preact";
import type { JSX } from "preact";
import { jobTopics, useQuery, type Query } from "../api/query";
import { rights } from "../api/session";
import type { Dependencies } from "../api/types";
import { foundIn, qualified } from "../lib/format";
import { to, useParams } from "../lib/links";
import { toneOf } from "../lib/state";
import { Card, Empty, Loaded, Page } from "../parts/basics";
import { Graph } from "../parts/lazy";
import { NoMatch, SearchBox } from "../parts/table";

export const useDependencies = (query: string): Query<Dependencies> =>
  useQuery(`dependencies?${query}&stale`, { topics: jobTopics, denied: rights().lacksIn("*", "read-job") });

/** The groups of the job "own" go by their own names alone. */
export function DependencyGraph({ graph, own, search = "" }: { graph: Dependencies; own?: string; search?: string }): JSX.Element {
  const groups = graph.Groups ?? [];
  const sought = groups.map((g) => foundIn(search, g.Namespace, g.JobID, g.Group));
  const waits = graph.Waits?.filter(({ From, To }) => sought[From] || sought[To]) ?? [];
  const linked = new Set(waits.flatMap(({ From, To }) => [From, To]));
  const boxes = groups.map(({ Namespace, JobID, Group, State, Tally }, i) => ({
    id: String(i),
    name: JobID === own ? Group : qualified(Namespace, JobID) + (Group && ` · ${Group}`),
    note: Tally.Wanted > 0 ? `${State}, ${Tally.Running + Tally.Complete} of ${Tally.Wanted}` : State,
    tone: State === "complete" ? "good" : toneOf(State),
    href: to.job(Namespace, JobID),
  }));
  const arrows = waits.map(({ From, To }) => ({
    from: String(From),
    to: String(To),
    tone: boxes[From]?.tone === "bad" ? ("bad" as const) : ("quiet" as const),
    title: `${boxes[To]?.name} waits for ${boxes[From]?.name}`,
  }));
  return arrows.length > 0 ? (
    <Graph label="What waits for what" boxes={boxes.filter((_, i) => linked.has(i))} arrows={arrows} />
  ) : (
    <NoMatch />
  );
}

export function AllDependencies(): JSX.Element {
  const [{ search }] = useParams();
  const none = (
    <Empty icon={Workflow} title="Nothing waits for anything">
      Give a group a <code>depends_on</code> block, and it starts once another group, job or service is ready.
    </Empty>
  );
  return (
    <Page title="Dependencies" summary="An arrow leads from what comes first to what waits for it.">
      <Card aside={<SearchBox label="Search by job or group" />}>
        <Loaded query={useDependencies("namespace=*")}>
          {(graph) => (graph.Waits?.length ? <DependencyGraph graph={graph} search={search} /> : none)}
        </Loaded>
      </Card>
    </Page>
  );
}
