// Draws the histories. Whatever can be lit has a class for each of its keys: `v0-7` for the value
// %7 of pipeline 0, `b0-2` for its block b2, and `l1-40` for line 40 of the file numbered 1.
"use strict";

/**
 * @typedef {[file: number, line: number]} Line
 * @typedef {[text: string, value: number | null, line: Line | null]} Row
 * @typedef {{name: number, at: [number, number], next: number[], facts: string[], lines: Line[]}} Block
 * @typedef {{name: string, edits: [stay: number, go: number, come: number[]][], graph: Block[] | null}} Stage
 * @typedef {{nodes: [row: Row, colour: number | null, spilled: boolean][], node_count: number,
 *   edges: [number, number][], schedule: Row[], assembly: Row[]}} Machine
 * @typedef {{rows: Row[], stages: Stage[], machine: Machine | null, files: string[]}} Story
 * @typedef {{source: [path: string, first: number, lines: string[]][], pipelines: string[], histories: (Story | null)[]}} Subject
 * @typedef {{text: string, keys: string[], gutter?: string, style?: string, pipeline?: number}} Entry
 */

const ROW_HEIGHT = 16;
const CHUNK_ROWS = 200;
const [GRID_X, GRID_Y, BLOCK_WIDTH, BLOCK_HEIGHT, MARGIN] = [230, 80, 200, 54, 10];

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const lights = /** @type {HTMLElement} */ (document.getElementById("lights"));
const chooser = /** @type {HTMLSelectElement} */ (document.getElementById("function"));
const fold = /** @type {HTMLInputElement} */ (document.getElementById("fold"));

/** @type {Map<string, number>} */
const fileNumbers = new Map();
/** The source line of each value.
 * @type {Map<string, string>} */
const homes = new Map();
/** For each view, how far down it the first thing with a key is.
 * @type {Map<HTMLElement, (key: string) => number>} */
const finders = new Map();

/** @param {string} tag @param {string} classes @param {(Node | string)[]} children */
function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  element.className = classes;
  element.append(...children);
  return element;
}

/** @param {Element} parent @param {string} tag @param {Record<string, string | number>} attributes */
function draw(parent, tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, String(value)));
  return parent.appendChild(element);
}

/** @param {string} path @param {number} line */
function lineKey(path, line) {
  fileNumbers.set(path, fileNumbers.get(path) ?? fileNumbers.size);
  return `l${fileNumbers.get(path)}-${line}`;
}

/** The text, with each value and block of `pipeline` as a thing to click.
 * @param {string} text @param {number | undefined} pipeline */
function withNames(text, pipeline) {
  if (pipeline === undefined) return [text];
  return text.split(/("(?:[^"\\]|\\.)*"|[@$][\w.]+|%\d+|\bb\d+\b)/).map((part, index) =>
    index % 2 && /^[%b]/.test(part) ? make("span", `name ${part[0] === "%" ? "v" : "b"}${pipeline}-${part.slice(1)}`, part) : part);
}

/** Fills `view` with rows, which are made only when they come into sight.
 * @param {HTMLElement} view @param {Entry[]} entries */
function list(view, entries) {
  const width = entries.reduce((widest, { gutter }) => Math.max(widest, gutter?.length ?? 0), 0);
  view.replaceChildren();
  for (let start = 0; start < entries.length; start += CHUNK_ROWS) {
    const [own, chunk] = [entries.slice(start, start + CHUNK_ROWS), view.appendChild(make("div", "chunk"))];
    chunk.style.height = `${own.length * ROW_HEIGHT}px`;
    const fill = () => chunk.replaceChildren(...own.map(entry => {
      const row = make("div", ["row", entry.style ?? "", ...entry.keys].join(" "), ...withNames(entry.text, entry.pipeline));
      row.dataset.gutter = (entry.gutter ?? "").padStart(width);
      return row;
    }));
    if (start === 0) fill();
    else new IntersectionObserver(seen => seen.some(each => each.isIntersecting) && !chunk.firstChild && fill(), { root: view }).observe(chunk);
  }
  finders.set(view, key => ROW_HEIGHT * entries.findIndex(entry => entry.keys.includes(key) || entry.style === key));
}

/** @param {HTMLElement} view @param {string[]} keys */
function reveal(view, keys) {
  const top = keys.map(key => finders.get(view)?.(key) ?? -1).find(found => found >= 0);
  if (top !== undefined && (top < view.scrollTop || top > view.scrollTop + view.clientHeight - 2 * ROW_HEIGHT)) {
    view.scrollTop = top - view.clientHeight / 3;
  }
}

/** @param {HTMLElement} view @param {string} text */
function note(view, text) {
  view.replaceChildren(make("p", "note", text));
  finders.delete(view);
}

