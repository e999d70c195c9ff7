// One study, in a dialog: what is unsettled, its versions, newest first, and who changed what and why.

const reportTitle = document.title;

function drawStudy(study) {
  const values = new Map();
  const days = study.timeline.map((entry) => timelineDay(entry, values));
  const facts = data.columns.map(({ label }, place) =>
    element("div.cell", element("dt", label), element("dd", valueOf(study.values[place]))),
  );
  const used = study.timeline.flatMap(({ log = [] }) => log.map((entry) => entry.status));
  const { left } = stateOn(study, lastDay);
  const amounts = data.measures.filter((measure) => measure.legs && !left);
  fill(byId("study-key"), study.key, left && tagOf("left"));
  fill(
    byId("story"),
    amounts.map(({ label, place }) =>
      element("p.headline", element("strong", valueOf(study.values[place])), " ", element("span", label)),
    ),
    study.remarks.map(([tag, text]) => element("p.remark", tagOf(tag).at(-1), " ", text)),
    element("ol.timeline", days.reverse()),
    element("dl.legend", meanings(used)),
    element("h3", left ? "Last values" : `Values on ${dayOf(lastDay)}`),
    element("dl", facts),
  );
}

/** Return one day's entry. `values` holds each column's value before that day, and is brought up to date. */
function timelineDay(entry, values) {
  const cells = (entry.cells ?? []).map(([place, value, moved]) => {
    const before = values.has(place) && [element("span.before", valueOf(values.get(place))), " → "];
    const isLong = `${values.get(place) ?? ""}${value}`.length > 70;
    values.set(place, value);
    return element(
      isLong ? "div.cell.long" : "div.cell",
      element("span.before", data.columns[place].label),
      element("span", before, element("b", valueOf(value)), moved && [" ", element("span.moved", moved)]),
    );
  });
  const kind = entry.version ? `version ${entry.version}` : entry.left ? "left" : "no new version";
  const assumed = entry.version === 1 && entry.day < data.firstSeen;
  return element(
    entry.version ? "li.version" : "li",
    element("h3", dayOf(entry.day), " ", element("small", kind, assumed && `, assumed until ${dayOf(data.firstSeen)}`)),
    cells,
    (entry.log ?? []).map(logEntry),
  );
}

function logEntry(entry) {
  const isVoid = ["replaced", "retracted"].includes(entry.status);
  const people = [
    entry.requester && `requested by ${entry.requester}`,
    entry.approver && `approved by ${entry.approver}`,
  ];
  return element(
    "div.logged",
    element("p", element(isVoid ? "s" : "span", entry.action), tagOf(entry.status)),
    element("p", entry.reason && [element("q", entry.reason), " "], people.filter(Boolean).join(", ")),
    small(entry.reference && `reference ${entry.reference}`, entry.notes),
    small(entry.file, entry.recorded),
    small(entry.withdrawn),
  );
}

watch(["study"], () => {
  document.title = view.study ? `${view.study.key}, ${reportTitle}` : reportTitle;
  document.documentElement.classList.toggle("one-study", Boolean(view.study));
  if (!view.study) return byId("study").close();
  drawStudy(view.study);
  if (!byId("study").open) byId("study").showModal();
  byId("story").scrollTop = 0;
});

byId("leave").onclick = () => go({ study: null });
byId("study").onclose = () => byId("study").open || !view.study || go({ study: null });
// The dialog itself is only hit on its backdrop.
byId("study").onpointerdown = ({ target }) => target === byId("study") && go({ study: null });
