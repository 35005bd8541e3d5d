import type { JSX } from "preact";
import { Logs } from "../../parts/logs";
import { jobOf, useChosenTask, type OfAllocation } from "./tasks";

export function TaskLogs({ allocation: a, task: named }: OfAllocation): JSX.Element {
  const [task, taskPicker] = useChosenTask(a, named);
  return (
    <Logs job={jobOf(a)} allocID={a.ID} task={task?.Name}>
      {taskPicker}
    </Logs>
  );
}
