import { Compass } from "lucide-preact";
import { render, type JSX } from "preact";
import { LocationProvider, useLocation } from "preact-iso/router";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { messageOf } from "./api/client";
import { startFollowing } from "./api/live";
import { inRegion } from "./api/region";
import { identity, session, sessionTrouble, startSession, whenSessionEnds } from "./api/session";
import { finishSignOn } from "./api/signon";
import { to } from "./lib/links";
import { arrive, guardUnsavedWork } from "./lib/unsaved";
import { SignIn } from "./pages/access/signin";
import { AllocationPage } from "./pages/allocation/page";
import { JobPage } from "./pages/job/page";
import { RunJob } from "./pages/job/run";
import { Jobs } from "./pages/jobs";
import { NodePage } from "./pages/node";
import { Nodes } from "./pages/nodes";
import { Overview } from "./pages/overview";
import type * as rare from "./pages/rare";
import { ServicePage, Services } from "./pages/services";
import { NewVariable, VariablePage, Variables } from "./pages/variables";
import { closeDialogs } from "./parts/action";
import { Empty, Notice, Page, Skeleton } from "./parts/basics";
import { dropBadNews } from "./parts/button";
import { focusPage } from "./parts/form";
import { lazy } from "./parts/lazy";
import { Shell } from "./parts/shell";

type View = (props: { rest: string }) => JSX.Element;

const later = (name: keyof typeof rare): View => lazy<{ rest: string }>(async () => (await import("./pages/rare"))[name]);

const [Servers, Storage, Administration] = [later("Servers"), later("Storage"), later("Administration")];

/** Paths under /ui/. One that ends in a slash takes the rest of the address. The first that fits wins. */
const routes: [string, View][] = [
  ["", Overview],
  ["topology", Overview],
  ["jobs", Jobs],
  ["jobs/run", RunJob],
  ["jobs/", JobPage],
  ["allocations/", AllocationPage],
  ["clients", Nodes],
  ["clients/", NodePage],
  ["events", later("Events")],
  ["servers", Servers],
  ["servers/", Servers],
  ["services", Services],
  ["services/", ServicePage],
  ["routes", later("Routes")],
  ["mesh", later("Mesh")],
  ["dependencies", later("AllDependencies")],
  ["storage", Storage],
  ["storage/", Storage],
  ["images", later("Images")],
  ["devices", later("Devices")],
  ["variables", Variables],
  ["variables/path/", Variables],
  ["variables/new", NewVariable],
  ["variables/var/", VariablePage],
  ["kv", later("Keys")],
  ["kv/entry", later("KeyPage")],
  ["namespaces", later("Namespaces")],
  ["pools", later("Pools")],
  ["quotas", later("Quotas")],
  ["evaluations", later("Evaluations")],
  ["administration", Administration],
  ["administration/", Administration],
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

function useArrival(path: string, address: string): void {
  const first = useRef(true);
  useLayoutEffect(() => {
    history.replaceState(null, "", inRegion(location.pathname + location.search) + location.hash);
    arrive();
  }, [address]);
  useLayoutEffect(() => {
    scrollTo(0, 0);
    closeDialogs();
    if (!first.current) dropBadNews();
    if (!first.current && !document.activeElement?.closest("main")) focusPage();
    first.current = false;
  }, [path]);
}

function Console(): JSX.Element {
  const { path, url } = useLocation();
  useArrival(path, url);
  return (
    <Shell>
      {sessionTrouble.value && session.value?.policies.length !== 0 && session.value?.kind === "anonymous" && path !== to.signIn && (
        <Notice tone="warn">{sessionTrouble.value}</Notice>
      )}
      <Guarded key={`${identity.value} ${path}`} path={path} />
    </Shell>
  );
}

guardUnsavedWork();
whenSessionEnds(closeDialogs);
await finishSignOn();
await startSession();
startFollowing();
render(
  <LocationProvider scope="/ui/">
    <Console />
  </LocationProvider>,
  document.body,
);
