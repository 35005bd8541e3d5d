// Buttons, and the message that says what one did.
import { signal } from "@preact/signals";
import { CircleAlert, CircleCheck, X, type LucideIcon } from "lucide-preact";
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Denial } from "../api/rights";

const toast = signal<{ text: string; tone: "good" | "bad" } | undefined>(undefined);

/** Good news goes away by itself. */
export function tell(text: string, tone: "good" | "bad" = "good"): void {
  const shown = (toast.value = { text, tone });
  if (tone === "good") setTimeout(() => toast.peek() === shown && (toast.value = undefined), 4000);
}

/** Bad news belongs to the page on which it came. */
export function dropBadNews(): void {
  if (toast.peek()?.tone === "bad") toast.value = undefined;
}

export function Toast(): JSX.Element {
  const shown = toast.value;
  return (
    <div role="status">
      {shown && (
        <div class={`toast ${shown.tone}`}>
          {shown.tone === "good" ? <CircleCheck /> : <CircleAlert />}
          <span>{shown.text}</span>
          <button type="button" class="button plain" aria-label="Dismiss" onClick={() => (toast.value = undefined)}>
            <X />
          </button>
        </div>
      )}
    </div>
  );
}

/** The second click of a double click is meant for what the first one met, which may be gone. */
export const isRepeat = (event: MouseEvent): boolean => event.detail > 1;

/** Whether a label has changed so lately that a press was meant for the one before. */
function useJustChanged(label: string): boolean {
  const [seen, setSeen] = useState(label);
  useEffect(() => {
    const timer = setTimeout(() => setSeen(label), 500);
    return () => clearTimeout(timer);
  }, [label]);
  return seen !== label;
}

export interface ButtonProps {
  label: string;
  icon?: LucideIcon;
  kind?: "primary" | "danger" | "plain";
  denied?: Denial;
}

interface Props extends ButtonProps {
  busy?: boolean;
  href?: string;
  onClick?: () => void;
}

export function Button({ label, icon: Icon, kind, denied, busy, href, onClick }: Props): JSX.Element {
  const waits = useJustChanged(label) || busy;
  const content = (
    <>
      {Icon && <Icon />}
      {label}
    </>
  );
  if (href && !denied) {
    return (
      <a class={`button ${kind ?? ""}`} href={href}>
        {content}
      </a>
    );
  }
  function press(event: MouseEvent): void {
    if (denied) tell(denied, "bad");
    else if (!waits && !isRepeat(event)) onClick?.();
  }
  // One that is off still takes focus and taps, which is how a keyboard or a phone learns the reason.
  return (
    <button
      type="button"
      class={`button ${kind ?? ""} ${denied || busy ? "off" : ""}`}
      aria-disabled={!!denied || waits}
      title={denied}
      onClick={press}
    >
      {content}
    </button>
  );
}
