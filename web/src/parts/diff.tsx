// The difference between two versions of a job.
import { diffChars, diffLines } from "diff";
import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Change, Diff, FieldDiff } from "../api/types";
import { plural } from "../lib/format";

interface Line {
  change: Change;
  depth: number;
  text: ComponentChildren;
  note?: string;
}

const marks: Record<Change, string> = { Added: "+", Deleted: "−", Edited: " ", None: " " };

/** How many unchanged lines are shown beside a change. */
const context = 3;

/** The two texts, with the characters that differ marked, if those are few. */
function marked(before: string, after: string): [ComponentChildren, ComponentChildren] {
  const parts = diffChars(before, after, { maxEditLength: Math.min(60, Math.max(before.length, after.length) / 2) });
  const side = (other: "added" | "removed"): ComponentChildren =>
    parts?.filter((part) => !part[other]).map((part) => (part.added || part.removed ? <mark>{part.value}</mark> : part.value));
  return parts ? [side("added"), side("removed")] : [before, after];
}

const linesOf = (text: string): string[] => text.replaceAll("\r", "␍").replace(/\n$/, "").split("\n");

function unchanged(lines: string[], first: boolean, last: boolean): string[] {
  const [head, tail] = [first ? 0 : context, last ? 0 : context];
  const hidden = lines.length - head - tail;
  return hidden > 1 ? lines.toSpliced(head, hidden, `⋯ ${plural(hidden, "unchanged line")}`) : lines;
}

function textLines(before: string, after: string, depth: number): Line[] {
  const whole = [
    { value: before, removed: true, added: false },
    { value: after, removed: false, added: true },
  ];
  const parts = diffLines(before, after, { maxEditLength: 2000 }) ?? whole;
  return parts.flatMap(({ value, added, removed }, i): Line[] => {
    const lines = linesOf(value);
    if (!added && !removed) return unchanged(lines, i === 0, i === parts.length - 1).map((text) => ({ change: "None", depth, text }));
    const partner = parts[added ? i - 1 : i + 1];
    const others = partner && (partner.added || partner.removed) ? linesOf(partner.value) : [];
    return lines.map((line, at) => {
      const other = others.length === lines.length ? others[at] : undefined;
      const text = other === undefined ? line : added ? marked(other, line)[1] : marked(line, other)[0];
      return { change: added ? "Added" : "Deleted", depth, text };
    });
  });
}

/** The API has Nomad's words for what a change does. */
const effects: Partial<Record<string, string>> = {
  "forces create": "starts allocations",
  "forces destroy": "stops allocations",
  "forces in-place update": "updates in place",
  "forces create/destroy update": "replaces its allocations",
};

const noteOf = (annotations?: string[] | null): string | undefined => annotations?.map((each) => effects[each] ?? each).join(", ");

function fieldLines({ Type, Name, Old, New, Annotations }: FieldDiff, depth: number): Line[] {
  const note = noteOf(Annotations);
  const line = (change: Change, value: ComponentChildren): Line => ({ change, depth, text: [`${Name} = `, value || '""'] });
  if (Type === "None") return [];
  if (Type !== "Edited") return [{ ...line(Type, Type === "Added" ? New : Old), note }];
  if ((Old + New).includes("\n")) return [{ change: "Edited", depth, text: `${Name} =`, note }, ...textLines(Old, New, depth + 1)];
  const [before, after] = marked(Old, New);
  return [line("Deleted", before), { ...line("Added", after), note }];
}

function blockLines(diff: Diff, heading: string, depth: number): Line[] {
  if (diff.Type === "None") return [];
  return [
    { change: diff.Type, depth, text: heading, note: noteOf(diff.Annotations) },
    ...(diff.Fields ?? []).flatMap((field) => fieldLines(field, depth + 1)),
    ...(diff.Objects ?? []).flatMap((block) => blockLines(block, block.Name ?? "", depth + 1)),
    ...(diff.TaskGroups ?? []).flatMap((group) => blockLines(group, `group "${group.Name}"`, depth + 1)),
    ...(diff.Tasks ?? []).flatMap((task) => blockLines(task, `task "${task.Name}"`, depth + 1)),
  ];
}

export function JobDiff({ diff }: { diff: Diff }): JSX.Element {
  const lines = useMemo(() => blockLines(diff, `job "${diff.ID}"`, 0), [diff]);
  if (lines.length === 0) return <p class="padded muted">Nothing in the job changes.</p>;
  return (
    <div class="diff" tabIndex={0}>
      {lines.map(({ change, depth, text, note }, i) => (
        <div key={i} class={change.toLowerCase()}>
          <b>{marks[change]}</b>
          <span style={{ "--depth": depth }}>
            {text} {note && <em>{note}</em>}
          </span>
        </div>
      ))}
    </div>
  );
}
