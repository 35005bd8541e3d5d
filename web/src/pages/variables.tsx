import { KeyRound, Pencil, Plus, Trash2, X } from "lucide-preact";
import type { JSX } from "preact";
import { useLocation } from "preact-iso/router";
import { useState } from "preact/hooks";
import { ApiError, put, remove, url } from "../api/client";
import { useQuery } from "../api/query";
import { useNamespaces } from "../api/reads";
import { rights } from "../api/session";
import type { Variable, VariableStub } from "../api/types";
import { distinct, found } from "../lib/format";
import { escapePath, parseName, to, useParams } from "../lib/links";
import { Action, Button, Field, tell } from "../parts/action";
import { Card, Empty, Loaded, Page, Time, type Crumb } from "../parts/basics";
import { Form } from "../parts/form";
import { Secret } from "../parts/secret";
import { Filter, NoMatch, passes, SearchBox, Table, type Column } from "../parts/table";

type Name = Pick<Variable, "Namespace" | "Path">;

const trail: Crumb[] = [["Variables", "/ui/variables"]];

const pathOf = (v: Name): string => `var/${escapePath(v.Path)}` + url`?namespace=${v.Namespace}`;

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
  const shown = all.filter((v) => passes(params.namespace, v.Namespace) && found(params.search ?? "", v.Path));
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
  const namespaces = useNamespaces();
  const [opened] = useState(variable);
  const [name, setName] = useState<Name>({ Namespace: opened?.Namespace ?? "default", Path: opened?.Path ?? "" });
  const [items, setItems] = useState(opened ? Object.entries(opened.Items ?? {}) : [["", ""] as [string, string]]);

  async function save(): Promise<void> {
    const twice = items.find(([key], i) => items.findIndex(([other]) => other === key) !== i);
    if (twice) throw new Error(`The key ${twice[0]} is there twice.`);
    await put(`${pathOf(name)}&cas=${opened?.ModifyIndex ?? 0}`, { Items: Object.fromEntries(items) }).catch((error: unknown) => {
      if (!(error instanceof ApiError && error.status === 409)) throw error; // a conflict's text holds the values
      throw new Error(
        opened
          ? "It is locked, or was changed since you opened it. Cancel to see it as it is."
          : "There is a variable at that path already.",
      );
    });
    tell(`Saved ${name.Path}.`);
    onDone(name);
  }

  return (
    <Form label="Save" submit={save} beside={<Button label="Cancel" onClick={() => onDone()} />}>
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
      {items.map(([key, value], i) => (
        <div key={i} class="item">
          <input
            class="mono"
            aria-label="Key"
            placeholder="key"
            required
            value={key}
            onInput={(e) => setItems(items.with(i, [e.currentTarget.value, value]))}
          />
          <textarea
            class="masked"
            aria-label="Value"
            placeholder="value"
            rows={1}
            spellcheck={false}
            value={value}
            onInput={(e) => setItems(items.with(i, [key, e.currentTarget.value]))}
          />
          <button type="button" class="button plain" aria-label="Remove this item" onClick={() => setItems(items.toSpliced(i, 1))}>
            <X />
          </button>
        </div>
      ))}
      <div>
        <Button label="Add an item" icon={Plus} onClick={() => setItems([...items, ["", ""]])} />
      </div>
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
  const query = useQuery<Variable>(pathOf(name), { every: editing ? undefined : 5000, denied: rights().lacksVariable("read", name) });
  const variable = query.data;
  async function destroy(): Promise<string> {
    await remove(pathOf(name)).catch((error: unknown) => {
      throw error instanceof ApiError && error.status === 409 ? new Error("It is locked.") : error;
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
