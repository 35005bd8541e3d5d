import type { JSX } from "preact";
import type { Allocation, JobName, Task } from "../../api/types";
import { useParams } from "../../lib/links";

export interface OfAllocation {
  allocation: Allocation;
  /** What one of Nomad's addresses names in its path: a task, and a file. */
  task?: string;
  file?: string;
}

export const jobOf = (a: Allocation): JobName => ({ Namespace: a.Namespace, ID: a.JobID });

export const tasksOf = (a: Allocation): Task[] => a.Job?.TaskGroups?.find((group) => group.Name === a.TaskGroup)?.Tasks ?? [];

/** The task that the address names, or else the main one, and the control that picks another. */
export function useChosenTask(a: Allocation, named?: string): [Task | undefined, JSX.Element | false] {
  const [params, change] = useParams();
  const tasks = tasksOf(a);
  const task = tasks.find(({ Name }) => Name === (params.task ?? named)) ?? tasks.find(({ Lifecycle }) => !Lifecycle) ?? tasks[0];
  return [
    task,
    tasks.length > 1 && (
      <select aria-label="Task" value={task?.Name} onChange={(e) => change({ task: e.currentTarget.value })}>
        {tasks.map(({ Name }) => (
          <option key={Name}>{Name}</option>
        ))}
      </select>
    ),
  ];
}
