/**
 * @typedef {object} Item
 * @property {string} name
 * @property {string} verb
 * @property {string[]} tags The chips that count it.
 * @property {string} [root] Only in a set.
 * @property {string[]} [modules] The steps of its module's address.
 * @property {string} [remark]
 * @property {string} [diff]
 * @property {string} [tones] A character for each line of the diff.
 * @property {number} [link]
 * @typedef {{kind: string, text: string, file?: string, line?: number, causes: number[]}} Link
 * @typedef {{label: string, root?: string, title: string, lines: string[]}} Notice
 * An edge leads from a cause to its effect. A node is an item, or one of the junctions, which are numbered after those.
 * @typedef {{notices: Notice[], items: Item[], links: Link[], edges: [number, number][], junctions: number}} Data
 * @typedef {{x: number, y: number}} Place
 */

const ROW_HEIGHT = 30;
const MAX_LINKS = 300;
const MAX_ORIGINS = 4;
const BOX = { width: 200, height: 38, gapX: 32, gapY: 8, letters: 27, rows: 12, columns: 8 };
/** The picture shrinks to fit, down to this. */
const SMALLEST_SCALE = 0.8;
/** The chips that come first. */
const TAG_ORDER = ["destroy", "replace", "forget", "change", "add", "import", "move", "read"];
/** @type {Record<string, string>} */
const VERB_OF_TONE = { "+": "create", "-": "destroy", "~": "update", "#": "none", f: "replace" };

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");
const [list, rows, detail] = [byId("list"), byId("rows"), byId("detail")];
const search = /** @type {HTMLInputElement} */ (byId("search"));
const modules = /** @type {HTMLSelectElement} */ (byId("module"));
const haystacks = data.items.map((item) => `${fullName(item)}\n${item.remark ?? ""}\n${item.diff ?? ""}`.toLowerCase());
const linkTexts = data.links.map((link) => link.text.toLowerCase());
const noNeighbours = () => Array.from({ length: data.items.length + data.junctions }, () => /** @type {number[]} */ ([]));
const [causesOf, effectsOf] = [noNeighbours(), noNeighbours()];
for (const [cause, effect] of data.edges) {
  causesOf[effect].push(cause);
  effectsOf[cause].push(effect);
}
const itemOfLink = new Map(data.items.toReversed().map((item) => [item.link, item]));
const nodeOfKey = new Map(data.items.map((item, node) => [keyOf(item), node]));

/** @type {Set<string>} */
const chosenTags = new Set();
/** The key of the item whose effects alone are listed, or nothing. */
let followed = "";
/** @type {Set<string>} Sections stay folded from item to item. */
const folded = new Set();
let shown = data.items;
/** @type {string[]} */
let words = [];
let position = 0;
/** The part of the address that the page itself has set last. */
let remembered = "";

/** @param {Item} item */
function fullName(item) {
  return item.root ? `${item.root}: ${item.name}` : item.name;
}

/**
 * What stands for an item in the page's address.
 * @param {Item} item
 */
function keyOf(item) {
  return item.verb === "drift" ? `drift of ${fullName(item)}` : fullName(item);
}

/**
 * @template {Element} T
 * @param {T} node
 * @param {Record<string, string | number | boolean>} attributes
 * @param {(Node | string)[]} children
 */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  for (const child of children) node.append(child);
  return node;
}

/** @type {(tag: string, attributes?: Record<string, string | number | boolean>, children?: (Node | string)[]) => HTMLElement} */
const html = (tag, attributes = {}, children = []) => fill(document.createElement(tag), attributes, children);
/** @type {(tag: string, attributes?: Record<string, string | number | boolean>, children?: (Node | string)[]) => Element} */
const svg = (tag, attributes = {}, children = []) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
/** @param {Item} item */
const labelsOf = (item) => [
  html("span", { class: "verb", "data-verb": item.verb }, [item.verb]),
  ...(item.root ? [html("span", { class: "root" }, [item.root])] : []),
];

