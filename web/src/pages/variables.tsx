import { KeyRound, Pencil, Plus, Trash2 } from "lucide-preact";
import type { JSX } from "preact";
import { useLocation } from "preact-iso/router";
import { useState } from "preact/hooks";
import { ApiError, Overtaken, put, request, url } from "../api/client";
import { useQuery } from "../api/query";
import { useNamespaceNames } from "../api/reads";
import { rights } from "../api/session";
import type { Variable, VariableStub } from "../api/types";
import { distinct, foundIn } from "../lib/format";
import { parseName, to, useParams } from "../lib/links";
import { Action, type Attempt } from "../parts/action";
import { Card, Empty, Loaded, Page, Time, type Crumb } from "../parts/basics";
import { Button, tell } from "../parts/button";
import { Field, Form, Items, type Item } from "../parts/form";
import { Secret } from "../parts/secret";
import { Filter, NoMatch, passes, SearchBox, Table, type Column } from "../parts/table";

type Name = Pick<Variable, "Namespace" | "Path">;

const trail: Crumb[] = [["Variables", "/ui/variables"]];

const pathOf = (v: Name): string => url`var/${v.Path}?namespace=${v.Namespace}`;

/** Finds out why a write was refused, which the refusal does not say. Seen is the index that the user saw, or zero for a new variable. */
const explainConflict =
  (name: Name, seen: number) =>
  async (error: unknown): Promise<never> => {
    if (!(error instanceof ApiError && error.status === 409)) throw error;
    if (seen === 0) throw new Error("There is a variable at that path already.");
    const answer = await request(pathOf(name), { accept: 404 });
    const now = answer.ok ? ((await answer.json()) as Variable).ModifyIndex : 0;
    if (now === seen) throw new Error("A program holds its lock, so nothing was done. Try again when that is released.");
    throw new Overtaken(now);
  };

const columns: Column<VariableStub>[] = [
  {
    title: "Path",
    sort: (v) => v.Path,
    cell: (v) => (
      <a class="name" href={to.variable(v.Namespace, v.Path)}>
        {v.Path}
      </a>
    ),
  },
  { title: "Namespace", sort: (v) => v.Namespace, cell: (v) => v.Namespace },
  { title: "Changed", minor: true, end: true, sort: (v) => v.ModifyTime, cell: (v) => <Time at={v.ModifyTime} /> },
];

