// What a token may do, by the servers' rules. They decide; this only says so beforehand.
import type { Policy, Rule } from "./types";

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

  /** One of the capabilities is needed. The namespace "*" stands for any. */
  lacksIn(namespace: string, ...oneOf: string[]): Denial {
    const grants = this.rules("Namespaces").map(grantOf);
    if (namespace !== "*") return this.judge(governing(grants, namespace), oneOf, `${oneOf[0]} in namespace “${namespace}”`);
    const somewhere = grants.some(({ name }) => !this.judge(governing(grants, name), oneOf, ""));
    return this.judge(somewhere ? oneOf : [], oneOf, `${oneOf[0]} in any namespace`);
  }

  lacksOn(kind: "Node" | "Agent" | "Operator", capability: "read" | "write"): Denial {
    return this.judge(governing(this.rules(kind).map(grantOf), ""), [capability], `${kind.toLowerCase()}:${capability}`);
  }

  /** Without a name, a rule for any name will do. */
  lacksFor(kind: "Keys" | "Intentions", capability: "read" | "write", name?: string): Denial {
    const grants = this.rules(kind).map(grantOf);
    const held = name === undefined ? grants.flatMap((g) => g.capabilities).filter((c) => c !== "deny") : governing(grants, name);
    const what = kind === "Keys" ? "key" : "intention";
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
