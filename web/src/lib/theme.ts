// Light and dark. The system decides until the user has.
import { computed, effect, signal } from "@preact/signals";

const themeKey = "caravan.theme";
const systemDark = matchMedia("(prefers-color-scheme: dark)");
const system = signal(systemDark.matches ? "dark" : "light");
const chosen = signal(localStorage.getItem(themeKey));

systemDark.addEventListener("change", () => (system.value = systemDark.matches ? "dark" : "light"));

export const theme = computed(() => chosen.value ?? system.value);

effect(() => {
  document.documentElement.dataset.theme = theme.value;
});

export function switchTheme(): void {
  const next = theme.value === "dark" ? "light" : "dark";
  chosen.value = next === system.value ? null : next;
  if (chosen.value) localStorage.setItem(themeKey, next);
  else localStorage.removeItem(themeKey);
}

/** A colour of the style sheet, for what draws itself. */
export const colour = (name: string): string => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** What the content security policy asks of a style sheet that a script makes. */
export const styleNonce = document.querySelector<HTMLMetaElement>("meta[name=style-nonce]")?.nonce ?? "";
