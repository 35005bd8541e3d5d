import { BadgeCheck, Route as RouteIcon } from "lucide-preact";
import type { JSX } from "preact";
import { url } from "../api/client";
import type { Ingress, Route } from "../api/cluster";
import type { Measurements } from "../api/history";
import { useQuery } from "../api/query";
import { rights } from "../api/session";
import { qualified, rate } from "../lib/format";
import { isWebAddress, to } from "../lib/links";
import { Action } from "../parts/action";
import { Badge, Card, Empty, Page, Time } from "../parts/basics";
import { Findings } from "../parts/findings";
import { Listing, type Column } from "../parts/table";
import { Gaps, rateOf, Usage, useTraffic } from "../parts/usage";

/** The name by which the ingress counts a route. */
const nameOf = (r: Route): string => (!r.Host && !r.Path && r.Router ? r.Rule || r.Router : (r.Host || "*") + (r.Path || "/"));

function Certificate({ route: { TLS } }: { route: Route }): JSX.Element {
  if (!TLS) return <span class="muted">none</span>;
  const expires = Date.parse(TLS.Expires ?? "") > 0 ? TLS.Expires : undefined;
  return (
    <span class={`check ${TLS.Failure ? "bad" : expires ? "good" : "busy"}`}>
      {TLS.Source}, {expires ? ["ends ", <Time at={expires} />] : TLS.Failure ? "failed" : "on its way"}
    </span>
  );
}

function routeColumns(traffic?: Measurements): Column<Route>[] {
  const measure = (r: Route, metric: string): number =>
    rateOf(traffic?.Series?.filter((s) => s.Namespace === r.Namespace && s.Service === r.Service && s.Route === nameOf(r)) ?? [], metric);
  const figure = (title: string, metric: string, unit = rate): Column<Route> => ({
    title,
    minor: true,
    end: true,
    sort: (r) => measure(r, metric),
    cell: (r) => (traffic && (metric !== "Latency" || measure(r, metric)) ? unit(measure(r, metric)) : "–"),
  });
  const link = (r: Route): JSX.Element =>
    isWebAddress(r.URL) ? (
      <a class="name" href={r.URL} target="_blank" rel="noreferrer">
        {nameOf(r)}
      </a>
    ) : (
      <span class="name">{nameOf(r)}</span>
    );
  return [
    {
      title: "Route",
      sort: nameOf,
      cell: (r) => [
        link(r),
        traffic && <small class="instead">{`${rate(measure(r, "Requests"))}, 5xx ${rate(measure(r, "Errors"))}`}</small>,
      ],
    },
    { title: "Status", sort: (r) => r.State, cell: (r) => <Badge status={r.State} /> },
    {
      title: "Service",
      minor: true,
      sort: (r) => r.Service,
      cell: (r) => <a href={to.service(r.Namespace, r.Service)}>{qualified(r.Namespace, r.Service)}</a>,
    },
    { title: "Ready", minor: true, end: true, cell: (r) => `${r.Ready}/${r.Instances}` },
    { title: "Certificate", cell: (r) => <Certificate route={r} /> },
    figure("Requests", "Requests"),
    figure("4xx", "Refusals"),
    figure("5xx", "Errors"),
    figure("Latency", "Latency", (seconds) => `${Number((seconds * 1000).toPrecision(2))} ms`),
  ];
}

function Admit({ ingress }: { ingress: Ingress }): JSX.Element {
  return (
    <Action
      label="Admit"
      icon={BadgeCheck}
      denied={rights().lacksManagement()}
      question={`Admit the ingress of ${ingress.NodeName}?`}
      run={({ put }) => put(url`ingress/${ingress.NodeID}/admit`).then(() => `Admitted ${ingress.NodeName}.`)}
    >
      <p>That node is given every route, and the private keys of all their certificates.</p>
    </Action>
  );
}

const ingressColumns: Column<Ingress>[] = [
  { title: "Node", cell: (i) => <a href={to.node(i.NodeID)}>{i.NodeName}</a> },
  { title: "Listens on", cell: (i) => <span class="mono">{[i.HTTP, i.HTTPS].filter(Boolean).join(", ")}</span> },
  {
    title: "Status",
    cell: (i) => (i.Failure ? <span class="check bad">{i.Failure}</span> : i.Admitted ? "admitted" : "waits to be admitted"),
  },
  { title: "", end: true, cell: (i) => !i.Admitted && <Admit ingress={i} /> },
];

export function Routes(): JSX.Element {
  const routes = useQuery<Route[]>("routes?namespace=*&stale", {
    topics: ["Service", "Job"],
    every: 5000,
    denied: rights().lacksIn("*", "read-job"),
  });
  const ingresses = useQuery<Ingress[]>("ingresses?stale", { every: 5000, denied: rights().lacksOn("Node", "read") });
  const traffic = useTraffic("ingress");
  const problems = [...new Map(routes.data?.flatMap((r) => r.Problems ?? []).map((problem) => [problem.Message, problem])).values()];
  const none = (
    <Empty icon={RouteIcon} title="No routes yet">
      Give a service a <code>route</code> block, and a node <code>{"ingress { enabled = true }"}</code>.
    </Empty>
  );
  return (
    <Page title="Routes" summary="Rates are those of the last minute.">
      <Gaps measured={traffic.data} />
      {problems.length > 0 && (
        <Card title="What is wrong" tone="bad" padded>
          <Findings findings={problems.slice(0, 20)} />
        </Card>
      )}
      <Listing
        query={routes}
        columns={routeColumns(traffic.error ? undefined : traffic.data)}
        id={(r) => `${r.Namespace} ${r.Service} ${r.ID}`}
        text={(r) => `${nameOf(r)} ${r.Namespace}/${r.Service} ${r.JobID}`}
        empty={none}
        main
      />
      {!!routes.data?.length && <Usage of="namespace=*&kind=ingress" />}
      {!!ingresses.data?.length && (
        <Listing title="Ingresses" query={ingresses} columns={ingressColumns} id={(i) => i.NodeID} empty={null} />
      )}
    </Page>
  );
}
