// Who is signed in, and what the agent says of itself.
import { computed, effect, signal, untracked } from "@preact/signals";
import { ApiError, get, keepSecret, messageOf, refusals, secret, sleep, url } from "./client";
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

/** It changes when another token takes over, or none. Nothing that was typed or read may outlast that. */
export const identity = computed(() => session.value?.token?.AccessorID);

export function whenSessionEnds(forget: () => void): void {
  identity.subscribe(() => untracked(forget));
}

// A token belongs to the agent's own region. Another region may not know it, which is no reason to sign out.
const home = true;

async function identify(): Promise<Omit<Session, "number">> {
  const token = await get<Token>("acl/token/self?stale", { home });
  if (token.AccessorID === "acls-disabled") return { kind: "open", policies: [], rights: new Rights([], true) };
  if (token.Type === "management") return { kind: "token", token, policies: [], rights: new Rights([], true) };
  const names = await get<{ Name: string }[]>("acl/policies?stale", { home });
  const policies = await Promise.all(names.map(({ Name }) => get<Policy>(url`acl/policy/${Name}?stale`, { home })));
  return { kind: token.AccessorID === "anonymous" ? "anonymous" : "token", token, policies, rights: new Rights(policies, false) };
}

let lastNumber = 0;

/** Asks again who the token is, and starts a new session if the answer has changed. */
export async function renewSession(): Promise<boolean> {
  const asked = secret.peek();
  try {
    const found = await identify();
    const before = session.peek();
    const essence = (s?: Omit<Session, "number">): string => JSON.stringify([s?.kind, s?.token?.AccessorID, s?.policies]);
    if (asked !== secret.peek() || essence(before) === essence(found)) return true;
    session.value = { ...found, number: ++lastNumber };
    if (!found.rights.lacksOn("Agent", "read")) agent.value = (await get<{ config: AgentConfig }>("agent/self")).config;
    return true;
  } catch (error) {
    const refused = error instanceof ApiError && error.status >= 400 && error.status <= 403 && asked !== "";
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
  await get<Token>("acl/token/self", { token, home });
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
    const body = { OneTimeSecretID: once };
    keepSecret((await get<{ Token: Token }>("acl/token/onetime/exchange", { method: "PUT", body, home })).Token.SecretID);
  } catch (error) {
    sessionTrouble.value = `That sign-in link was used already, or has expired (${messageOf(error)}). Ask for a new one.`;
  }
}

/** Notices a token that was revoked or changed, also on a page that reads nothing. */
async function watchToken(): Promise<void> {
  const [turn, turnsToRenew] = [500, 10];
  for (let [turns, seen] = [1, refusals.peek()]; ; turns++) {
    await sleep(turn);
    const due = refusals.peek() !== seen || turns % turnsToRenew === 0;
    seen = refusals.peek();
    if (due && session.peek()?.kind !== "open") await renewSession();
  }
}

export async function startSession(): Promise<void> {
  await redeemOneTimeToken();
  effect(() => {
    const token = secret.value;
    session.value = undefined;
    void (async () => {
      while (token === secret.peek() && !(await renewSession())) await sleep(2000);
    })();
  });
  void watchToken();
}
