// What a token may do, by the servers' rules. They decide; this only says so beforehand.
import type { JobName, Policy, Rule } from "./types";

/** Why something may not be done, or undefined if it may. */
export type Denial = string | undefined;

function matches(pattern: string, text: string): boolean {
  const literals = pattern.split("*").map((part) => part.replace(/[^\w]/g, "\\$&"));
  return new RegExp(`^${literals.join(".*")}$`, "s").test(text);
}

interface Grant {
  name: string;
  path: string;
  capabilities: string[];
}

const grantOf = (rule: Rule): Grant => ({ name: rule.Name ?? "", path: "", capabilities: rule.Capabilities ?? [] });

/** The capabilities of the rules that govern a name: the exact ones, or else those of the closest pattern. */
function governing(grants: Grant[], name: string, path = ""): string[] {
  const closeness = (g: Grant): number => (g.name === name && g.path === path ? Infinity : (g.name + g.path).replaceAll("*", "").length);
  const [best] = grants
    .filter((g) => matches(g.name, name) && matches(g.path, path))
    .sort((a, b) => closeness(b) - closeness(a) || (a.name + a.path < b.name + b.path ? -1 : 1));
  return grants.filter((g) => g.name === best?.name && g.path === best.path).flatMap((g) => g.capabilities);
}

export class Rights {
  constructor(
    private readonly policies: Policy[],
    private readonly everything: boolean,
  ) {}

  private rules(kind: keyof Policy["RulesJSON"]): Rule[] {
    return this.policies.flatMap((policy) => policy.RulesJSON[kind] ?? []);
  }

  private judge(held: string[], oneOf: string[], missing: string): Denial {
    const allowed = this.everything || (!held.includes("deny") && oneOf.some((capability) => held.includes(capability)));
    return allowed ? undefined : `Your token lacks ${missing}.`;
  }

  private jobGrants(): Grant[] {
    return this.rules("Jobs").map((rule) => ({ name: rule.Namespace ?? "", path: rule.Name ?? "", capabilities: rule.Capabilities ?? [] }));
  }

  /** One of the capabilities is needed, for at least one job. The namespace "*" stands for any. */
  lacksIn(namespace: string, ...oneOf: string[]): Denial {
    const grants = this.rules("Namespaces").map(grantOf);
    const held = namespace === "*" ? grants.map(({ name }) => governing(grants, name)) : [governing(grants, namespace)];
    const forJobs = this.jobGrants().filter((grant) => namespace === "*" || matches(grant.name, namespace));
    const somewhere = [...held, ...forJobs.map((grant) => grant.capabilities)].some((capabilities) => !this.judge(capabilities, oneOf, ""));
    return this.judge(somewhere ? oneOf : [], oneOf, `${oneOf[0]} in ${namespace === "*" ? "any namespace" : `namespace “${namespace}”`}`);
  }

  /** A rule for the job, or for its parent, goes before that of its namespace. */
  lacksOnJob({ Namespace, ID }: JobName, ...oneOf: string[]): Denial {
    const whole = governing(this.rules("Namespaces").map(grantOf), Namespace);
    const own = whole.includes("deny") ? [] : governing(this.jobGrants(), Namespace, ID.replace(/\/(periodic|dispatch)-.*/s, ""));
    if (own.length > 0) return this.judge(own, oneOf, `${oneOf[0]} on the job “${ID}”`);
    return this.judge(whole, oneOf, `${oneOf[0]} in namespace “${Namespace}”`);
  }

  /** The words that narrow a statement about all jobs, if some may be hidden. */
  readable(): string {
    return this.everything ? "" : " that you may read";
  }

  lacksManagement(): Denial {
    return this.everything ? undefined : "This takes a management token.";
  }

  lacksOn(kind: "Node" | "Agent" | "Operator" | "Quota" | "Plugin", capability: "list" | "read" | "write"): Denial {
    return this.judge(governing(this.rules(kind).map(grantOf), ""), [capability], `${kind.toLowerCase()}:${capability}`);
  }

  /** Without a name, a rule for any name will do. */
  lacksFor(kind: "Keys" | "Intentions" | "NodePools", capability: "read" | "write" | "delete", name?: string): Denial {
    const grants = this.rules(kind).map(grantOf);
    const held = name === undefined ? grants.flatMap((g) => g.capabilities).filter((c) => c !== "deny") : governing(grants, name);
    const what = { Keys: "key", Intentions: "intention", NodePools: "node_pool" }[kind];
    return this.judge(held, [capability], `${what}:${capability}${name ? ` on “${name}”` : ""}`);
  }

  /** Without a variable, a rule for any will do. */
  lacksVariable(capability: "list" | "read" | "write" | "destroy", variable?: { Namespace: string; Path: string }): Denial {
    const namespaces = this.rules("Namespaces");
    const grants = namespaces.flatMap(({ Name = "", Variables }) =>
      (Variables?.Paths ?? []).map((rule) => ({ name: Name, path: rule.PathSpec, capabilities: rule.Capabilities ?? [] })),
    );
    if (!variable) {
      const held = grants.flatMap((g) => g.capabilities).filter((c) => c !== "deny");
      return this.judge(held, [capability], `${capability} on any variable`);
    }
    const barred = governing(namespaces.map(grantOf), variable.Namespace).includes("deny");
    const held = barred ? [] : governing(grants, variable.Namespace, variable.Path);
    return this.judge(held, [capability], `${capability} on the variable “${variable.Path}”`);
  }
}