// The address

/**
 * Puts the selection and the filters in the address. Back returns to before a jump, and skips mere steps and typing.
 * @param {"jump" | "step"} move
 */
function remember(move) {
  const item = shown.length > 0 ? keyOf(shown[position]) : "";
  const state = { item, search: search.value, module: modules.value, tags: [...chosenTags].join(), follows: followed };
  const hash = `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value !== ""))}`;
  if (hash === location.hash) return;
  // Unlike the History API, this is allowed in any frame and is not rationed.
  if (move === "jump") location.hash = hash;
  else location.replace(`${location.href.split("#")[0]}${hash}`);
  remembered = location.hash;
}

function recall() {
  const state = new URLSearchParams(location.hash.slice(1));
  remembered = location.hash;
  search.value = state.get("search") ?? "";
  modules.value = state.get("module") ?? "";
  if (modules.selectedIndex < 0) modules.value = "";
  followed = nodeOfKey.has(state.get("follows") ?? "") ? (state.get("follows") ?? "") : "";
  chosenTags.clear();
  for (const tag of state.get("tags")?.split(",") ?? []) if (tagCounts.has(tag)) chosenTags.add(tag);
  filter();
  select(shown.findIndex((item) => keyOf(item) === state.get("item")));
}

// The list

/** Only the rows in view exist. */
function drawRows() {
  const first = Math.max(0, Math.floor(list.scrollTop / ROW_HEIGHT) - 5);
  const visible = shown.slice(first, first + Math.ceil(list.clientHeight / ROW_HEIGHT) + 10);
  rows.style.height = `${shown.length * ROW_HEIGHT}px`;
  rows.replaceChildren(...visible.map((item, offset) => row(item, first + offset)));
  list.setAttribute("aria-activedescendant", `row-${position}`);
}

/** @type {(item: Item, index: number) => HTMLElement} */
function row(item, index) {
  const name = html("span", { class: "name" }, [html("bdi", {}, [item.name])]);
  const state = { role: "option", "aria-selected": index === position, "aria-posinset": index + 1, "aria-setsize": shown.length };
  const node = html("div", { class: "row", id: `row-${index}`, title: fullName(item), ...state }, [...labelsOf(item), name]);
  node.style.top = `${index * ROW_HEIGHT}px`;
  node.addEventListener("click", () => {
    select(index);
    remember("jump");
  });
  return node;
}

/** @param {number} index */
function select(index) {
  position = Math.max(0, Math.min(index, shown.length - 1));
  rows.style.height = `${shown.length * ROW_HEIGHT}px`;
  const top = position * ROW_HEIGHT;
  list.scrollTop = Math.max(Math.min(list.scrollTop, top), top + ROW_HEIGHT - list.clientHeight);
  drawRows();
  detail.replaceChildren(...(shown.length > 0 ? describe(shown[position]) : [data.items.length > 0 ? "Nothing matches." : "Nothing changes."]));
  detail.scrollTop = 0;
}

/**
 * The entries of the module filter that an item falls under: its root, each module around it, and the root module.
 * @param {Item} item
 */
