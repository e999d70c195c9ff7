// The waterfall, and what is behind each leg. A leg is summed from the daily figures, which are never cut short.

const MAX_REQUESTERS = 6;
const LEGS = Object.keys(data.legs);
const isBetween = (day) => view.from < day && day <= view.to;
const legTotal = (leg) => sum(view.money.legs[leg].filter((_, at) => isBetween(data.days[at])).map(exact));
const linesOf = (leg) => view.money.lines.filter((line) => line.leg === leg && isBetween(line.date));
const amountOf = (line) => (line.exact ??= exact(line.amount));

function drawWaterfall() {
  const { from, to, money: measure } = view;
  const [opening, closing] = [totalOn(from, measure), totalOn(to, measure)];
  const legs = LEGS.map(legTotal);
  const levels = [0, 1, 2, 3, 4].map((done) => opening + sum(legs.slice(0, done)));
  const [low, , , , high] = [...levels].sort(ascending);
  // Beside totals drawn from zero, a month's legs would be too thin to see.
  const isShortened = low > high - low && high > low;
  const left = isShortened ? low - (high - low) / 3n : low < 0n ? low : 0n;
  const along = (level) => roughly(level - left) / (roughly((high > 0n ? high : 0n) - left) || 1);

  function drawStep(id, name, text, kind, ...ends) {
    const [start, end] = ends.map(along).sort(ascending);
    const track = element("span.track", band(`i.${kind}`, start, end), band("i.joint", along(ends[1]), along(ends[1])));
    fill(byId(id), element("span", name), " ", element("b", text), track);
  }

  const [kind, base] = isShortened ? ["whole.shortened", left] : ["whole", 0n];
  drawStep("opening", `Total on ${dayOf(from)}`, spelled(opening, measure), kind, base, opening);
  legs.forEach((amount, at) => {
    const direction = amount > 0n ? "up" : amount < 0n ? "down" : "flat";
    drawStep(`step-${LEGS[at]}`, data.legs[LEGS[at]], signed(amount, measure), direction, levels[at], levels[at + 1]);
  });
  drawStep("closing", `Total on ${dayOf(to)}`, spelled(closing, measure), kind, base, closing);
  byId("shortened").hidden = !isShortened;

  const revalued = measure.revalued.filter(([day]) => isBetween(day));
  const amount = element("b", signed(sum(revalued.map(([, text]) => exact(text))), measure));
  const rates = revalued.map(([day, , names]) => `${names.join(", ")} on ${dayOf(day)}`).join("; ");
  fill(byId("revalued"), "Of the master's moves, ", amount, ` is revalued: at ${rates}.`).hidden = !revalued.length;
}

function lineRow(line) {
  const why = [
    line.requested_by && element("b", line.requested_by),
    line.requested_by && line.reason && ": ",
    line.reason,
  ];
  return element(
    "tr",
    element("td.lead", studyLink(line.key)),
    element("td.number.money", line.amount),
    element("td.day", dayOf(line.date)),
    element("td.prose", why, small(line.source, line.reference, line.approved_by && `approved by ${line.approved_by}`)),
  );
}

function requesters(lines) {
  const totals = new Map();
  for (const line of lines) totals.set(line.requested_by, (totals.get(line.requested_by) ?? 0n) + amountOf(line));
  const ranked = [...totals].map(([name, total]) => [name ?? "No requester", total]);
  ranked.sort((a, b) => ascending(size(b[1]), size(a[1])));
  const others = ranked.length > MAX_REQUESTERS ? ranked.splice(MAX_REQUESTERS - 1) : [];
  if (others.length) ranked.push([`${others.length} others`, sum(others.map(([, total]) => total))]);
  const unlisted = legTotal("added") - sum(lines.map(amountOf));
  if (unlisted) ranked.push(["Not listed", unlisted]);
  return ranked.map(([name, total]) => element("span", name, " ", element("b", signed(total, view.money))));
}

/** Return a leg's list, and the function that brings it up to date. */
function legList(leg) {
  const [heading, byRequester] = [element("h3"), element("p.requesters")];
  const names = [data.keyLabel, "Amount", "Date", leg === "added" ? "Requester and reason" : "Source"];
  const head = element(
    "tr",
    names.map((name, at) => element(at === 1 ? "th.number" : "th", name)),
  );
  const table = element("table.list", element("thead", head), element("tbody"));
  const section = element("section", heading, byRequester, table);

  function lastRows(shown) {
    const rest = legTotal(leg) - sum(shown.map(amountOf));
    const cells = [element("td.lead", "All others"), element("td.number.money", signed(rest, view.money))];
    return rest && element("tr.sum", cells, element("td"), element("td"));
  }

  const show = paged(table, { first: 5, noun: "movements", rowOf: lineRow, lastRows });
  section.id = `behind-${leg}`;
  byId("behind").append(section);
  return () => {
    const lines = linesOf(leg).sort((a, b) => ascending(size(amountOf(b)), size(amountOf(a))));
    fill(heading, data.legs[leg], " ", element("span", signed(legTotal(leg), view.money)));
    fill(byRequester, leg === "added" && lines.some((line) => line.requested_by) && requesters(lines));
    section.classList.toggle("nothing", !lines.length && !legTotal(leg));
    show(lines);
  };
}

if (byId("bridge")) {
  const lists = LEGS.map(legList);
  watch(["from", "to", "measure"], () => {
    fill(
      byId("bridge").querySelector("h2"),
      `Why ${data.measures.length > 2 || view.money !== view.measure ? view.money.label : "the total"} moved`,
    );
    drawWaterfall();
    lists.forEach((draw) => draw());
  });
  watch(["from", "to", "money", "leg"], () => {
    const hasMoved = (leg) => !byId(`behind-${leg}`).matches(".nothing");
    const chosen = LEGS.includes(view.leg) ? view.leg : (["added", ...LEGS].find(hasMoved) ?? "added");
    for (const leg of LEGS) {
      byId(`step-${leg}`).ariaCurrent = leg === chosen;
      byId(`behind-${leg}`).classList.toggle("chosen", leg === chosen);
    }
  });
}