/** @param {string} title @param {string} hint */
function panel(title, hint) {
  const view = make("div", "view");
  return { view, section: make("section", "", make("h2", "", `${title} `, make("small", "", hint)), view) };
}

/** @param {HTMLElement} view @param {Block[]} blocks @param {number} pipeline @param {string[]} files */
function controlGraph(view, blocks, pipeline, files) {
  const corners = blocks.map(({ at }) => ({ x: 2 * MARGIN + at[0] * GRID_X, y: MARGIN + at[1] * GRID_Y }));
  const extent = corners.reduce((far, { x, y }) => ({ x: Math.max(far.x, x), y: Math.max(far.y, y) }));
  view.replaceChildren();
  const svg = draw(view, "svg", { width: extent.x + GRID_X, height: extent.y + GRID_Y });
  const boxes = blocks.map((block, index) => {
    const from = corners[index];
    for (const to of [...new Set(block.next)].map(next => corners[next])) {
      const [x, y, goal] = [from.x + BLOCK_WIDTH / 2, from.y + BLOCK_HEIGHT, to.x + BLOCK_WIDTH / 2];
      // An edge that is not to the next row goes round the side: forward on the right, back on the left.
      const lane = 5 + 3 * (Math.round(to.y / GRID_Y) % 4);
      const [side, out] = to.y > from.y ? [BLOCK_WIDTH, lane] : [0, -lane];
      const across = to.x === from.x ? "" : `V${to.y - 8}H${to.x + side + out}`;
      const d = to.y === from.y + GRID_Y
        ? `M${x} ${y}C${x} ${y + 18} ${goal} ${to.y - 18} ${goal} ${to.y}m-4 -6l4 6l4 -6`
        : `M${from.x + side} ${y - 9}h${out}${across}V${to.y + 9}h${-out}m${4 * Math.sign(out)} -4L${to.x + side} ${to.y + 9}l${4 * Math.sign(out)} 4`;
      draw(svg, "path", { d, class: to.y > from.y ? "" : "back" });
    }
    const keys = [`b${pipeline}-${block.name}`, ...block.lines.map(([file, line]) => lineKey(files[file], line))];
    const box = view.appendChild(make("div", `block ${keys.join(" ")}`, ...withNames(block.facts.join("\n"), pipeline)));
    box.style.cssText = `left: ${from.x}px; top: ${from.y}px`;
    return box;
  });
  finders.set(view, key => corners[boxes.findIndex(box => box.classList.contains(key))]?.y ?? -1);
}

/** @param {HTMLElement} view @param {Machine} machine @param {(row: Row) => Entry} entry */
function interference(view, { nodes, edges }, entry) {
  const radius = Math.max(110, 5.4 * nodes.length);
  const svg = draw(view, "svg", { class: "round", viewBox: `${-radius - 22} ${-radius - 22} ${2 * radius + 44} ${2 * radius + 44}` });
  const points = nodes.map((_, index) => [Math.sin, Math.cos].map(wave => radius * wave(Math.PI * (1 - 2 * index / nodes.length))));
  const keys = nodes.map(([row]) => entry(row).keys);
  for (const [a, b] of edges) {
    const ends = { x1: points[a][0], y1: points[a][1], x2: points[b][0], y2: points[b][1] };
    draw(svg, "line", { ...ends, class: [...keys[a], ...keys[b]].filter(key => key[0] === "v").join(" ") });
  }
  nodes.forEach(([[register, value], colour, spilled], index) => {
    const node = draw(svg, "g", { transform: `translate(${points[index]})`, class: `${spilled ? "spilled" : ""} ${keys[index].join(" ")}` });
    draw(node, "circle", { r: 16, fill: colour === null ? "#ccc" : `hsl(${colour * 137.5} 70% 76%)` });
    draw(node, "text", { y: -1 }).textContent = value === null ? "" : `%${value}`;
    draw(node, "text", { y: 8 }).textContent = register;
  });
}

/** The rows of stage `last`, with those that it removed.
 * @param {Stage[]} stages @param {number} last */
function difference(stages, last) {
  /** @type {[row: number, style: string][]} */
  let rows = [];
  for (const { edits } of stages.slice(0, last + 1)) {
    const old = rows.filter(([, style]) => style !== "removed").map(([row]) => row);
    const add = (/** @type {number[]} */ some, /** @type {string} */ style) => some.forEach(row => rows.push([row, style]));
    let done = 0;
    rows = [];
    for (const [stay, go, come] of edits) {
      add(old.slice(done, done += stay), "");
      add(old.slice(done, done += go), "removed");
      add(come, old.length ? "added" : "");
    }
    add(old.slice(done), "");
  }
  return rows;
}

/** The five panels of one pipeline.
 * @param {Story | null} story @param {number} pipeline @param {string} name */
