// Policies, roles and tokens. The addresses are those of Nomad's web interface.
import type { JSX } from "preact";
import { rights, session } from "../../api/session";
import { Card, Denied, Page, Tabs } from "../../parts/basics";
import { EditPolicy, Policies, PolicyPage } from "./policies";
import { NewRole, Roles } from "./roles";
import { OpenAccess } from "./signin";
import { NewToken, TokenPage, Tokens } from "./tokens";

const views: [id: string, label: string, list: () => JSX.Element, make: () => JSX.Element][] = [
  ["tokens", "Tokens", Tokens, NewToken],
  ["roles", "Roles", Roles, NewRole],
  ["policies", "Policies", Policies, () => <EditPolicy />],
];

export function Administration({ rest }: { rest: string }): JSX.Element {
  if (session.value?.kind === "open") return <OpenAccess />;
  const denied = rights().lacksManagement();
  if (denied) {
    return (
      <Page title="Access">
        <Card>
          <Denied reason={denied} />
        </Card>
      </Page>
    );
  }
  const [tab, name] = rest.split("/");
  if (name && tab === "tokens") return <TokenPage id={name} />;
  if (name && tab === "policies") return <PolicyPage name={name} />;
  const [current = "tokens", , List = Tokens, Make = NewToken] = views.find(([id]) => id === tab) ?? [];
  return (
    <Page title="Access" summary="A policy holds rules, a role holds policies, and a token holds either." actions={<Make />}>
      <Tabs tabs={views.map(([id, label]) => [id, label])} current={current} href={(id) => `/ui/administration/${id}`} />
      <List />
    </Page>
  );
}
