import { signal } from "@preact/signals";
import { Pencil, Plus } from "lucide-preact";
import type { JSX } from "preact";
import { useLocation } from "preact-iso/router";
import { useEffect, useState } from "preact/hooks";
import { get, url } from "../../api/client";
import { useQuery, type Query } from "../../api/query";
import { session, whenSessionEnds } from "../../api/session";
import type { Policy, Token } from "../../api/types";
import { distinct } from "../../lib/format";
import { Action, type Attempt } from "../../parts/action";
import { Badge, Card, Facts, Loaded, Page, Tags, Time } from "../../parts/basics";
import { Field, Tick, Ticks } from "../../parts/form";
import { Delete, Named, putEdit } from "../../parts/manage";
import { Secret } from "../../parts/secret";
import { Listing, type Column } from "../../parts/table";
import { Grants } from "./grants";
import { nameOf, policiesOf, useRoles, useTokens } from "./holders";
import { policyPath, usePolicies } from "./policies";
import { PolicyTicks } from "./roles";

const list = "/ui/administration/tokens";

const linkTo = (token: Token): string => `${list}/${token.AccessorID}`;
const rolesOf = (token?: Token): string[] => token?.Roles?.map(({ Name }) => Name) ?? [];

/** The token that was just made. Its page shows its secret, until the user leaves. */
const made = signal<Token | undefined>(undefined);
whenSessionEnds(() => (made.value = undefined));

function RoleTicks({ of }: { of?: Token }): JSX.Element {
  return <Ticks label="Roles" name="roles" options={useRoles().data?.map(({ Name }) => Name) ?? []} ticked={rolesOf(of)} />;
}

const linksOf = ({ ticked }: Attempt): object => ({ Policies: ticked("policies"), Roles: ticked("roles").map((Name) => ({ Name })) });

const lifetimes = { "In a day": "24h", "In an hour": "1h", Never: "" };

export function NewToken(): JSX.Element {
  const { route } = useLocation();
  async function run(attempt: Attempt): Promise<string> {
    const { field, put, ticked } = attempt;
    if (!field("management") && ticked("policies").length + ticked("roles").length === 0)
      throw new Error("It could do nothing: tick a policy or a role.");
    const kind = field("management") ? { Type: "management" } : { Type: "client", ...linksOf(attempt) };
    const token = await put<Token>("acl/token", {
      Name: field("name"),
      Global: field("global") === "on",
      ExpirationTTL: field("lifetime") || undefined,
      ...kind,
    });
    made.value = token;
    route(linkTo(token));
    return `Made ${nameOf(token)}.`;
  }
  return (
    <Action label="New token" answer="Save" icon={Plus} kind="primary" question="New token" run={run}>
      <Field label="Name">
        <input name="name" required />
      </Field>
      <PolicyTicks />
      <RoleTicks />
      <Field label="It expires">
        <select name="lifetime">
          {Object.entries(lifetimes).map(([label, value]) => (
            <option key={label} value={value}>
              {label}
            </option>
          ))}
        </select>
      </Field>
      <Tick name="global">It holds in every region</Tick>
      <Tick name="management">It may do everything, whatever is ticked above</Tick>
    </Action>
  );
}

function EditToken({ of }: { of: Token }): JSX.Element {
  const isClient = of.Type !== "management";
  async function run(attempt: Attempt): Promise<string> {
    const { AccessorID, Type, Global } = of;
    const body = { AccessorID, Type, Global, Name: attempt.field("name"), ...(isClient && linksOf(attempt)) };
    await putEdit(attempt, url`acl/token/${AccessorID}`, of.ModifyIndex, body);
    return `Saved ${body.Name}.`;
  }
  return (
    <Action label="Edit" answer="Save" icon={Pencil} question={`Edit ${nameOf(of)}`} run={run}>
      <Field label="Name">
        <input name="name" defaultValue={of.Name} />
      </Field>
      {isClient && <PolicyTicks ticked={of.Policies ?? []} />}
      {isClient && <RoleTicks of={of} />}
    </Action>
  );
}

function expiry({ ExpirationTime: at }: Token): JSX.Element | string {
  return !at ? "never" : Date.parse(at) < Date.now() ? <Badge status="expired" /> : <Time at={at} />;
}

