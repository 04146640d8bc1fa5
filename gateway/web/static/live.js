// Keeps a page current: when the server says that something changed, fetch it again and merge.

const region = document.querySelector("[data-stream]");
const notice = document.getElementById("notice");
const served = new WeakMap();
let source, noticeTimer, fetching, again;

export const parse = html => new DOMParser().parseFromString(html, "text/html");

export function tell(text) {
  clearTimeout(noticeTimer);
  notice.replaceChildren();
  if (!text) return;
  notice.append(Object.assign(document.createElement("p"), { textContent: text }));
  noticeTimer = setTimeout(tell, 4000 + 40 * text.length);
}

function remember(parent) {
  for (const child of parent.children) {
    served.set(child, child.outerHTML);
    if ("keyed" in child.dataset) remember(child);
  }
}

// A part that the server drew as before is left alone, with its focus, selection and open folds.
function merge(parent, fresh) {
  const old = new Map([...parent.children].map(child => [child.dataset.key, child]));
  const wanted = [...fresh.children].map(child => {
    const present = child.dataset.key && old.get(child.dataset.key);
    if (present && served.get(present) === child.outerHTML) return present;
    const kept = present && "keyed" in child.dataset;
    served.set(kept ? present : child, child.outerHTML);
    if (kept) merge(present, child);
    else if ("keyed" in child.dataset) remember(child);
    return kept ? present : child;
  });
  for (const child of [...parent.children]) if (!wanted.includes(child)) child.remove();
  wanted.forEach((child, at) => {
    if (parent.children[at] !== child) parent.insertBefore(child, parent.children[at] ?? null);
  });
}

export async function refresh() {
  again = fetching;
  if (fetching) return;
  fetching = true;
  try {
    const response = await fetch(location.href, { headers: { "X-Refresh": "1" } });
    if (response.status === 401) return tell("You are signed out. Sign in again to go on.");
    const fresh = parse(await response.text()).querySelector("[data-stream]");
    if (!fresh) return;
    region.dispatchEvent(new Event("beforemerge"));
    region.dataset.stamp = fresh.dataset.stamp;
    merge(region, fresh);
    region.dispatchEvent(new Event("merged"));
  } catch {
    // The gateway is restarting. The stream connects again by itself, and that brings us back.
  } finally {
    fetching = false;
    if (again) refresh();
  }
}

// A browser allows few connections to one host, so a tab in the background gives its own up.
function listen() {
  source?.close();
  if (document.hidden) return;
  source = new EventSource(region.dataset.stream);
  source.onmessage = event => event.data !== region.dataset.stamp && refresh();
  source.onerror = ({ target }) => {
    if (target.readyState !== EventSource.CLOSED) return;
    refresh();
    setTimeout(listen, 10000);
  };
}

if (notice.textContent) tell(notice.textContent);
if (region) {
  remember(region);
  listen();
  document.addEventListener("visibilitychange", listen);
}
