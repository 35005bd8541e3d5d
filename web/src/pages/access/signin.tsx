import { LockOpen, LogIn, LogOut } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { keepSecret } from "../../api/client";
import { useQuery } from "../../api/query";
import { session, sessionTrouble, signIn } from "../../api/session";
import { beginSignOn, tokenForJWT } from "../../api/signon";
import type { Token } from "../../api/types";
import { Action } from "../../parts/action";
import { Card, Empty, Facts, Notice, Page, Time } from "../../parts/basics";
import { Button } from "../../parts/button";
import { Field, Form } from "../../parts/form";
import { Grants } from "./grants";

function TokenForm({ title }: { title: string }): JSX.Element {
  const [token, setToken] = useState("");
  const methods = useQuery<{ Name: string; Type: string; Default: boolean }[]>("acl/auth-methods?stale", { home: true }).data ?? [];
  const ofType = (type: string): string[] =>
    methods
      .filter((method) => method.Type === type)
      .sort((a, b) => Number(b.Default) - Number(a.Default))
      .map((method) => method.Name);
  const [chosen, choose] = useState<string>();
  const jwtMethod = chosen ?? ofType("JWT")[0];
  async function submit(): Promise<void> {
    const typed = token.trim();
    await signIn(jwtMethod && typed.split(".").length === 3 ? await tokenForJWT(jwtMethod, typed) : typed);
    setToken("");
  }
  const hint = (
    <>
      It stays in this browser until you sign out. Or run <code>caravan ui -authenticate</code>.
    </>
  );
  return (
    <Card title={title}>
      {ofType("OIDC").length > 0 && (
        <div class="padded row ruled">
          {ofType("OIDC").map((name) => (
            <Action
              key={name}
              label={`Sign in with ${name}`}
              icon={LogIn}
              kind="primary"
              run={() => beginSignOn(name).then(() => `Going to ${name}…`)}
            />
          ))}
        </div>
      )}
      <Form label="Sign in" submit={submit}>
        {ofType("JWT").length > 1 && (
          <Field label="Auth method for a JWT">
            <select name="method" value={jwtMethod} onChange={(e) => choose(e.currentTarget.value)}>
              {ofType("JWT").map((name) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </Field>
        )}
        <Field label={jwtMethod ? `Secret ID of a token, or a JWT for ${jwtMethod}` : "Secret ID of a token"} hint={hint}>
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

export function OpenAccess(): JSX.Element {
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

export function SignIn(): JSX.Element {
  const who = session.value;
  if (who?.kind === "open") return <OpenAccess />;
  const token = who?.kind === "token" && who.token;
  return (
    <Page title={token ? "Signed in" : "Sign in"}>
      <div class="stack narrow">
        {sessionTrouble.value && <Notice tone="warn">{sessionTrouble.value}</Notice>}
        {token && <Identity token={token} />}
        {!!who?.policies.length && (
          <Card title="What you may do">
            <Grants policies={who.policies} />
          </Card>
        )}
        {who?.policies.map((policy) => (
          <Card key={policy.Name} title={`Policy ${policy.Name}`} aside={<span class="muted">{policy.Description}</span>}>
            <pre class="file" tabIndex={0}>
              {policy.Rules.trim()}
            </pre>
          </Card>
        ))}
        <TokenForm title={token ? "Use another token" : "This cluster asks for a token"} />
      </div>
    </Page>
  );
}
