// The region that this tab looks at. It is in the address, so that a link leads to the same place.

/** It is empty for the region of the agent that serves the page. */
export const region = new URLSearchParams(location.search).get("region") ?? "";

/** Adds the region to a path of the API or of the console. */
export function inRegion(path: string): string {
  if (!region || /[?&]region=/.test(path)) return path;
  return `${path}${path.includes("?") ? "&" : "?"}region=${encodeURIComponent(region)}`;
}

/** The page is loaded anew, so that nothing read in one region is shown in the next. */
export function switchRegion(name: string): void {
  location.assign(`/ui/?region=${encodeURIComponent(name)}`);
}
