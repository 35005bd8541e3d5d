// The key-value store, which templates read with "key".
import { Database, Pencil, Plus, Trash2 } from "lucide-preact";
import type { JSX } from "preact";
import { useLocation } from "preact-iso/router";
import { useState } from "preact/hooks";
import { ApiError, Overtaken, put, request, url } from "../api/client";
import { useQuery } from "../api/query";
import { rights } from "../api/session";
import type { KVPair } from "../api/types";
import { fromBase64 } from "../lib/bytes";
import { found } from "../lib/format";
import { to, useParams } from "../lib/links";
import { Action, type Attempt } from "../parts/action";
import { Card, Empty, Loaded, Page, type Crumb } from "../parts/basics";
import { Button, tell } from "../parts/button";
import { Field, Form, TextArea } from "../parts/form";
import { Secret } from "../parts/secret";
import { NoMatch, SearchBox, Table, type Column } from "../parts/table";

const trail: Crumb[] = [["Key-value", "/ui/kv"]];

const columns: Column<string>[] = [
  {
    title: "Key",
    sort: (key) => key,
    cell: (key) => (
      <a class="name" href={to.key(key)}>
        {key}
      </a>
    ),
  },
];

export function Keys(): JSX.Element {
  const [{ search = "" }] = useParams();
  const keys = useQuery<string[]>("kv/?keys&stale", { every: 5000, denied: rights().lacksFor("Keys", "read") });
  const none = (
    <Empty icon={Database} title="No keys yet">
      Keep settings here, and read them in a template with <code>{'{{ key "app/colour" }}'}</code>.
    </Empty>
  );
  return (
    <Page
      title="Key-value"
      actions={<Button label="New key" icon={Plus} kind="primary" href="/ui/kv/entry" denied={rights().lacksFor("Keys", "write")} />}
    >
      <Card aside={<SearchBox label="Search keys" />}>
        <Loaded query={keys}>
          {(all) => (
            <Table
              rows={all.filter((key) => found(search, key))}
              columns={columns}
              id={(key) => key}
              empty={all.length > 0 ? <NoMatch /> : none}
              main
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

/** It is undefined for a value that is not text. */
function textOf(pair: KVPair): string | undefined {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(fromBase64(pair.Value ?? ""));
  } catch {
    return undefined;
  }
}

function KeyForm({ pair, onDone }: { pair?: KVPair; onDone: (saved?: string) => void }): JSX.Element {
  const [opened] = useState(pair);
  const [typedKey, setKey] = useState("");
  const before = (opened && textOf(opened)) ?? "";
  const [value, setValue] = useState(before);
  const key = opened?.Key ?? typedKey.replace(/^\/+/, ""); // as the CLI reads it
  async function save(seen = opened?.ModifyIndex ?? 0): Promise<void> {
    if (!(await put<boolean>(url`kv/${key}?cas=${seen}&flags=${opened?.Flags ?? 0}`, value))) {
      if (!opened) throw new Error("That key exists already.");
      const answer = await request(url`kv/${key}`, { accept: 404 });
      throw new Overtaken(answer.ok ? ((await readPairs(answer))[0]?.ModifyIndex ?? 0) : 0);
    }
    tell(`Saved ${key}.`);
    onDone(key);
  }
  return (
    <Form label="Save" submit={save} cancel={() => onDone()} changed={typedKey !== "" || value !== before}>
      {!opened && (
        <Field label="Key">
          <input
            class="mono"
            name="key"
            required
            placeholder="app/colour"
            value={typedKey}
            onInput={(e) => setKey(e.currentTarget.value)}
          />
        </Field>
      )}
      <Field label="Value">
        <TextArea name="value" rows={10} value={value} onChange={setValue} />
      </Field>
    </Form>
  );
}

const readPairs = async (response: Response): Promise<KVPair[]> =>
  JSON.parse((await response.text()).replace(/"Flags":\s*(\d+)/g, '"Flags":"$1"')) as KVPair[];

function Entry({ name: key }: { name?: string }): JSX.Element {
  const { route } = useLocation();
  const [editing, setEditing] = useState(false);
  const query = useQuery<KVPair[]>(key && url`kv/${key}`, {
    read: readPairs,
    every: 5000,
    denied: key && rights().lacksFor("Keys", "read", key),
  });
  const pair = query.data?.[0];
  if (!key) {
    return (
      <Page title="New key" trail={trail}>
        <Card>
          <KeyForm onDone={(saved) => route(saved ? to.key(saved) : "/ui/kv")} />
        </Card>
      </Page>
    );
  }
  const text = pair && textOf(pair);
  const denied = rights().lacksFor("Keys", "write", key);
  const destroy = async ({ remove }: Attempt): Promise<string> => {
    const done = await remove<boolean>(url`kv/${key}?cas=${pair?.ModifyIndex ?? 0}`);
    if (!done) throw new ApiError(412, "It has changed since you looked at it, so nothing was done.");
    route("/ui/kv");
    return `Deleted ${key}.`;
  };
  const actions = pair && !editing && (
    <>
      <Button
        label="Edit"
        icon={Pencil}
        denied={denied ?? (text === undefined ? "The value is not text." : undefined)}
        onClick={() => setEditing(true)}
      />
      <Action label="Delete" icon={Trash2} kind="danger" denied={denied} question={`Delete ${key}?`} run={destroy}>
        <p>Its value is gone for good.</p>
      </Action>
    </>
  );
  return (
    <Page title={key} trail={trail} actions={actions}>
      <Card>
        {editing ? (
          <KeyForm pair={pair} onDone={() => setEditing(false)} />
        ) : (
          <Loaded query={query}>
            {() => (
              <ul class="list">
                <Secret key={key} name={text === undefined ? "value, in base64" : "value"} value={text ?? pair?.Value ?? ""} />
              </ul>
            )}
          </Loaded>
        )}
      </Card>
    </Page>
  );
}

/** Without a key in the address, it makes one. Nothing of one key's page is carried over to another's. */
export function KeyPage(): JSX.Element {
  const [{ key }] = useParams();
  return <Entry key={key ?? ""} name={key} />;
}
