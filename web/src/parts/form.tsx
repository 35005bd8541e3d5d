import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { messageOf } from "../api/client";
import { announce } from "../api/live";
import { Notice, type Parent } from "./basics";

interface Props extends Parent {
  label: string;
  /** Further buttons. */
  beside?: ComponentChildren;
  submit: () => Promise<void>;
}

/** A form in a page. If it fails, it shows why and keeps what was typed. */
export function Form({ label, beside, submit, children }: Props): JSX.Element {
  const [{ busy, error }, setState] = useState<{ busy?: boolean; error?: string }>({});
  function onSubmit(event: Event): void {
    event.preventDefault();
    setState({ busy: true });
    submit().then(
      () => {
        setState({});
        announce();
      },
      (failure: unknown) => setState({ error: messageOf(failure) }),
    );
  }
  return (
    <form class="padded stack" onSubmit={onSubmit}>
      {children}
      {error && <Notice>{error}</Notice>}
      <div class="row">
        <button type="submit" class="button primary" disabled={busy}>
          {label}
        </button>
        {beside}
      </div>
    </form>
  );
}
