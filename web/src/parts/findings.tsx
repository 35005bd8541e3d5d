// What "caravan why" says.
import { Lightbulb } from "lucide-preact";
import type { JSX } from "preact";
import type { Diagnosis, Finding } from "../api/types";
import { leadingToPage, wayOf } from "../lib/cures";
import { inLocalTime, plural, sentence, shortID } from "../lib/format";
import { to } from "../lib/links";
import { toneOf } from "../lib/state";
import { Card, Output } from "./basics";

function Cure({ text, job }: { text: string; job?: string }): JSX.Element {
  const [, words = text, command] = /^(.*: )(caravan .*)$/s.exec(text) ?? [];
  const way = command ? wayOf(command, job) : undefined;
  return (
    <p class="cure">
      <Lightbulb />
      {way ? (
        <span>
          {leadingToPage(words)}
          <a href={way.href} title={command}>
            {way.place}
          </a>
          {way.button ? `, and press ${way.button}.` : "."}
        </span>
      ) : (
        <span>
          {inLocalTime(words)}
          {command && <code>{command}</code>}
        </span>
      )}
    </p>
  );
}

export function Findings({ findings, job, linked = true }: { findings: Finding[]; job?: string; linked?: boolean }): JSX.Element {
  return (
    <ul class="findings">
      {findings.map(({ Group, Task, Message, Detail, Cure: cure, AllocID, Count = 1 }, i) => (
        <li key={i}>
          <p>
            {(Group ?? Task) && <span class="tag">{[...new Set([Group, Task])].filter(Boolean).join(" / ")}</span>}{" "}
            {sentence(inLocalTime(Message))}{" "}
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
          {cure && <Cure text={cure} job={job} />}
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
    <Card
      title={diagnosis.State === "degraded" ? "Why it is degraded" : headings[diagnosis.Verdict]}
      tone={diagnosis.Verdict === "healthy" ? "warn" : toneOf(diagnosis.Verdict)}
      padded
    >
      <Findings findings={diagnosis.Findings} job={diagnosis.JobID} linked={linked} />
    </Card>
  );
}
