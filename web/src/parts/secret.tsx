import { Copy, Eye, EyeOff } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Action } from "./action";
import { Button } from "./button";

/** A value that is not in the page until it is asked for. */
export function Secret({ name, value }: { name: string; value: string }): JSX.Element {
  const [shown, setShown] = useState(false);
  const copy = (): Promise<string> => navigator.clipboard.writeText(value).then(() => `Copied ${name}.`);
  return (
    <li class="secret small">
      <strong class="mono">{name}</strong>
      {shown ? (
        <pre>{value}</pre>
      ) : (
        <span class="muted mono" role="img" aria-label="hidden">
          ••••••••••••
        </span>
      )}
      <div class="row">
        <Button label={shown ? "Hide" : "Show"} icon={shown ? EyeOff : Eye} onClick={() => setShown(!shown)} />
        {isSecureContext && <Action label="Copy" icon={Copy} run={copy} />}
      </div>
    </li>
  );
}
