// What "caravan why" says.
import { Lightbulb } from "lucide-preact";
import type { JSX } from "preact";
import type { Diagnosis, Finding } from "../api/types";
import { plural, sentence, shortID } from "../lib/format";
import { to } from "../lib/links";
import { toneOf } from "../lib/state";
import { Card, Output } from "./basics";

function Cure({ text }: { text: string }): JSX.Element {
  const [, words = text, command] = /^(.*: )(caravan .*)$/s.exec(text) ?? [];
  return (
    <p class="cure">
      <Lightbulb />
      <span>
        {words}
        {command && <code>{command}</code>}
      </span>
    </p>
  );
}

export function Findings({ findings, linked = true }: { findings: Finding[]; linked?: boolean }): JSX.Element {
  return (
    <ul class="findings">
      {findings.map(({ Group, Task, Message, Detail, Cure: cure, AllocID, Count = 1 }, i) => (
        <li key={i}>
          <p>
            {(Group ?? Task) && <span class="tag">{[...new Set([Group, Task])].filter(Boolean).join(" / ")}</span>} {sentence(Message)}{" "}
            {linked && AllocID && (
              <span class="muted nowrap">
                <a class="mono" href={to.allocation(AllocID)}>
                  {shortID(AllocID)}
                </a>
                {Count > 1 && ` and ${plural(Count - 1, "other")}`}
              </span>
            )}
          </p>
          {Detail && <Output text={Detail} />}
          {cure && <Cure text={cure} />}
        </li>
      ))}
    </ul>
  );
}

const headings = {
  failing: "Why it is failing",
  waiting: "What it waits for",
  healthy: "What went wrong before",
  asleep: "What went wrong before",
  stopped: "What went wrong before",
};

export function Why({ diagnosis, linked }: { diagnosis?: Diagnosis; linked?: boolean }): JSX.Element | null {
  if (!diagnosis?.Findings?.length) return null;
  return (
    <Card title={headings[diagnosis.Verdict]} tone={diagnosis.Verdict === "healthy" ? "warn" : toneOf(diagnosis.Verdict)} padded>
      <Findings findings={diagnosis.Findings} linked={linked} />
    </Card>
  );
}
