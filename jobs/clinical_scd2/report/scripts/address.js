// The address holds all that the reader chose. Controls only change the address, and the page is drawn from it.

const view = {};
const watchers = [];
let typedIn = null;
const addressed = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");

/** Call `draw` whenever one of the view's `names` has changed. The rest of the page, and its focus, stay. */
const watch = (names, draw) => watchers.push({ names, draw });

/** Return what the address asks for. What it leaves out, or gets wrong, has its default. */
function readView() {
  const asked = Object.fromEntries(addressed());
  const to = isCovered(asked.to) ? asked.to : lastDay;
  const usual = [data.start, data.closed.findLast((day) => day < to)].filter((day) => day < to || to === lastDay);
  const measure = data.measures.find((each) => each.name === asked.column) ?? data.measures[0];
  return {
    to,
    from: [asked.from, ...usual, firstDay].find((day) => isCovered(day) && day <= to),
    measure,
    money: measure.legs ? measure : data.measures.find((each) => each.legs), // also while studies are counted
    changed: asked.changed,
    by: asked.by,
    leg: asked.leg,
    search: asked.search ?? "",
    scope: asked.scope,
    sort: asked.sort,
    study: studiesByKey.get(asked.study),
  };
}

/** Say what a link asks for that this report does not have. */
function showUnknown() {
  const { study, from, to } = Object.fromEntries(addressed());
  const days = [from, to].filter((day) => day && !isCovered(day));
  const notes = [
    study && !view.study && `This report does not list a study “${study}”.`,
    days.length && `This report covers ${dayOf(firstDay)} to ${dayOf(lastDay)}, and not “${days.join("” or “")}”.`,
  ].filter(Boolean);
  fill(byId("unknown"), notes.join(" ")).hidden = !notes.length;
}

function render() {
  const before = { ...view };
  Object.assign(view, readView());
  showUnknown();
  for (const { names, draw } of watchers) {
    if (!before.to || names.some((name) => view[name] !== before[name])) draw();
  }
}

/** Change the address. A null removes a name. What is typed in one `field` in one go is one step for Back. */
function go(changes, field = null) {
  const address = addressed();
  for (const [name, value] of Object.entries({ at: null, ...changes })) {
    if (value === null) address.delete(name);
    else address.set(name, value);
  }
  if (String(address) !== String(addressed())) {
    history[field && field === typedIn ? "replaceState" : "pushState"](null, "", `#${address}`);
    typedIn = field;
  }
  render();
}

function showSection(id) {
  const section = byId(id);
  section?.scrollIntoView();
  section?.querySelector("h2")?.focus({ preventScroll: true });
}

/** Complete a link, which names only what it changes or a section, before a browser can copy it or open it anew. */
function completed(anchor) {
  const own = (anchor.dataset.own ??= anchor.hash.slice(1));
  const changes = own.includes("=") ? Object.fromEntries(new URLSearchParams(own)) : { at: own };
  const { at, ...kept } = Object.fromEntries(addressed());
  anchor.href = `#${new URLSearchParams({ ...kept, ...changes })}`;
  return changes;
}

for (const name of ["pointerdown", "contextmenu", "click"]) {
  addEventListener(name, (event) => {
    const anchor = event.target.closest?.("a[href]");
    const changes = anchor && completed(anchor);
    if (!changes || name !== "click" || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
    if (changes.at) showSection(changes.at);
  });
}
addEventListener("focusout", () => (typedIn = null));
addEventListener("popstate", () => {
  typedIn = null;
  render();
});
addEventListener("submit", (event) => event.preventDefault());
