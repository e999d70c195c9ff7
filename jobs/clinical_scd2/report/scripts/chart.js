// The total over time. All is placed in percent, so that the chart fits any screen or sheet without being redrawn.

const plot = element("div.plot");
const dayCount = dayNumber(lastDay) - dayNumber(firstDay) + 1;
/** Return a place in a day's strip of the chart: `part` 0 is its left edge, and 1 its right. */
const across = (day, part = 0.5) => (dayNumber(day) - dayNumber(firstDay) + part) / dayCount;
const [cursor, tip] = [element("i.cursor"), element("div.tip")];
let draggedFrom = null;

/** Return round levels that enclose the values. */
function levelsAround(values, least) {
  const [low, high] = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  const rough = Math.max((high - low || Math.abs(high)) / 4, Math.abs(high) / 1e6, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const lowest = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - lowest, 1) + 1 }, (_, at) => (lowest + at) * step);
}

/** Return at most six days to name: the starts of years or months, if the history is long enough. */
function namedDays() {
  const [firstYear, lastYear] = [firstDay, lastDay].map((day) => Number(day.slice(0, 4)));
  const years = Array.from({ length: lastYear - firstYear + 1 }, (_, at) => String(firstYear + at).padStart(4, "0"));
  const starts = years.flatMap((year) => MONTHS.map((_, at) => `${year}-${String(at + 1).padStart(2, "0")}-01`));
  const months = starts.filter((day) => firstDay <= day && across(day, 0) < 0.82);
  if (months.length < 2) return [[firstDay, dayOf(firstDay)]];
  const every = [1, 2, 3, 6].find((each) => months.length <= 6 * each) ?? 12 * Math.ceil(months.length / 72);
  const named = months.filter((day) => (12 * day.slice(0, 4) + (day.slice(5, 7) - 1)) % every === 0);
  return named.map((day) => [day, every < 12 ? monthOf(day) : day.slice(0, 4)]);
}

function stepLine(heights) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  const steps = data.days.map((day, at) => `H${1000 * across(day, 0)}V${1000 * (1 - heights[at])}`);
  path.setAttribute("d", `M0 ${1000 * (1 - heights[0])}${steps.join("")}H1000`);
  svg.setAttribute("viewBox", "0 0 1000 1000");
  svg.setAttribute("preserveAspectRatio", "none");
  return fill(svg, path);
}

const band = (kind, from, to, text) => styled(element(kind, text), { left: percent(from), width: percent(to - from) });

function drawChart() {
  const { from, to, measure } = view;
  const values = measure.totals.map((text) => roughly(exact(text)));
  const levels = levelsAround(values, measure.legs ? 0.01 : 1);
  const height = (value) => (value - levels[0]) / (levels.at(-1) - levels[0]);
  const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 8 });
  const names = levels.map((level) => short.format(level));
  const until = (day, part) => Math.min(across(day, part), 1);
  const dot = (day) => ({ left: percent(across(day)), bottom: percent(height(roughly(totalOn(day, measure)))) });
  fill(
    plot,
    band("i.chosen", across(from), across(to)),
    firstDay < data.firstSeen && band("i.assumed", 0, until(data.firstSeen, 0), "assumed"),
    firstDay <= data.closed.at(-1) && band("i.closed", 0, until(data.closed.at(-1), 1), "closed"),
    levels.map((level, at) =>
      styled(element("i.level", element("span", names[at])), { bottom: percent(height(level)) }),
    ),
    namedDays().map(([day, name]) => styled(element("i.tick", name), { left: percent(across(day, 0)) })),
    stepLine(values.map(height)),
    [from, to].map((day) => styled(element("i.dot"), dot(day))),
    cursor,
    tip,
  );
  plot.style.marginLeft = `${Math.max(...names.map((name) => name.length)) + 2}ch`;
  byId("chart").ariaLabel = `${measure.label} from ${dayOf(firstDay)} to ${dayOf(lastDay)}`;
}

function dayUnder({ clientX }) {
  const { left, width } = plot.getBoundingClientRect();
  const place = Math.floor(((clientX - left) / width) * dayCount);
  return dayFromNumber(dayNumber(firstDay) + Math.min(Math.max(place, 0), dayCount - 1));
}

plot.onpointermove = (event) => {
  const day = dayUnder(event);
  const [from, to] = [draggedFrom?.day ?? day, day].sort().map((each) => across(each));
  styled(cursor, { left: percent(from), width: percent(to - from) });
  fill(tip, dayOf(day), element("b", spelled(totalOn(day, view.measure), view.measure)));
  styled(tip, { left: percent(across(day)), translate: percent(-across(day)) });
  plot.classList.add("pointed");
};
plot.onpointerdown = (event) => {
  if (event.button) return;
  draggedFrom = { day: dayUnder(event), x: event.clientX };
  plot.setPointerCapture(event.pointerId);
};
plot.onpointerup = (event) => {
  if (!draggedFrom) return;
  const [from, to] = [draggedFrom.day, dayUnder(event)].sort();
  go(Math.abs(event.clientX - draggedFrom.x) > 5 && from < to ? { from, to } : { to: dayUnder(event) });
  draggedFrom = null;
};
plot.onpointerleave = plot.onpointercancel = () => {
  draggedFrom = null;
  plot.classList.remove("pointed");
};
byId("chart").append(plot);
watch(["from", "to", "measure"], drawChart);
