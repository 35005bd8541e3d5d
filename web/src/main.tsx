import { Compass } from "lucide-preact";
import { render, type JSX } from "preact";
import { LocationProvider, useLocation } from "preact-iso/router";
import { useErrorBoundary, useLayoutEffect } from "preact/hooks";
import { messageOf } from "./api/client";
import { startFollowing } from "./api/live";
import { session, sessionTrouble, startSession } from "./api/session";
import { to } from "./lib/links";
import { AllocationPage } from "./pages/allocation/page";
import { Evaluations } from "./pages/evaluations";
import { JobPage } from "./pages/job/page";
import { RunJob } from "./pages/job/run";
import { Jobs } from "./pages/jobs";
import { KeyPage, Keys } from "./pages/kv";
import { Mesh } from "./pages/mesh";
import { NodePage } from "./pages/node";
import { Nodes } from "./pages/nodes";
import { Overview } from "./pages/overview";
import { Servers } from "./pages/servers";
import { ServicePage, Services } from "./pages/services";
import { SignIn } from "./pages/signin";
import { NewVariable, VariablePage, Variables } from "./pages/variables";
import { Empty, Notice, Page, Skeleton } from "./parts/basics";
import { Shell } from "./parts/shell";

/** Paths under /ui/. One that ends in a slash takes the rest of the address. The first that fits wins. */
const routes: [string, (props: { rest: string }) => JSX.Element][] = [
  ["", Overview],
  ["topology", Overview],
  ["jobs", Jobs],
  ["jobs/run", RunJob],
  ["jobs/", JobPage],
  ["allocations/", AllocationPage],
  ["clients", Nodes],
  ["clients/", NodePage],
  ["servers", Servers],
  ["servers/", Servers],
  ["services", Services],
  ["services/", ServicePage],
  ["mesh", Mesh],
  ["variables", Variables],
  ["variables/path/", Variables],
  ["variables/new", NewVariable],
  ["variables/var/", VariablePage],
  ["kv", Keys],
  ["kv/entry", KeyPage],
  ["evaluations", Evaluations],
  ["settings/tokens", SignIn],
];

function Content({ path }: { path: string }): JSX.Element {
  const who = session.value;
  if (!who) return sessionTrouble.value ? <Notice>{sessionTrouble.value} Trying again…</Notice> : <Skeleton />;
  if (who.kind === "anonymous" && who.policies.length === 0) return <SignIn />;
  const below = path.slice("/ui/".length);
  const [prefix = "", View] = routes.find(([route]) => (route.endsWith("/") ? below.startsWith(route) : below === route)) ?? [];
  if (View) return <View rest={decodeURIComponent(below.slice(prefix.length))} />;
  return (
    <Page title="Not found">
      <Empty icon={Compass} title="The console has no such page">
        Go to <a href="/ui/">the overview</a>, or press <kbd>/</kbd> to search.
      </Empty>
    </Page>
  );
}

function Guarded({ path }: { path: string }): JSX.Element {
  const error: unknown = useErrorBoundary((caught) => console.error(caught))[0];
  return error ? <Notice>This page could not be drawn: {messageOf(error)}</Notice> : <Content path={path} />;
}

function Console(): JSX.Element {
  const { path } = useLocation();
  useLayoutEffect(() => scrollTo(0, 0), [path]);
  return (
    <Shell>
      {sessionTrouble.value && session.value?.policies.length !== 0 && session.value?.kind === "anonymous" && path !== to.signIn && (
        <Notice tone="warn">{sessionTrouble.value}</Notice>
      )}
      <Guarded key={path} path={path} />
    </Shell>
  );
}

await startSession();
startFollowing();
render(
  <LocationProvider scope="/ui/">
    <Console />
  </LocationProvider>,
  document.body,
);
