// What surrounds every page: navigation, keys, and the state of the connection.
import {
  Briefcase,
  Cpu,
  Database,
  ExternalLink,
  FilePlus,
  KeyRound,
  LayoutDashboard,
  ListChecks,
  Menu,
  Moon,
  Network,
  Search,
  Server,
  Sun,
  UserRound,
  Waypoints,
  WifiOff,
} from "lucide-preact";
import type { JSX } from "preact";
import { useLocation } from "preact-iso/router";
import { useEffect, useState } from "preact/hooks";
import { connection } from "../api/live";
import { agent, session } from "../api/session";
import { isWebAddress, to } from "../lib/links";
import { switchTheme, theme } from "../lib/theme";
import logo from "../logo.svg";
import { Toast } from "./action";
import type { Parent } from "./basics";
import { Jump, type Place } from "./jump";

/** "g" and then the key leads to a section. Its other paths count as its own. */
const sections: (Place & { key: string; also?: string })[] = [
  { label: "Overview", href: "/ui/", icon: LayoutDashboard, key: "o" },
  { label: "Jobs", href: "/ui/jobs", icon: Briefcase, key: "j", also: "/ui/allocations" },
  { label: "Nodes", href: "/ui/clients", icon: Cpu, key: "n" },
  { label: "Servers", href: "/ui/servers", icon: Server, key: "r" },
  { label: "Services", href: "/ui/services", icon: Waypoints, key: "s" },
  { label: "Mesh", href: "/ui/mesh", icon: Network, key: "m" },
  { label: "Variables", href: "/ui/variables", icon: KeyRound, key: "v" },
  { label: "Key-value", href: "/ui/kv", icon: Database, key: "k" },
  { label: "Evaluations", href: "/ui/evaluations", icon: ListChecks, key: "e" },
];

const pages: Place[] = [
  ...sections.map((s) => ({ ...s, kind: `g ${s.key}` })),
  { label: "Run a job", href: "/ui/jobs/run", icon: FilePlus },
];

function useShortcuts(jump: (open: boolean) => void): void {
  const { route } = useLocation();
  useEffect(() => {
    let before = "";
    function onKeyDown(event: KeyboardEvent): void {
      const target = event.target as HTMLElement;
      const chord = event.ctrlKey || event.metaKey;
      const free = !target.closest("input, textarea, select, dialog, [contenteditable]") && !chord && !event.altKey;
      const section = free && before === "g" && sections.find(({ key }) => key === event.key);
      before = free ? event.key : "";
      if ((chord && event.key === "k" && !target.closest(".xterm")) || (free && event.key === "/")) {
        event.preventDefault();
        jump(true);
      } else if (section) {
        route(section.href);
      }
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, [jump, route]);
}

function Navigation(): JSX.Element {
  const { path } = useLocation();
  const ui = agent.value?.UI;
  const outside = Object.entries({ Consul: ui?.Consul.BaseUIURL ?? "", Vault: ui?.Vault.BaseUIURL ?? "" }).filter(([, href]) =>
    isWebAddress(href),
  );
  return (
    <nav aria-label="Sections">
      {sections.map(({ label, href, icon: Icon, also }) => {
        const current = href === "/ui/" ? path === "/ui" : path.startsWith(href) || (also && path.startsWith(also));
        return (
          <a key={href} href={href} aria-current={current ? "page" : undefined}>
            <Icon />
            {label}
          </a>
        );
      })}
      {outside.map(([label, href]) => (
        <a key={label} href={href} target="_blank" rel="noreferrer">
          <ExternalLink />
          {label}
        </a>
      ))}
    </nav>
  );
}

function Footer(): JSX.Element {
  const who = session.value;
  const [tone, word] = { live: ["good", "Live"], lost: ["bad", "Not connected"], connecting: ["quiet", "Not live"] }[connection.value];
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
        <button type="button" class="jump-button" onClick={() => setJumping(true)}>
          <Search />
          Jump to…
          <kbd>/</kbd>
        </button>
        <Navigation />
        <Footer />
      </aside>
      <div class="beside">
        {connection.value === "lost" && (
          <div class="banner" role="alert">
            <WifiOff />
            The connection to the cluster is lost, so this page may be out of date. Trying again…
          </div>
        )}
        <main id="content" tabIndex={-1}>
          {children}
        </main>
      </div>
      {jumping && <Jump pages={pages} onClose={() => setJumping(false)} />}
      <Toast />
    </div>
  );
}