function panels(story, pipeline, name) {
  const machine = story?.machine;
  const shown = machine && machine.nodes.length < machine.node_count ? `; the ${machine.nodes.length} most used of ${machine.node_count}` : "";
  const all = [
    panel("Passes", `${name}; those that changed something`),
    panel("Control graph", "runs per call, dominator, loop depth, live values"),
    panel("Interference", `a colour for each register, dashed if spilled${shown}`),
    panel("Schedule", "cycle, latency, and how far it was moved"),
    panel("Assembly", name),
  ];
  const [passes, graph, colours, schedule, assembly] = all.map(({ view }) => view);
  all.forEach(({ view }) => note(view, story ? "The function was inlined or unused, and is gone." : "This pipeline's input lacks the function."));
  if (!story) return all;

  /** @param {Row} row @returns {Entry} */
  const entry = ([text, value, line]) => {
    const keys = [...value === null ? [] : [`v${pipeline}-${value}`], ...line ? [lineKey(story.files[line[0]], line[1])] : []];
    if (keys.length === 2) homes.set(keys[0], keys[1]);
    return { text, keys, gutter: line ? String(line[1]) : "", style: keys.length ? "" : "heading" };
  };
  const entries = story.rows.map(entry);
  const buttons = story.stages.map((stage, index) => {
    const [gone, come] = stage.edits.reduce(([gone, come], edit) => [gone + edit[1], come + edit[2].length], [0, 0]);
    const button = make("button", "", index ? `${stage.name} +${come} −${gone}` : stage.name);
    button.onclick = () => {
      buttons.forEach(other => other.setAttribute("aria-pressed", String(other === button)));
      const rows = difference(story.stages, index);
      const isShown = (/** @type {number} */ at) => !fold.checked || !index || rows.slice(Math.max(at - 2, 0), at + 3).some(([, style]) => style);
      list(passes, rows.flatMap(/** @returns {Entry[]} */ ([row, style], at) =>
        isShown(at) ? [{ ...entries[row], text: ({ added: "+", removed: "−" }[style] ?? " ") + entries[row].text, style, pipeline }]
          : at && isShown(at - 1) ? [{ text: "⋯", keys: [] }] : []));
      reveal(passes, ["removed", "added"]);
      if (stage.graph) controlGraph(graph, stage.graph, pipeline, story.files);
      else note(graph, "A graph this large is drawn only for the last stage.");
    };
    return button;
  });
  passes.before(make("nav", "", ...buttons));
  buttons[buttons.length - 1].click();
  if (machine) {
    colours.replaceChildren();
    interference(colours, machine, entry);
    list(schedule, machine.schedule.map(entry));
    list(assembly, machine.assembly.map(entry));
  }
  return all;
}

function show() {
  const data = document.querySelectorAll("script[type='application/json']")[chooser.selectedIndex];
  const subject = /** @type {Subject} */ (JSON.parse(data.textContent ?? ""));
  [homes, finders].forEach(map => map.clear());
  lights.textContent = "";
  const source = panel("Source", "");
  list(source.view, subject.source.flatMap(([path, first, lines]) => [
    { text: path, keys: [], style: "heading" },
    ...lines.map((text, index) => ({ text, keys: [lineKey(path, first + index)], gutter: String(first + index) })),
  ]));
  if (!subject.source.length) note(source.view, "The input names no source lines that can be read.");
  const stages = make("div", subject.pipelines.length > 1 ? "stages" : "stages alone");
  subject.histories.forEach((story, pipeline) => panels(story, pipeline, subject.pipelines[pipeline]).forEach(({ section }, row) => {
    if (subject.pipelines.length > 1) section.style.gridArea = `${row + 1} / ${pipeline + 1}`;
    stages.append(section);
  }));
  main.replaceChildren(source.section, stages);
}

main.onclick = (/** @type {MouseEvent} */ { target }) => {
  const thing = target instanceof Element ? target.closest(".name, .row, .block, g") : null;
  if (!thing) return;
  const key = [...thing.classList].find(name => /^[vbl]\d+-\d+$/.test(name));
  const keys = key && !lights.textContent?.includes(`.${key} `) ? [key, homes.get(key) ?? key] : [];
  lights.textContent = keys.length ? `.${keys[1]}{background:var(--near)} .${key} {background:var(--lit)}
    line.${key}{stroke:var(--accent);opacity:1;stroke-width:2} g.${key}>circle{stroke:var(--accent);stroke-width:4}` : "";
  [...finders.keys()].filter(view => !view.contains(thing)).forEach(view => reveal(view, keys));
};
fold.onchange = () => document.querySelectorAll("button[aria-pressed='true']").forEach(button => /** @type {HTMLElement} */ (button).click());
chooser.onchange = show;
show();
