"use strict";
// What the page's scripts share. Users' text only ever enters the page as a text node.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

/** An element from "tag.class" and its children. Absent children are skipped. */
function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat().filter(Boolean));
  return node;
}

const valueOf = (text) => (text === null ? element("span.empty", "empty") : text);

/** For drawing and sorting only: what is shown is the exact text. */
const numberOf = (text) => Number(text.replaceAll(",", ""));

const dayFormat = new Intl.DateTimeFormat("en-US", { month: "short", timeZone: "UTC" });
const dayOf = (iso) => `${Number(iso.slice(8))} ${dayFormat.format(new Date(iso))} ${iso.slice(0, 4)}`;