/** The rest of the address is a prefix of the paths. */
export function Variables({ rest }: { rest: string }): JSX.Element {
  const [params] = useParams();
  const variables = useQuery<VariableStub[]>(url`vars?namespace=*&prefix=${rest}&stale`, {
    every: 5000,
    denied: rights().lacksVariable("list"),
  });
  const all = variables.data ?? [];
  const shown = all.filter((v) => passes(params.namespace, v.Namespace) && foundIn(params.search ?? "", v.Namespace, v.Path));
  const none = (
    <Empty icon={KeyRound} title="No variables yet">
      They hold secrets, encrypted. A job may read the one at <code>nomad/jobs/JOB</code> in its templates.
    </Empty>
  );
  return (
    <Page
      title={rest || "Variables"}
      trail={rest ? trail : undefined}
      actions={<Button label="New variable" icon={Plus} kind="primary" href="/ui/variables/new" denied={rights().lacksVariable("write")} />}
    >
      <Card
        aside={
          <>
            <SearchBox label="Search paths" />
            <Filter name="namespace" all="All namespaces" options={distinct(all.map((v) => v.Namespace))} />
          </>
        }
      >
        <Loaded query={variables}>
          {() => (
            <Table rows={shown} columns={columns} id={(v) => `${v.Namespace} ${v.Path}`} empty={all.length > 0 ? <NoMatch /> : none} main />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

function VariableForm({ variable, onDone }: { variable?: Variable; onDone: (saved?: Name) => void }): JSX.Element {
  const namespaces = useNamespaceNames();
  const [opened] = useState(variable);
  const [name, setName] = useState<Name>({ Namespace: opened?.Namespace ?? "default", Path: opened?.Path ?? "" });
  const before: Item[] = opened ? Object.entries(opened.Items ?? {}) : [["", ""]];
  const [items, setItems] = useState(before);

  async function save(seen = opened?.ModifyIndex ?? 0): Promise<void> {
    const twice = items.find(([key], i) => items.findIndex(([other]) => other === key) !== i);
    if (twice) throw new Error(`The key ${twice[0]} is there twice.`);
    if (items.length === 0)
      throw new Error(`A variable needs at least one item. Add one${opened ? ", or cancel and delete the variable" : ""}.`);
    // The servers read the path as the CLI does, and say what it came to.
    const saved = await put<Name>(`${pathOf(name)}&cas=${seen}`, { Items: Object.fromEntries(items) }).catch(explainConflict(name, seen));
    tell(`Saved ${saved.Path}.`);
    onDone(saved);
  }

  const changed = name.Path !== (opened?.Path ?? "") || JSON.stringify(items) !== JSON.stringify(before);
  return (
    <Form label="Save" submit={save} cancel={() => onDone()} changed={changed}>
      {!opened && (
        <div class="item">
          <Field label="Namespace">
            <select value={name.Namespace} onChange={(e) => setName({ ...name, Namespace: e.currentTarget.value })}>
              {distinct([name.Namespace, ...namespaces]).map((namespace) => (
                <option key={namespace}>{namespace}</option>
              ))}
            </select>
          </Field>
          <Field label="Path">
            <input
              class="mono"
              name="path"
              required
              placeholder="nomad/jobs/web"
              value={name.Path}
              onInput={(e) => setName({ ...name, Path: e.currentTarget.value })}
            />
          </Field>
        </div>
      )}
      <Items items={items} onChange={setItems} masked />
    </Form>
  );
}

export function NewVariable(): JSX.Element {
  const { route } = useLocation();
  return (
    <Page title="New variable" trail={trail}>
      <Card>
        <VariableForm onDone={(saved) => route(saved ? to.variable(saved.Namespace, saved.Path) : "/ui/variables")} />
      </Card>
    </Page>
  );
}

export function VariablePage({ rest }: { rest: string }): JSX.Element {
  const { route } = useLocation();
  const { name: Path, namespace: Namespace } = parseName(rest, useParams()[0].namespace);
  const name = { Path, Namespace };
  const [editing, setEditing] = useState(false);
  const query = useQuery<Variable>(pathOf(name), { every: 5000, denied: rights().lacksVariable("read", name) });
  const variable = query.data;
  async function destroy({ remove }: Attempt): Promise<string> {
    await remove(`${pathOf(name)}&cas=${variable?.ModifyIndex}`)
      .catch(explainConflict(name, variable?.ModifyIndex ?? 0))
      .catch((error: unknown) => {
        throw error instanceof Overtaken ? new ApiError(412, error.message) : error; // there is nothing typed to save
      });
    route("/ui/variables");
    return `Deleted ${Path}.`;
  }
  const actions = variable && !editing && (
    <>
      <Button label="Edit" icon={Pencil} denied={rights().lacksVariable("write", name)} onClick={() => setEditing(true)} />
      <Action
        label="Delete"
        icon={Trash2}
        kind="danger"
        denied={rights().lacksVariable("destroy", name)}
        question={`Delete ${Path}?`}
        run={destroy}
      >
        <p>Its values are gone for good, and templates that read it will wait for it.</p>
      </Action>
    </>
  );
  const summary = variable && (
    <>
      In namespace {Namespace}, changed <Time at={variable.ModifyTime} />
    </>
  );
  return (
    <Page title={Path} trail={trail} summary={summary} actions={actions}>
      <Card>
        {editing ? (
          <VariableForm variable={variable} onDone={() => setEditing(false)} />
        ) : (
          <Loaded query={query}>
            {({ Items }) => (
              <ul class="list">
                {Object.entries(Items ?? {}).map(([key, value]) => (
                  <Secret key={key} name={key} value={value} />
                ))}
              </ul>
            )}
          </Loaded>
        )}
      </Card>
    </Page>
  );
}
