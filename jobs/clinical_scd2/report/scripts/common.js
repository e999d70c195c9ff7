"use strict";
// What the page's scripts share. Users' text only ever enters the page as a text node.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

/** Return an element from "tag.class" and its children. Absent children are skipped. */
function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return fill(node, children);
}

function fill(node, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  node.replaceChildren(fragment);
  return node;
}

function styled(node, style) {
  Object.assign(node.style, style);
  return node;
}

const link = (kind, changes, text) => Object.assign(element(kind, text), { href: `#${new URLSearchParams(changes)}` });
const valueOf = (text) => (text === null ? element("span.empty", "empty") : text);
const small = (...texts) => texts.some(Boolean) && element("small", texts.filter(Boolean).join(" · "));
const tagOf = (name) => {
  const kind = ["question", "held"].includes(name) ? "span.tag.warm" : "span.tag";
  return name && [" ", Object.assign(element(kind, name), { title: data.tags[name] ?? "" })];
};
/** Return the items of a legend, for those of the tags that are `used`. */
const meanings = (used) =>
  Object.entries(data.tags)
    .filter(([name]) => used.includes(name))
    .map(([name, meaning]) => element("div", element("dt", name), " ", element("dd", meaning)));
const percent = (share) => `${100 * share}%`;

const studiesByKey = new Map(data.studies.map((study) => [study.key, study]));
const studyLink = (key) => (studiesByKey.has(key) ? link("a.key", { study: key }, key) : element("span.key", key));

// A day is its ISO text, which sorts as days do and has no time zone.
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const DAY_MS = 86_400_000;
const [firstDay, lastDay] = [data.days[0], data.days.at(-1)];
const monthOf = (day) => `${MONTHS[day.slice(5, 7) - 1]} ${day.slice(0, 4)}`;
const dayOf = (day) => `${Number(day.slice(8))} ${monthOf(day)}`;
const dayNumber = (day) => Date.parse(day) / DAY_MS;
const dayFromNumber = (number) => new Date(number * DAY_MS).toISOString().slice(0, 10);
const isCovered = (day) => firstDay <= day && day <= lastDay && dayFromNumber(dayNumber(day) || 0) === day;
