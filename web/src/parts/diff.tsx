// The difference between two versions of a job.
import type { JSX } from "preact";
import type { Change, Diff, FieldDiff } from "../api/types";

interface Line {
  change: Change;
  depth: number;
  text: string;
  note?: string;
}

const marks: Record<Change, string> = { Added: "+", Deleted: "−", Edited: " ", None: " " };

function fieldLines({ Type, Name, Old, New, Annotations }: FieldDiff, depth: number): Line[] {
  const line = (change: Change, value: string): Line => ({ change, depth, text: `${Name} = ${value || '""'}` });
  const lines =
    Type === "None" ? [] : Type === "Edited" ? [line("Deleted", Old), line("Added", New)] : [line(Type, Type === "Added" ? New : Old)];
  return lines.map((one, i) => (i === lines.length - 1 ? { ...one, note: Annotations?.join(", ") } : one));
}

function blockLines(diff: Diff, heading: string, depth: number): Line[] {
  if (diff.Type === "None") return [];
  return [
    { change: diff.Type, depth, text: heading, note: diff.Annotations?.join(", ") },
    ...(diff.Fields ?? []).flatMap((field) => fieldLines(field, depth + 1)),
    ...(diff.Objects ?? []).flatMap((block) => blockLines(block, block.Name ?? "", depth + 1)),
    ...(diff.TaskGroups ?? []).flatMap((group) => blockLines(group, `group "${group.Name}"`, depth + 1)),
    ...(diff.Tasks ?? []).flatMap((task) => blockLines(task, `task "${task.Name}"`, depth + 1)),
  ];
}

export function JobDiff({ diff }: { diff: Diff }): JSX.Element {
  const lines = blockLines(diff, `job "${diff.ID}"`, 0);
  if (lines.length === 0) return <p class="padded muted">Nothing in the job changes.</p>;
  return (
    <div class="diff">
      {lines.map(({ change, depth, text, note }, i) => (
        <div key={i} class={change.toLowerCase()}>
          <b>{marks[change]}</b>
          <span style={{ paddingLeft: `${2 * depth}ch` }}>
            {text} {note && <em>{note}</em>}
          </span>
        </div>
      ))}
    </div>
  );
}
