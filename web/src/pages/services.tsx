import { Waypoints } from "lucide-preact";
import type { JSX } from "preact";
import { url } from "../api/client";
import { useQuery } from "../api/query";
import { useServices } from "../api/reads";
import type { ServiceInstance, ServiceStub } from "../api/types";
import { distinct, found, plural } from "../lib/format";
import { parseName, to, useParams } from "../lib/links";
import { Badge, Bar, Card, Empty, Loaded, Page, Tags } from "../parts/basics";
import { InstanceTable } from "../parts/instances";
import { Filter, NoMatch, passes, SearchBox, Table, type Column } from "../parts/table";

type Row = ServiceStub & { Namespace: string };

const columns: Column<Row>[] = [
  {
    title: "Name",
    sort: (s) => s.ServiceName,
    cell: (s) => (
      <>
        <a class="name" href={to.service(s.Namespace, s.ServiceName)}>
          {s.ServiceName}
        </a>{" "}
        {s.Namespace !== "default" && <span class="tag">{s.Namespace}</span>}
      </>
    ),
  },
  { title: "Health", sort: (s) => s.State, cell: (s) => <Badge status={s.State} /> },
  {
    title: "Instances",
    sort: (s) => s.Instances,
    cell: ({ Healthy, Instances }) => (
      <div class="inline-bar">
        <Bar
          parts={[
            ["good", Healthy],
            ["bad", Instances - Healthy],
          ]}
          total={Instances}
          label={`${Healthy} of ${Instances} may be sent traffic`}
        />
        {Healthy}/{Instances}
      </div>
    ),
  },
  { title: "Tags", minor: true, cell: (s) => <Tags tags={s.Tags} /> },
];

export function Services(): JSX.Element {
  const [params] = useParams();
  const services = useServices();
  const all = services.data?.flatMap(({ Namespace, Services }) => Services.map((s) => ({ ...s, Namespace }))) ?? [];
  const shown = all
    .filter(
      (s) =>
        passes(params.namespace, s.Namespace) &&
        passes(params.health, s.State) &&
        found(params.search ?? "", `${s.Namespace}/${s.ServiceName}`, ...s.Tags),
    )
    .sort((a, b) => a.Healthy / a.Instances - b.Healthy / b.Instances);
  const none = (
    <Empty icon={Waypoints} title="No services yet">
      Add a <code>service</code> block to a job’s group, and its instances and checks appear here.
    </Empty>
  );
  return (
    <Page title="Services">
      <Card
        aside={
          <>
            <SearchBox label="Search by name or tag" />
            <Filter name="namespace" all="All namespaces" options={distinct(all.map((s) => s.Namespace))} />
            <Filter name="health" all="Any health" options={distinct(all.map((s) => s.State))} />
          </>
        }
      >
        <Loaded query={services}>
          {() => (
            <Table
              rows={shown}
              columns={columns}
              id={(s) => `${s.Namespace} ${s.ServiceName}`}
              empty={all.length > 0 ? <NoMatch /> : none}
              main
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

export function ServicePage({ rest }: { rest: string }): JSX.Element {
  const { name, namespace } = parseName(rest);
  const instances = useQuery<ServiceInstance[]>(url`service/${name}?namespace=${namespace}&passing=false&stale`, {
    topics: ["Service"],
    key: name,
  });
  const all = instances.data ?? [];
  const listed = useServices()
    .data?.find((each) => each.Namespace === namespace)
    ?.Services.find((s) => s.ServiceName === name);
  const tags = distinct(all.flatMap((s) => s.Tags ?? []));
  return (
    <Page
      title={name}
      trail={[["Services", "/ui/services"]]}
      status={listed && <Badge status={listed.State} />}
      summary={listed && `${listed.Healthy} of ${plural(listed.Instances, "instance")} may be sent traffic`}
    >
      <Card aside={tags.length > 0 ? <Tags tags={tags} /> : undefined}>
        <Loaded query={instances}>{() => <InstanceTable instances={all} of="service" />}</Loaded>
      </Card>
    </Page>
  );
}
