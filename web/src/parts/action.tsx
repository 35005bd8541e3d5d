// Buttons that change the cluster: they ask first, say why they are off, and keep what was typed.
import { signal } from "@preact/signals";
import { CircleAlert, CircleCheck, X, type LucideIcon } from "lucide-preact";
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../api/client";
import { announce } from "../api/live";
import type { Denial } from "../api/rights";
import { Notice, type Parent } from "./basics";

const toast = signal<{ text: string; tone: "good" | "bad" } | undefined>(undefined);

/** Good news goes away by itself. */
export function tell(text: string, tone: "good" | "bad" = "good"): void {
  const shown = (toast.value = { text, tone });
  if (tone === "good") setTimeout(() => toast.peek() === shown && (toast.value = undefined), 4000);
}

export function Toast(): JSX.Element {
  const shown = toast.value;
  return (
    <div aria-live="polite">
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

interface ButtonProps {
  label: string;
  icon?: LucideIcon;
  kind?: "primary" | "danger" | "plain";
  denied?: Denial;
}

export function Button({
  label,
  icon: Icon,
  kind,
  denied,
  busy,
  href,
  onClick,
}: ButtonProps & { busy?: boolean; href?: string; onClick?: () => void }): JSX.Element {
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
  // A denied button still takes focus and taps, which is how a keyboard or a phone learns the reason.
  return (
    <button
      type="button"
      class={`button ${kind ?? ""}`}
      disabled={busy}
      aria-disabled={!!denied}
      title={denied}
      onClick={denied ? () => tell(denied, "bad") : onClick}
    >
      {content}
    </button>
  );
}

export function Modal({
  label,
  kind = "",
  onClose,
  children,
}: Parent & { label: string; kind?: string; onClose: () => void }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close(); // gives the focus back
  }, []);
  return (
    <dialog
      ref={dialog}
      class={kind}
      aria-label={label}
      // The event of a removed dialog comes late, and would close the next one.
      onClose={(e) => e.currentTarget.isConnected && onClose()}
      onMouseDown={(e) => kind === "jump" && e.target === dialog.current && onClose()}
    >
      {children}
    </dialog>
  );
}

export interface Attempt {
  /** The text of a field in the dialog. A ticked box has "on". */
  field: (name: string) => string;
  progress: (text: string) => void;
  /** It is aborted when the dialog closes. */
  signal: AbortSignal;
}

interface ActionProps extends ButtonProps, Parent {
  /** With a question, a dialog asks it and shows the children. */
  question?: string;
  /** Returns what to tell the user. */
  run: (attempt: Attempt) => Promise<string>;
}

function Question({ question = "", label, kind, run, children, onClose }: ActionProps & { onClose: () => void }): JSX.Element {
  const [state, setState] = useState<{ busy?: boolean; progress?: string; error?: string }>({});
  const [closed] = useState(() => new AbortController());
  useLayoutEffect(() => () => closed.abort(), [closed]);

  async function submit(form: HTMLFormElement): Promise<void> {
    const data = new FormData(form);
    const field = (name: string): string => (data.get(name) as string | null) ?? "";
    setState({ busy: true });
    try {
      tell(await run({ field, signal: closed.signal, progress: (progress) => setState({ busy: true, progress }) }));
      onClose();
    } catch (error) {
      if (closed.signal.aborted) tell(messageOf(error), "bad");
      setState({ error: messageOf(error) });
    }
    announce();
  }

  return (
    <Modal label={question} onClose={onClose}>
      <form
        onSubmit={(e) => {
          e.preventDefault();
          void submit(e.currentTarget);
        }}
      >
        <h2>{question}</h2>
        {children}
        {state.progress && <Notice tone="busy">{state.progress}</Notice>}
        {state.error && <Notice>{state.error}</Notice>}
        <footer>
          <Button label="Cancel" onClick={onClose} />
          <button type="submit" class={kind === "danger" ? "button primary danger" : "button primary"} disabled={state.busy}>
            {label}
          </button>
        </footer>
      </form>
    </Modal>
  );
}

export function Action(props: ActionProps): JSX.Element {
  const [active, setActive] = useState(false);
  async function runAtOnce(): Promise<void> {
    try {
      tell(await props.run({ field: () => "", progress: tell, signal: new AbortController().signal }));
    } catch (error) {
      tell(messageOf(error), "bad");
    }
    setActive(false);
    announce();
  }
  const start = (): void => {
    setActive(true);
    if (!props.question) void runAtOnce();
  };
  return (
    <>
      <Button
        label={props.label}
        icon={props.icon}
        kind={props.kind}
        denied={props.denied}
        busy={active && !props.question}
        onClick={start}
      />
      {active && props.question && <Question {...props} onClose={() => setActive(false)} />}
    </>
  );
}

export function Field({ label, hint, children }: Parent & { label: string; hint?: ComponentChildren }): JSX.Element {
  return (
    <label class="field">
      <span>{label}</span>
      {children}
      {hint && <small>{hint}</small>}
    </label>
  );
}

export function Tick({ name, children }: Parent & { name: string }): JSX.Element {
  return (
    <label class="tick">
      <input type="checkbox" name={name} />
      {children}
    </label>
  );
}
