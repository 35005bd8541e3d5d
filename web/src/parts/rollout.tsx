// A deployment's progress, and the ways to steer it.
import { Ban, ChevronsUp, Pause, Play } from "lucide-preact";
import type { JSX } from "preact";
import { url } from "../api/client";
import { rights } from "../api/session";
import type { Deployment, RolloutGroup } from "../api/types";
import { plural } from "../lib/format";
import { isActive } from "../lib/state";
import { Action, type Attempt } from "./action";
import { Bar, Time } from "./basics";

const awaitsPromotion = (group: RolloutGroup): boolean => group.DesiredCanaries > 0 && !group.Promoted;

export function RolloutProgress({ rollout }: { rollout: Deployment }): JSX.Element {
  return (
    <div class="stack tight">
      {Object.entries(rollout.TaskGroups ?? {}).map(([name, group]) => {
        const { HealthyAllocs: healthy, UnhealthyAllocs: unhealthy, DesiredTotal: total } = group;
        const starting = Math.max(0, group.PlacedAllocs - healthy - unhealthy);
        const words = [
          `${healthy} of ${total} healthy`,
          starting > 0 && `${starting} ${isActive(rollout) ? "starting" : "not yet healthy when it ended"}`,
          unhealthy > 0 && `${unhealthy} unhealthy`,
          awaitsPromotion(group) && plural(group.DesiredCanaries, "canary", "canaries"),
        ].filter(Boolean);
        const due =
          rollout.Status === "running" && healthy < (awaitsPromotion(group) ? group.DesiredCanaries : total) && group.RequireProgressBy;
        return (
          <div key={name} class="progress">
            <div class="row spread">
              <strong>{name}</strong>
              <span class="muted">
                {words.join(" · ")}
                {due && (
                  <>
                    {" · deadline "}
                    <Time at={due} />
                  </>
                )}
              </span>
            </div>
            <Bar
              parts={[
                ["good", healthy],
                ["bad", unhealthy],
                [isActive(rollout) ? "busy" : "quiet", starting],
              ]}
              total={Math.max(total, group.PlacedAllocs)}
              label={words.join(", ")}
            />
          </div>
        );
      })}
    </div>
  );
}

export function RolloutActions({ rollout }: { rollout: Deployment }): JSX.Element | null {
  if (!isActive(rollout)) return null;
  const groups = Object.values(rollout.TaskGroups ?? {});
  const onTrial = groups.filter(awaitsPromotion);
  const unready = onTrial.some((group) => group.HealthyAllocs < group.DesiredCanaries) ? "The canaries are not healthy yet." : undefined;
  const paused = rollout.Status === "paused";
  const lacks = (capability: string): string | undefined =>
    rights().lacksOnJob({ Namespace: rollout.Namespace, ID: rollout.JobID }, "submit-job", capability);
  const steer =
    (how: string, body: object, news: string) =>
    async ({ put }: Attempt): Promise<string> => {
      await put(url`deployment/${how}/${rollout.ID}?namespace=${rollout.Namespace}`, body);
      return `Version ${rollout.JobVersion} of ${rollout.JobID} ${news}.`;
    };
  return (
    <>
      {onTrial.length > 0 && (
        <Action
          label="Promote"
          icon={ChevronsUp}
          kind="primary"
          denied={lacks("promote-deployment") ?? unready}
          question={`Promote version ${rollout.JobVersion} of ${rollout.JobID}?`}
          run={steer("promote", { All: true }, "is promoted")}
        >
          <p>The canaries stay, and the other allocations are replaced by this version.</p>
        </Action>
      )}
      <Action
        label={paused ? "Resume" : "Pause"}
        icon={paused ? Play : Pause}
        denied={lacks("pause-deployment")}
        run={steer("pause", { Pause: !paused }, paused ? "rolls out again" : "is paused")}
      />
      <Action
        label="Fail"
        icon={Ban}
        kind="danger"
        denied={lacks("fail-deployment")}
        question={`Fail the rollout of version ${rollout.JobVersion} of ${rollout.JobID}?`}
        run={steer("fail", {}, "is marked as failed")}
      >
        <p>
          No further allocation is replaced.{" "}
          {groups.some((group) => group.AutoRevert)
            ? "The job goes back to its last stable version."
            : "Those that were replaced stay until you revert."}
        </p>
      </Action>
    </>
  );
}
