// Work that leaving the page would lose. Links, Back, shortcuts and a reload all ask first.
import { signal } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";

const holds = new Set<{ loss: string }>();

/** What the user is being asked about. */
export const leaving = signal<{ loss: string; go: () => void } | undefined>(undefined);

/** While loss is not false, leaving asks first, and says it. */
export function useUnsaved(loss: string | false): void {
  useLayoutEffect(() => {
    if (!loss) return;
    const hold = { loss };
    holds.add(hold);
    return () => holds.delete(hold);
  }, [loss]);
}

let consented = false;

/** Goes at once if nothing would be lost. */
export function leave(go: () => void): void {
  const [hold] = holds;
  if (hold) leaving.value = { loss: hold.loss, go };
  else go();
}

let here = location.href;

/** Notes the address to come back to, if Back is not to be followed. */
export function arrive(): void {
  here = location.href;
  consented = false;
}

function consent(go: () => void): void {
  leave(() => {
    consented = true;
    go();
  });
}

function onClick(event: MouseEvent): void {
  const link = (event.target as Element).closest("a");
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey || link?.target || link?.download;
  if (holds.size === 0 || consented || !link?.pathname.startsWith("/ui/") || link.hash || opensElsewhere) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  const href = link.pathname + link.search; // the router takes no whole address
  consent(() => {
    const again = document.body.appendChild(Object.assign(document.createElement("a"), { href }));
    again.click();
    again.remove();
    consented = false;
  });
}

function onBack(event: PopStateEvent): void {
  if (holds.size === 0 || consented || location.href.split("#")[0] === here.split("#")[0]) return;
  event.stopImmediatePropagation();
  history.pushState(null, "", here);
  consent(() => history.back());
}

/** It must be called before the router listens. */
export function guardUnsavedWork(): void {
  addEventListener("click", onClick, true);
  addEventListener("popstate", onBack, true);
  addEventListener("beforeunload", (event) => holds.size > 0 && event.preventDefault());
}
