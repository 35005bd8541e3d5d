import { LockOpen, LogOut } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { keepSecret } from "../api/client";
import { session, sessionTrouble, signIn } from "../api/session";
import type { Token } from "../api/types";
import { Button, Field } from "../parts/action";
import { Card, Empty, Facts, Notice, Page, Time } from "../parts/basics";
import { Form } from "../parts/form";

function TokenForm({ title }: { title: string }): JSX.Element {
  const [token, setToken] = useState("");
  const hint = (
    <>
      It stays in this browser until you sign out. Or run <code>caravan ui -authenticate</code>.
    </>
  );
  return (
    <Card title={title}>
      <Form label="Sign in" submit={() => signIn(token.trim()).then(() => setToken(""))}>
        <Field label="Secret ID of a token" hint={hint}>
          <input
            class="mono"
            name="token"
            type="password"
            autocomplete="off"
            required
            value={token}
            onInput={(e) => setToken(e.currentTarget.value)}
          />
        </Field>
      </Form>
    </Card>
  );
}

function Identity({ token }: { token: Token }): JSX.Element {
  return (
    <Card title="Your token" aside={<Button label="Sign out" icon={LogOut} onClick={() => keepSecret("")} />} padded>
      <Facts
        facts={[
          ["Name", token.Name],
          ["Type", token.Type === "management" ? "management: it may do everything" : token.Type],
          ["Accessor", <span class="mono">{token.AccessorID}</span>],
          ["Expires", token.ExpirationTime ? <Time at={token.ExpirationTime} /> : "never"],
        ]}
      />
    </Card>
  );
}

export function SignIn(): JSX.Element {
  const who = session.value;
  if (who?.kind === "open") {
    return (
      <Page title="Access">
        <Card>
          <Empty icon={LockOpen} title="This cluster asks for no token" tone="warn">
            Whoever reaches it may do everything. To change that, set <code>{"acl { enabled = true }"}</code> on the servers, and run{" "}
            <code>caravan acl bootstrap</code>.
          </Empty>
        </Card>
      </Page>
    );
  }
  const token = who?.kind === "token" && who.token;
  return (
    <Page title={token ? "Access" : "Sign in"}>
      <div class="stack narrow">
        {!token && sessionTrouble.value && <Notice tone="warn">{sessionTrouble.value}</Notice>}
        {token && <Identity token={token} />}
        {who?.policies.map((policy) => (
          <Card key={policy.Name} title={`Policy ${policy.Name}`} aside={<span class="muted">{policy.Description}</span>}>
            <pre class="file">{policy.Rules.trim()}</pre>
          </Card>
        ))}
        <TokenForm title={token ? "Use another token" : "This cluster asks for a token"} />
      </div>
    </Page>
  );
}