const columns: Column<Token>[] = [
  { title: "Name", sort: nameOf, cell: (t) => <Named name={nameOf(t)} href={linkTo(t)} /> },
  {
    title: "Has",
    cell: (t) =>
      t.Type === "management" ? (
        <Badge status="every right" tone="warn" />
      ) : (
        <Tags tags={[...rolesOf(t).map((name) => `role ${name}`), ...(t.Policies ?? [])]} />
      ),
  },
  { title: "Made", minor: true, end: true, sort: (t) => t.CreateTime, cell: (t) => <Time at={t.CreateTime} /> },
  { title: "Expires", minor: true, end: true, sort: (t) => t.ExpirationTime ?? "never", cell: expiry },
];

export function Tokens(): JSX.Element {
  return (
    <Listing
      query={useTokens()}
      columns={columns}
      id={(t) => t.AccessorID}
      text={(t) => [t.Name, t.AccessorID, ...(t.Policies ?? []), ...rolesOf(t)].join(" ")}
      empty={null}
      main
    />
  );
}

/** Its own policies and those of its roles, read again when one of them changes. */
function usePoliciesOf(token: Token): Query<Policy[]> {
  const [roles, stubs] = [useRoles(), usePolicies()];
  const names = distinct([
    ...(token.Policies ?? []),
    ...(token.Roles ?? []).flatMap(({ ID }) => policiesOf(roles.data?.find((role) => role.ID === ID))),
  ]);
  const wanted = roles.data && stubs.data && JSON.stringify(stubs.data.filter(({ Name }) => names.includes(Name)));
  const [read, setRead] = useState<Query<Policy[]>>({});
  useEffect(() => {
    if (!wanted) return;
    const stop = new AbortController();
    Promise.all((JSON.parse(wanted) as Policy[]).map(({ Name }) => get<Policy>(policyPath(Name), { signal: stop.signal }))).then(
      (data) => setRead({ data }),
      (error: Query<never>["error"]) => stop.signal.aborted || setRead({ error }),
    );
    return () => stop.abort();
  }, [wanted]);
  return { ...read, error: read.error ?? roles.error ?? stubs.error };
}

const Allowed = ({ token }: { token: Token }): JSX.Element => (
  <Loaded query={usePoliciesOf(token)}>{(all) => <Grants policies={all} />}</Loaded>
);

export function TokenPage({ id }: { id: string }): JSX.Element {
  const { route } = useLocation();
  const query = useQuery<Token>(url`acl/token/${id}`, { every: 5000 });
  const token = query.data;
  useEffect(() => () => (made.value = undefined), []);
  const actions = token && (
    <>
      <EditToken of={token} />
      <Delete name={nameOf(token)} path={url`acl/token/${id}`} index={token.ModifyIndex} denied={undefined} then={() => route(list)}>
        {id === session.value?.token?.AccessorID
          ? "This is the token that you are using. You will be signed out."
          : "Whoever uses it is refused from then on."}
        {token.Type === "management" && " If it is the last management token, nobody can manage access any more."}
      </Delete>
    </>
  );
  return (
    <Page title={token ? nameOf(token) : "Token"} trail={[["Tokens", list]]} actions={actions}>
      {made.value?.AccessorID === id && (
        <Card title="Copy its secret now: this page shows it only once" tone="warn">
          <ul class="list">
            <Secret name="Secret ID" value={made.value.SecretID} />
          </ul>
        </Card>
      )}
      <Loaded query={query}>
        {(t) => (
          <div class="columns">
            <Card title="What it may do">
              {t.Type === "management" ? <p class="padded">Everything: it is a management token.</p> : <Allowed token={t} />}
            </Card>
            <Card title="Details" padded>
              <Facts
                facts={[
                  ["Accessor", <span class="mono">{t.AccessorID}</span>],
                  ["Policies", t.Policies?.join(", ")],
                  ["Roles", rolesOf(t).join(", ")],
                  ["Holds in", t.Global ? "every region" : "this region"],
                  ["Made", <Time at={t.CreateTime} />],
                  ["Expires", expiry(t)],
                ]}
              />
            </Card>
          </div>
        )}
      </Loaded>
    </Page>
  );
}
