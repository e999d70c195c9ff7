"use strict";
// One study: its versions, newest first, each with who changed what and why.

function showTimeline(study) {
  const values = new Map();
  const days = study.timeline.map((entry) => timelineDay(entry, values));
  const facts = data.columns.flatMap((column, place) => [
    element("dt", column.label),
    element("dd", valueOf(study.values[place])),
  ]);
  byId("study").replaceChildren(
    element(
      "div.bar",
      element("h2", study.key),
      study.left && element("span.tag", "left the master"),
      study.ahead && element("span.tag.warm", "ahead of the master"),
    ),
    element(
      "div.scroll",
      element("ol.timeline", days.reverse()),
      element("h3", study.left ? "Last values" : "Values in force"),
      element("dl.facts", facts),
    ),
  );
}

/** `values` holds each column's value before this day, and is brought up to date. */
function timelineDay(entry, values) {
  const cells = (entry.cells ?? []).map(([place, value, moved]) => {
    const before = values.has(place) && [element("span.before", valueOf(values.get(place))), " → "];
    const isLong = `${values.get(place) ?? ""}${value}`.length > 70;
    values.set(place, value);
    return element(
      isLong ? "div.cell.long" : "div.cell",
      element("span.name", data.columns[place].label),
      element("span", before, element("b", valueOf(value)), moved && [" ", element("span.moved", moved)]),
    );
  });
  const kind = entry.version ? `version ${entry.version}` : entry.left ? "closed" : "no new version";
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
  const origin = [entry.file, entry.recorded].filter(Boolean).join(" · ");
  return element(
    "div.change",
    element("p", element(isVoid ? "s" : "span", entry.action), entry.status && [" ", element("span.tag", entry.status)]),
    (entry.reason || entry.requester) &&
      element("p.why", entry.reason && [element("q", entry.reason), " "], entry.requester && `requested by ${entry.requester}`),
    [entry.notes, origin, entry.withdrawn].map((text) => text && element("p.note", text)),
  );
}
