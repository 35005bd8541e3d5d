import { Plug, SquareTerminal, Unplug } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { url } from "../../api/client";
import { rights } from "../../api/session";
import { useUnsaved } from "../../lib/unsaved";
import { taskState } from "../../lib/state";
import { Card, Empty, Notice } from "../../parts/basics";
import { Button } from "../../parts/button";
import { Terminal } from "../../parts/lazy";
import { jobOf, useChosenTask, type OfAllocation } from "./tasks";

/** Splits a command at spaces, except inside quotes. */
const wordsOf = (command: string): string[] =>
  Array.from(command.matchAll(/"([^"]*)"|'([^']*)'|\S+/g), (word) => word[1] ?? word[2] ?? word[0]);

export function Shell({ allocation: a, task: named }: OfAllocation): JSX.Element {
  const [task, taskPicker] = useChosenTask(a, named);
  const [command, setCommand] = useState("/bin/sh");
  const [run, setRun] = useState<{ number: number; task: string; ending?: string }>();
  const name = task?.Name ?? "";
  const open = run && !run.ending;
  useUnsaved(!!open && "The terminal’s session ends, and so does what runs in it.");
  const denied =
    rights().lacksOnJob(jobOf(a), "alloc-exec") ??
    (task?.Driver === "raw_exec" ? rights().lacksOnJob(jobOf(a), "alloc-node-exec") : undefined) ??
    (taskState(a, name) === "running" ? undefined : `The task ${name} is not running.`);
  const connect = (): void => setRun({ number: (run?.number ?? 0) + 1, task: name });
  return (
    <Card
      aside={
        <>
          <input
            class="mono grow"
            aria-label="Command"
            value={command}
            disabled={open}
            onInput={(e) => setCommand(e.currentTarget.value)}
            onKeyDown={(e) => e.key === "Enter" && !denied && connect()}
          />
          {!open && taskPicker}
          {open ? (
            <Button label="Disconnect" icon={Unplug} onClick={() => setRun(undefined)} />
          ) : (
            <Button label="Connect" icon={Plug} kind="primary" denied={denied} onClick={connect} />
          )}
        </>
      }
    >
      {run?.ending && <Notice tone="quiet">{run.ending}</Notice>}
      {run ? (
        <Terminal
          key={run.number}
          path={url`client/allocation/${a.ID}/exec?task=${run.task}&command=${JSON.stringify(wordsOf(command))}`}
          onEnd={(ending) => setRun({ ...run, ending })}
        />
      ) : (
        <Empty icon={SquareTerminal} title={`A terminal in ${name}`}>
          {denied ?? "Press Connect to run the command inside the task, with its files, network and environment."}
        </Empty>
      )}
    </Card>
  );
}
