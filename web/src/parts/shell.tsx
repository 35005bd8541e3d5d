// What surrounds every page: navigation, keys, and the state of the connection.
import { ChevronDown, ChevronUp, ExternalLink, FilePlus, Menu, Moon, Search, Sun, UserRound, WifiOff } from "lucide-preact";
import { Fragment, type JSX } from "preact";
import { useLocation } from "preact-iso/router";
import { useEffect, useState } from "preact/hooks";
import { connection, lostAt } from "../api/live";
import { useQuery } from "../api/query";
import { useInUse } from "../api/reads";
import { inRegion, region, switchRegion } from "../api/region";
import { agent, session } from "../api/session";
import { distinct, toTheSecond } from "../lib/format";
import { isWebAddress, to } from "../lib/links";
import { switchTheme, theme } from "../lib/theme";
import { leave } from "../lib/unsaved";
import logo from "../logo.svg";
import { Dialogs } from "./action";
import type { Parent } from "./basics";
import { Toast } from "./button";
import { Jump, type Place } from "./jump";
import { isCurrent, sections } from "./menu";

const pages: Place[] = [
  ...sections.map((s) => ({ ...s, kind: s.key && `g ${s.key}` })),
  { label: "Run a job", href: "/ui/jobs/run", icon: FilePlus },
];

function useShortcuts(jump: (open: boolean) => void): void {
  const { route } = useLocation();
  useEffect(() => {
    let before = "";
    function onKeyDown(event: KeyboardEvent): void {
      const target = event.target as HTMLElement;
      const chord = event.ctrlKey || event.metaKey;
      const free = !target.closest("input, textarea, select, form, dialog, [contenteditable]") && !chord && !event.altKey;
      const section = free && before === "g" && sections.find(({ key }) => key === event.key);
      before = free ? event.key : "";
      if ((chord && event.key === "k" && !target.closest(".xterm")) || (free && event.key === "/")) {
        event.preventDefault();
        jump(true);
      } else if (section) {
        leave(() => route(section.href));
      }
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, [jump, route]);
}

function Navigation({ inUse }: { inUse: string[] }): JSX.Element {
  const { path } = useLocation();
  const [all, setAll] = useState(false);
  const ui = agent.value?.UI;
  const outside = Object.entries({ Consul: ui?.Consul.BaseUIURL ?? "", Vault: ui?.Vault.BaseUIURL ?? "" }).filter(([, href]) =>
    isWebAddress(href),
  );
  const shown = sections.filter((section) => all || !section.once || inUse.includes(section.once) || isCurrent(section, path));
  return (
    <nav aria-label="Sections">
      {shown.map((section, i) => (
        <Fragment key={section.href}>
          {section.group !== (shown[i - 1]?.group ?? "") && <small>{section.group}</small>}
          <a href={inRegion(section.href)} aria-current={isCurrent(section, path) ? "page" : undefined}>
            <section.icon />
            {section.label}
          </a>
        </Fragment>
      ))}
      {outside.map(([label, href]) => (
        <a key={label} href={href} target="_blank" rel="noreferrer">
          <ExternalLink />
          {label}
        </a>
      ))}
      <button type="button" aria-expanded={all} onClick={() => setAll(!all)}>
        {all ? <ChevronUp /> : <ChevronDown />}
        {all ? "Less" : "More"}
      </button>
    </nav>
  );
}

/** It shows only where there is a choice. */
function RegionSwitch({ current = region }: { current?: string }): JSX.Element | null {
  const regions = distinct([current, ...(useQuery<string[]>("regions", { every: 30_000, home: true }).data ?? [])]).filter(Boolean);
  if (regions.length < 2) return null;
  return (
    <select aria-label="Region" value={current} onChange={(e) => switchRegion(e.currentTarget.value)}>
      {regions.map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}

function Footer(): JSX.Element {
  const who = session.value;
  const [tone, word] = {
    live: ["good", "Live"],
    lost: ["bad", "Not connected"],
    polling: ["warn", "Not live"],
    connecting: ["quiet", "Connecting"],
  }[connection.value];
  return (
    <footer>
      <a href={to.signIn}>
        <UserRound />
        <span>{who?.kind === "token" ? who.token?.Name || "Signed in" : who?.kind === "open" ? "Open access" : "Sign in"}</span>
      </a>
      <div class="row spread">
        <span class={`check ${tone}`}>{word}</span>
        <small class="grow">{agent.value?.Version.Caravan}</small>
        <button type="button" class="button plain" aria-label={theme.value === "dark" ? "Light theme" : "Dark theme"} onClick={switchTheme}>
          {theme.value === "dark" ? <Sun /> : <Moon />}
        </button>
      </div>
    </footer>
  );
}

export function Shell({ children }: Parent): JSX.Element {
  const { path } = useLocation();
  const [jumping, setJumping] = useState(false);
  const [menuOpen, setMenuOpen] = useState(false);
  useShortcuts(setJumping);
  useEffect(() => setMenuOpen(false), [path]);
  const inUse = useInUse();
  const label = agent.value?.UI.Label;
  return (
    <div class="shell">
      <a class="skip button" href="#content">
        Skip to the content
      </a>
      <aside class={menuOpen ? "open" : ""}>
        <div class="brand">
          <a href="/ui/">
            <img src={logo} alt="" width={26} height={26} />
            Caravan
          </a>
          {label?.Text && (
            <span class="tag" style={{ backgroundColor: label.BackgroundColor, color: label.TextColor }}>
              {label.Text}
            </span>
          )}
          <button type="button" class="button plain menu" aria-label="Menu" aria-expanded={menuOpen} onClick={() => setMenuOpen(!menuOpen)}>
            <Menu />
          </button>
        </div>
        <RegionSwitch current={inUse?.Region} />
        <button type="button" class="jump-button" onClick={() => setJumping(true)}>
          <Search />
          Jump to…
          <kbd>/</kbd>
        </button>
        <Navigation inUse={inUse?.Names ?? []} />
        <Footer />
      </aside>
      <div class="beside">
        {connection.value === "lost" && (
          <div class="banner" role="alert">
            <WifiOff />
            The connection to the cluster is lost, so this page is as it was at {toTheSecond(lostAt.value)}. Trying again…
          </div>
        )}
        <main id="content" tabIndex={-1} class={connection.value === "lost" ? "old" : ""}>
          {children}
        </main>
      </div>
      {jumping && <Jump pages={pages} onClose={() => setJumping(false)} />}
      <Dialogs />
      <Toast />
    </div>
  );
}
