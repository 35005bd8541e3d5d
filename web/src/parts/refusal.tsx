// Why a form or a dialog was refused.
import type { JSX } from "preact";
import { messageOf, Overtaken } from "../api/client";
import { plainly } from "../lib/refusals";
import { Notice } from "./basics";
import { Button } from "./button";

interface Props {
  error: unknown;
  advice?: string;
  /** Sends what was typed again, to replace the object at this index. */
  saveOver: (index: number) => void;
}

export function Refusal({ error, advice = "", saveOver }: Props): JSX.Element {
  if (!(error instanceof Overtaken)) return <Notice>{plainly(messageOf(error)) + advice}</Notice>;
  return (
    <Notice>
      <div class="stack tight">
        <p>{error.message} What you typed is still here. Saving it anyway undoes the other change.</p>
        <div class="row">
          <a href={location.href} target="_blank" rel="noreferrer">
            See it as it is, in a new tab
          </a>
          <Button label="Save anyway" kind="danger" onClick={() => saveOver(error.index)} />
        </div>
      </div>
    </Notice>
  );
}