function placesOf({ root, modules: steps }) {
  const prefix = root ? `${root}: ` : "";
  const inner = steps?.length === 0 ? ["root module"] : (steps ?? []).flatMap((step, depth, all) => {
    const outer = all.slice(0, depth).map((name) => `${name}.`).join("");
    return [...new Set([outer + step.replace(/\[.*/s, ""), outer + step])];
  });
  return [...(root ? [root] : []), ...inner.map((name) => prefix + name)];
}

/**
 * For each link: whether a word is in it, or in what causes it. Causes come before their effects.
 * @param {string} word
 */
function linksWith(word) {
  /** @type {boolean[]} */
  const has = [];
  for (const [id, link] of data.links.entries()) has.push(linkTexts[id].includes(word) || link.causes.some((cause) => has[cause]));
  return has;
}

function filter() {
  words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const inReasons = words.map(linksWith);
  const start = nodeOfKey.get(followed);
  const effects = start === undefined ? undefined : reach(start);
  shown = data.items.filter(
    (item, node) =>
      (chosenTags.size === 0 || item.tags.some((tag) => chosenTags.has(tag))) &&
      (modules.value === "" || places[node].includes(modules.value)) &&
      (effects?.has(node) ?? true) &&
      words.every((word, index) => haystacks[node].includes(word) || inReasons[index][item.link ?? -1]),
  );
  for (const chip of byId("tags").children) {
    chip.setAttribute("aria-pressed", String(chosenTags.has(chip.getAttribute("data-verb") ?? "")));
  }
  byId("follows").hidden = followed === "";
  byId("follows").textContent = `Only what follows from ${followed} ✕`;
  byId("count").textContent = `${shown.length} of ${data.items.length}`;
}

/** @param {"jump" | "step"} move */
function refilter(move) {
  filter();
  select(0);
  remember(move);
}

function clearFilters() {
  [search.value, modules.value, followed] = ["", "", ""];
  chosenTags.clear();
}

/** @param {Item} item */
function reveal(item) {
  if (!shown.includes(item)) {
    clearFilters();
    filter();
  }
  select(shown.indexOf(item));
  remember("jump");
  list.focus();
}

// One item

/** @param {Item} item */
function describe(item) {
  const parts = [html("h2", {}, [...labelsOf(item), item.name])];
  if (item.remark) parts.push(html("p", { class: "remark" }, [item.remark]));
  const causes = item.link === undefined ? [] : data.links[item.link].causes;
  parts.push(html("ul", { class: "origins" }, origins(causes).map((link) => html("li", {}, statement(link)))));
  const lines = item.diff?.split("\n").map((line, index) => diffLine(line, item.tones?.[index] ?? ""));
  if (lines) parts.push(section("Diff", "", html("pre", {}, lines)));
  if (causes.length > 0) parts.push(section("Why", "", chains(causes, new Set())));
  return [...parts, ...picture(data.items.indexOf(item))];
}

/** @type {(title: string, aside: string, content: Node) => HTMLElement} */
function section(title, aside, content) {
  const summary = html("summary", {}, [html("h3", {}, [title]), aside]);
  summary.addEventListener("click", () => folded.delete(title) || folded.add(title));
  return html("details", folded.has(title) ? {} : { open: "" }, [summary, content]);
}

/** @type {(line: string, tone: string) => HTMLElement} */
function diffLine(line, tone) {
  const [, indent, name = "", padding = "", rest] = line.match(/^( *)(?:((?:\S+ )?\S+)( +)(?= = ))?(.*)$/s) ?? ["", "", "", "", line];
  const pieces = [html("span", { class: "indent" }, [indent]), name, html("span", { class: "padding" }, [padding]), rest];
  const node = html("div", tone in VERB_OF_TONE ? { "data-verb": VERB_OF_TONE[tone] } : {}, pieces);
  node.classList.toggle("forces", tone === "f");
  node.classList.toggle("found", words.some((word) => line.toLowerCase().includes(word)) && tone !== "#");
  return node;
}

/**
 * The nearest variables and drift that some chains end in.
 * @param {number[]} causes
 */
function origins(causes) {
  const reached = new Set(causes);
  for (const id of reached) {
    if (reached.size < MAX_LINKS) data.links[id].causes.forEach((cause) => reached.add(cause));
  }
  const ends = [...reached].filter((id) => ["variable", "drift"].includes(data.links[id].kind));
  return [...new Map(ends.map((id) => [data.links[id].text, id])).values()].slice(0, MAX_ORIGINS);
}

/**
 * One that states another change leads to it.
 * @type {(id: number, ending?: string) => (Node | string)[]}
 */
function statement(id, ending = "") {
  const [link, item] = [data.links[id], itemOfLink.get(id)];
  const text = html(item ? "button" : "span", { class: link.kind }, [link.text]);
  if (item) text.addEventListener("click", () => reveal(item));
  return [text, ending, " ", ...(link.file ? [html("span", { class: "place" }, [`${link.file}:${link.line}`])] : [])];
}

/**
 * A lone cause continues its chain, and several each start one. No link is expanded twice.
 * @type {(causes: number[], told: Set<number>) => HTMLElement}
 */
function chains(causes, told) {
  if (causes.length > 1) return html("div", {}, causes.map((cause) => html("p", {}, [chains([cause], told)])));
  const chain = html("ul", { class: "why" });
  let next = causes;
  while (next.length === 1) {
    const link = data.links[next[0]];
    const isCut = link.causes.length > 0 && (told.has(next[0]) || told.size >= MAX_LINKS);
    const ending = isCut ? (told.has(next[0]) ? ", as above" : ", and so on") : "";
    chain.append(html("li", {}, statement(next[0], ending)));
    told.add(next[0]);
    next = isCut ? [] : link.causes;
  }
  if (next.length > 0) chain.lastElementChild?.append(chains(next, told));
  return chain;
}

// The picture

/** @param {number} node */
const isItem = (node) => node < data.items.length;

/**
 * The items next to a node, looking through junctions.
 * @type {(edges: number[][], start: number) => number[]}
 */
function neighbours(edges, start) {
  const found = new Set(edges[start]);
  for (const node of found) {
    if (!isItem(node)) edges[node].forEach((next) => found.add(next));
  }
  return [...found].filter((node) => isItem(node) && node !== start);
}

/**
 * A node, and all that follows from it.
 * @param {number} start
 */
function reach(start) {
  const found = new Set([start]);
  for (const node of found) effectsOf[node].forEach((next) => found.add(next));
  return found;
}

/**
 * The item, and those that follow from it, in columns. Each stands to the right of all its causes, but for a cycle.
 * @param {number} start
 */
function layers(start) {
  const reached = reach(start);
  const awaited = new Map([...reached].map((node) => [node, causesOf[node].filter((cause) => reached.has(cause)).length]));
  const depths = new Map([[start, 0]]);
  const placed = new Set([start]);
  for (const node of placed) {
    for (const next of effectsOf[node].filter((next) => !placed.has(next))) {
      depths.set(next, Math.max(depths.get(next) ?? 0, (depths.get(node) ?? 0) + Number(isItem(next))));
      awaited.set(next, (awaited.get(next) ?? 0) - 1);
      if (awaited.get(next) === 0) placed.add(next);
    }
  }
  // What is left lies on a cycle, or behind one.
  for (const node of reached) depths.set(node, depths.get(node) ?? 1);
  const byDepth = Map.groupBy([...reached].filter(isItem).sort((a, b) => a - b), (node) => depths.get(node) ?? 0);
  return [...byDepth].sort(([a], [b]) => a - b).map(([, nodes]) => nodes);
}

/**
 * As in "2 replace, 1 update".
 * @param {number[]} nodes
 */
function tally(nodes) {
  const byVerb = Map.groupBy(nodes.toSorted((a, b) => a - b), (node) => data.items[node].verb);
  return [...byVerb].map(([verb, alike]) => `${alike.length} ${verb}`).join(", ");
}

/**
 * Nothing, for an item without causes or effects among the others.
 * @param {number} start
 */
function picture(start) {
  const following = layers(start);
  const effects = following.slice(1).flat();
  const isFollowing = new Set(effects);
  const causes = neighbours(causesOf, start).filter((node) => !isFollowing.has(node)).sort((a, b) => a - b);
  if (causes.length + effects.length === 0) return [];
  const columns = causes.length > 0 ? [causes, ...following] : following;
  /** @type {Map<number, Place>} */
  const drawn = new Map();
  columns.slice(0, BOX.columns).forEach((nodes, column) => {
    nodes.slice(0, BOX.rows).forEach((node, index) => {
      drawn.set(node, { x: 2 + column * (BOX.width + BOX.gapX), y: 12 + index * (BOX.height + BOX.gapY) });
    });
  });
  const content = html("div", {}, [html("div", { class: "picture" }, [drawing(drawn, start)])]);
  const cut = effects.filter((node) => !drawn.has(node)).length;
  if (cut > 0) {
    const button = html("button", { type: "button" }, [`${cut} more follow and are not drawn. List all ${effects.length}`]);
    button.addEventListener("click", () => {
      clearFilters();
      followed = keyOf(data.items[start]);
      refilter("jump");
    });
    content.append(button);
  }
  const undrawn = causes.filter((node) => !drawn.has(node));
  if (undrawn.length > 0) content.append(causeList(undrawn));
  return [section("Causes and effects", effects.length > 0 ? `leads to ${tally(effects)}` : "leads to nothing else", content)];
}

/** @param {number[]} nodes */
function causeList(nodes) {
  const entry = (/** @type {number} */ node) => {
    const button = html("button", { type: "button", class: "change" }, [fullName(data.items[node])]);
    button.addEventListener("click", () => reveal(data.items[node]));
    return html("li", {}, [button]);
  };
  const whole = html("details", {}, [html("summary", {}, [`${nodes.length} more causes are not drawn`])]);
  whole.addEventListener("toggle", () => whole.append(html("ul", {}, nodes.map(entry))), { once: true });
  return whole;
}

/** @type {(drawn: Map<number, Place>, start: number) => Element} */
function drawing(drawn, start) {
  const head = { id: "head", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 7, markerHeight: 7, orient: "auto" };
  const marker = svg("marker", head, [svg("path", { d: "M0 0L8 4L0 8z" })]);
  const arrows = [...drawn].flatMap(([node, from]) => neighbours(effectsOf, node).flatMap((next) => arrow(from, drawn.get(next))));
  const boxes = [...drawn].map(([node, place]) => box(data.items[node], place, node === start));
  const width = Math.max(...[...drawn.values()].map((place) => place.x)) + BOX.width + 2;
  const height = Math.max(...[...drawn.values()].map((place) => place.y)) + BOX.height + 2;
  const size = { viewBox: `0 0 ${width} ${height}`, style: `max-width: ${width}px; min-width: ${width * SMALLEST_SCALE}px` };
  return svg("svg", size, [marker, ...arrows, ...boxes]);
}

/**
 * One that passes a column runs in the gap above its target's row, where no box hides it.
 * @type {(from: Place, to?: Place) => Element[]}
 */
function arrow(from, to) {
  if (!to || to.x <= from.x) return [];
  const [x1, y1, x2, y2] = [from.x + BOX.width, from.y + BOX.height / 2, to.x, to.y + BOX.height / 2];
  const [half, lane] = [BOX.gapX / 2, to.y - BOX.gapY / 2];
  /** @type {(x: number, y: number, endY: number) => string} */
  const bend = (x, y, endY) => `C${x + half} ${y} ${x + half / 2} ${endY} ${x + BOX.gapX} ${endY}`;
  const route = x2 - x1 > BOX.gapX ? `${bend(x1, y1, lane)}H${x2 - BOX.gapX}${bend(x2 - BOX.gapX, lane, y2)}` : bend(x1, y1, y2);
  return [svg("path", { class: "arrow", d: `M${x1} ${y1}${route}`, "marker-end": "url(#head)" })];
}

/** @type {(item: Item, place: Place, isChosen: boolean) => Element} */
function box(item, { x, y }, isChosen) {
  const module = item.modules?.join(".") ?? item.name.match(/^(?:module\.[^.[]+\.)+/)?.[0].slice(0, -1) ?? "";
  const where = [item.root, module].filter(Boolean).join(": ");
  const group = svg("g", { transform: `translate(${x} ${y})`, class: isChosen ? "chosen" : "", "data-verb": item.verb }, [
    svg("title", {}, [`${fullName(item)}: ${item.verb}`]),
    svg("rect", { width: BOX.width, height: BOX.height, rx: 6 }),
    svg("text", { x: 8, y: 16 }, [shorten(item.name.slice(module === "" ? 0 : module.length + 1), BOX.letters)]),
    svg("text", { x: 8, y: 31, class: "aside" }, [shorten(where, BOX.letters - item.verb.length)]),
    svg("text", { x: BOX.width - 8, y: 31, class: "fate" }, [item.verb]),
  ]);
  if (!isChosen) {
    fill(group, { role: "button", tabindex: 0 }, []);
    group.addEventListener("click", () => reveal(item));
    group.addEventListener("keydown", (event) => /** @type {KeyboardEvent} */ (event).key === "Enter" && reveal(item));
  }
  return group;
}

/** @type {(text: string, letters: number) => string} */
function shorten(text, letters) {
  const head = Math.floor(letters / 2);
  return text.length > letters ? `${text.slice(0, head)}…${text.slice(head + 1 - letters)}` : text;
}

// Start

/** @param {KeyboardEvent} event */
function navigate(event) {
  const page = Math.floor(list.clientHeight / ROW_HEIGHT);
  const [arrows, letters] = [{ ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page }, { j: 1, k: -1 }];
  const inList = { ...arrows, ...letters, Home: -Infinity, End: Infinity };
  /** @type {Record<string, number>} */
  const steps = event.target === search ? arrows : event.target === list ? inList : letters;
  /** @type {Record<string, HTMLElement>} */
  const moves = event.target === search ? { Enter: list } : { "/": search, Escape: list, ...(event.target === list && { Enter: detail }) };
  if (event.target === modules || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key in steps || event.key in moves) event.preventDefault();
  if (event.key in steps) {
    select(position + steps[event.key]);
    remember("step");
  }
  moves[event.key]?.focus();
}

function toggleTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

/** @param {Notice} notice */
function noticeBox({ label, root, title, lines }) {
  const details = lines.length > 0 ? [html("ul", {}, lines.map((line) => html("li", {}, [line])))] : [];
  const heading = html("b", {}, [root ? `${label} in ${root}: ` : `${label}: `]);
  return html("div", { class: "notice", "data-verb": label === "Error" ? "destroy" : "update" }, [heading, title, ...details]);
}

/** @type {Map<string, number>} */
const tagCounts = new Map(TAG_ORDER.map((tag) => [tag, 0]));
for (const tag of data.items.flatMap((item) => item.tags)) tagCounts.set(tag, (tagCounts.get(tag) ?? 0) + 1);
for (const [tag, count] of [...tagCounts].filter(([, count]) => count > 0)) {
  const chip = html("button", { type: "button", "data-verb": tag }, [`${count.toLocaleString("en")} ${tag}`]);
  chip.addEventListener("click", () => {
    if (!chosenTags.delete(tag)) chosenTags.add(tag);
    refilter("jump");
  });
  byId("tags").append(chip);
}
const places = data.items.map(placesOf);
const placeNames = [...new Set(places.flat())].sort();
fill(modules, {}, [new Option("Everywhere", ""), ...placeNames.map((name) => new Option(name, name))]);
modules.hidden = placeNames.length < 2;
fill(byId("notices"), {}, data.notices.map(noticeBox));
search.addEventListener("input", () => refilter("step"));
modules.addEventListener("change", () => refilter("jump"));
byId("follows").addEventListener("click", () => {
  followed = "";
  refilter("jump");
});
document.addEventListener("keydown", navigate);
list.addEventListener("scroll", drawRows);
window.addEventListener("resize", drawRows);
window.addEventListener("hashchange", () => location.hash === remembered || recall());
byId("theme").addEventListener("click", toggleTheme);
recall();
list.focus();
