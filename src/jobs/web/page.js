// Keeps the page of jobs fresh. Only sections that have changed are replaced, so that the others can be read and clicked.
const EVERY_MS = 1000;

async function refresh() {
  // An address with credentials in it can't be fetched, and the browser has them already.
  const response = await fetch(location.origin + location.pathname);
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  const main = document.querySelector("main");
  for (const section of fresh.querySelectorAll("section")) {
    const shown = document.getElementById(section.id);
    if (!shown.isEqualNode(section)) shown.replaceWith(section);
  }
  if (!fresh.querySelector(":scope > p")) main.querySelector(":scope > p")?.remove();
}

async function poll() {
  if (!document.hidden) {
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(poll, EVERY_MS);
}

setTimeout(poll, EVERY_MS);
