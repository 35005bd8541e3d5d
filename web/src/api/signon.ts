// Single sign-on: by OIDC, where the browser visits the provider, or with a JWT that the user has.
import { get, keepSecret, messageOf } from "./client";
import { sessionTrouble } from "./session";
import type { Token } from "./types";

const attemptKey = "caravan.sign-on";

/** The auth method must allow it. It is the one of Nomad's web interface. */
const RedirectURI = `${location.origin}/ui/settings/tokens`;

const ask = <T>(path: string, body: object): Promise<T> => get<T>(path, { method: "PUT", body, home: true });

export async function beginSignOn(AuthMethodName: string): Promise<void> {
  const ClientNonce = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const { AuthURL } = await ask<{ AuthURL: string }>("acl/oidc/auth-url", { AuthMethodName, RedirectURI, ClientNonce });
  if (!/^https?:\/\//i.test(AuthURL)) throw new Error("The provider’s address is not that of a web page.");
  sessionStorage.setItem(attemptKey, JSON.stringify({ AuthMethodName, ClientNonce, page: location.href }));
  location.assign(AuthURL);
}

/** Takes the provider's answer from the address, and goes back to the page on which the user began. */
export async function finishSignOn(): Promise<void> {
  const [answer, begun] = [new URLSearchParams(location.search), sessionStorage.getItem(attemptKey)];
  if (!begun || !answer.has("state")) return;
  sessionStorage.removeItem(attemptKey);
  const { page, ...attempt } = JSON.parse(begun) as { page: string };
  history.replaceState(null, "", page);
  try {
    if (answer.has("error")) throw new Error(answer.get("error_description") ?? answer.get("error") ?? "");
    const body = { ...attempt, RedirectURI, State: answer.get("state"), Code: answer.get("code") };
    keepSecret((await ask<Token>("acl/oidc/complete-auth", body)).SecretID);
    if (new URL(page).searchParams.has("region")) location.reload();
  } catch (error) {
    sessionTrouble.value = `You could not be signed in: ${messageOf(error)}`;
  }
}

export const tokenForJWT = async (AuthMethodName: string, LoginToken: string): Promise<string> =>
  (await ask<Token>("acl/login", { AuthMethodName, LoginToken })).SecretID;
