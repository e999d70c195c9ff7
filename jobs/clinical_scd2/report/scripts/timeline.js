// One study, in a dialog: what is unsettled, its versions, newest first, and who changed what and why.

const reportTitle = document.title;

/** Draw a study as it was on the second day. What came later is in its timeline too, and is marked so. */
function drawStudy(study) {
  const values = new Map();
  const days = study.timeline.map((entry) => timelineDay(entry, values));
  const state = stateOn(study, view.to);
  const facts = state.values.map((value, place) => {
    const { label, restless } = data.columns[place];
    const when = restless && view.to < lastDay && small("Its latest value");
    return element("div.cell", element("dt", label), element("dd", valueOf(value), when));
  });
  const used = study.timeline.flatMap(({ log = [] }) => log.map((entry) => entry.status));
  const amounts = data.measures.filter((measure) => measure.legs && !state.left);
  const wasSeen = state.changed || isAwaited(study);
  fill(byId("study-key"), study.key, wasSeen && state.left && tagOf(tagsOf({ study, ...state })[0]));
  fill(byId("study-title"), [data.title, data.listed[0]].map((place) => state.values[place]).filter(Boolean).join(" · "));
  const links = [
    study.heir && ["Since ", dayOf(study.heir.day), " it is ", studyLink(study.heir.key), "."],
    ...(study.earlier ?? []).map(({ key, day }) => ["On ", dayOf(day), " it took over from ", studyLink(key), "."]),
  ];
  fill(
    byId("story"),
    !wasSeen && element("p.notice", `It was not in the master yet on ${dayOf(view.to)}.`),
    amounts.map(({ label, place }) =>
      element("p.headline", element("strong", valueOf(state.values[place])), " ", element("span", `${label} on ${dayOf(view.to)}`)),
    ),
    links.map((parts) => parts && element("p.remark", parts)),
    view.to < lastDay && study.remarks.length && element("h3", `Unsettled on ${dayOf(lastDay)}`),
    study.remarks.map(([tag, text]) => element("p.remark", tagOf(tag).at(-1), " ", text)),
    element("ol.timeline", days.reverse()),
    element("dl.legend", meanings(used)),
    facts.length && element("h3", state.left ? "Last values" : `Values on ${dayOf(view.to)}`),
    element("dl", facts),
  );
}

/** Return one day's entry. `values` holds each column's value before that day, and is brought up to date. */
function timelineDay(entry, values) {
  entry.others?.forEach((value, at) => values.set(data.compared + at, value));
  const cells = (entry.cells ?? []).map(([place, value, amount]) => {
    const moved = amount ?? (values.has(place) && !data.columns[place].number && movedBy(place, values.get(place), value).text);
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
  const isLater = entry.day > view.to;
  const assumed = entry.version === 1 && entry.day < data.firstSeen;
  return element(
    `li${entry.version ? ".version" : ""}${isLater ? ".later" : ""}`,
    element("h3", dayOf(entry.day), entry.time && `, ${entry.time}`, " ", element("small", kind, assumed && `, assumed until ${dayOf(data.firstSeen)}`, isLater && `, after ${dayOf(view.to)}`)),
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

watch(["study", "to"], () => {
  document.title = view.study ? `${view.study.key}, ${reportTitle}` : reportTitle;
  document.documentElement.classList.toggle("one-study", Boolean(view.study));
  if (!view.study) return byId("study").close();
  drawStudy(view.study);
  if (!byId("study").open) byId("study").showModal();
  byId("story").focus(); // so that the keys scroll it
  byId("story").scrollTop = 0;
});

byId("leave").onclick = () => go({ study: null });
byId("study").onclose = () => byId("study").open || !view.study || go({ study: null });
// The dialog itself is only hit on its backdrop.
byId("study").onpointerdown = ({ target }) => target === byId("study") && go({ study: null });
