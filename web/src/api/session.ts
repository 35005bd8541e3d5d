// Who is signed in, and what the agent says of itself.
import { effect, signal } from "@preact/signals";
import { ApiError, get, keepSecret, messageOf, put, secret, sleep, url } from "./client";
import { Rights } from "./rights";
import type { AgentConfig, Policy, Token } from "./types";

export interface Session {
  /** Counts the sessions of this page, so that nothing read in one is shown in the next. */
  number: number;
  kind: "open" | "anonymous" | "token";
  token?: Token;
  policies: Policy[];
  rights: Rights;
}

/** It is undefined until the agent has answered. */
export const session = signal<Session | undefined>(undefined);
export const agent = signal<AgentConfig | undefined>(undefined);
/** Why there is no session yet, or why the last one ended. */
export const sessionTrouble = signal("");

export const rights = (): Rights => session.value?.rights ?? new Rights([], false);

async function identify(): Promise<Omit<Session, "number">> {
  const token = await get<Token>("acl/token/self?stale");
  if (token.AccessorID === "acls-disabled") return { kind: "open", policies: [], rights: new Rights([], true) };
  if (token.Type === "management") return { kind: "token", token, policies: [], rights: new Rights([], true) };
  const names = await get<{ Name: string }[]>("acl/policies?stale");
  const policies = await Promise.all(names.map(({ Name }) => get<Policy>(url`acl/policy/${Name}?stale`)));
  return { kind: token.AccessorID === "anonymous" ? "anonymous" : "token", token, policies, rights: new Rights(policies, false) };
}

/** Asks again who the token is, and starts a new session if the answer has changed. */
export async function renewSession(): Promise<boolean> {
  const asked = secret.peek();
  try {
    const found = await identify();
    const before = session.peek();
    const essence = (s?: Omit<Session, "number">): string => JSON.stringify([s?.kind, s?.token?.AccessorID, s?.policies]);
    if (asked !== secret.peek() || essence(before) === essence(found)) return true;
    session.value = { ...found, number: (before?.number ?? 0) + 1 };
    if (!found.rights.lacksOn("Agent", "read")) agent.value = (await get<{ config: AgentConfig }>("agent/self")).config;
    return true;
  } catch (error) {
    const refused = error instanceof ApiError && error.status >= 400 && error.status <= 404 && asked !== "";
    if (refused && asked === secret.peek()) {
      sessionTrouble.value = `You were signed out: ${error.message}`;
      keepSecret("");
    } else if (!session.peek()) {
      sessionTrouble.value = messageOf(error);
    }
    return refused;
  }
}

export async function signIn(token: string): Promise<void> {
  await get<Token>("acl/token/self", { token });
  sessionTrouble.value = "";
  keepSecret(token);
}

/** Takes the one-time token that "caravan ui -authenticate" puts into the address. */
async function redeemOneTimeToken(): Promise<void> {
  const address = new URL(location.href);
  const once = address.searchParams.get("ott");
  if (!once) return;
  address.searchParams.delete("ott");
  history.replaceState(null, "", address);
  try {
    keepSecret((await put<{ Token: Token }>("acl/token/onetime/exchange", { OneTimeSecretID: once })).Token.SecretID);
  } catch (error) {
    sessionTrouble.value = `That sign-in link was used already, or has expired (${messageOf(error)}). Ask for a new one.`;
  }
}

export async function startSession(): Promise<void> {
  await redeemOneTimeToken();
  effect(() => {
    const token = secret.value;
    void (async () => {
      while (token === secret.peek() && !(await renewSession())) await sleep(2000);
    })();
  });
}
