"use strict";
// Names come from the description, so they only ever become text nodes.
const plan = JSON.parse(document.getElementById("plan").textContent);
const KINDS = ["native", "promoted", "expanded", "library", "refused"];
let chosen = null;

function add(parent, tag, text = "", properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }, properties));
}

function holds(condition) {
  while (condition > 1) {
    const [feature, off, on] = plan.decisions[condition];
    condition = plan.features[feature].on ? on : off;
  }
  return condition === 1;
}

// What is done with a case under the features that are on.
function step(index) {
  const found = plan.cases[index][3].find(([when]) => holds(when));
  if (!found) return null;
  const [, kind, text, made] = found;
  return { kind, text: plan.texts[text], made: made.filter(([when]) => holds(when)).map(([, next]) => next) };
}

// The cases that can end in a step of one kind.
function ending(kind, steps, makers) {
  const found = new Set([...steps.keys()].filter(index => steps[index]?.kind === kind));
  for (const index of found) makers[index].forEach(maker => found.add(maker));
  return found;
}

// The colour of each case that input can contain.
function outcomes() {
  const steps = plan.cases.map((_, index) => step(index));
  const makers = steps.map(() => []);
  steps.forEach((own, index) => own?.made.forEach(next => makers[next].push(index)));
  const [refused, library] = ["refused", "library"].map(kind => ending(kind, steps, makers));
  return plan.cases.map(([, input, holdings], index) => {
    if (!steps[index] || !holds(input)) return null;
    if (refused.has(index)) return "refused";
    if (library.has(index)) return "library";
    if (steps[index].kind !== "expanded") return "native";
    const isWider = holdings.map(ways => ways.find(([when]) => holds(when))?.[1]).find(way => way != null);
    return isWider ? "promoted" : "expanded";
  });
}

function addChain(parent, index, seen) {
  const own = step(index);
  if (!own || seen.has(index) || (own.kind === "builtin" && seen.size > 0)) return;
  seen.add(index);
  const item = add(parent, "li");
  add(item, "b", plan.cases[index][0]);
  const [, what, place] = own.text.match(/^(.*?)(?:, (by the [^,]* at \S+))?$/s);
  item.append(": " + what);
  add(item, "small", place);
  const list = add(item, "ul");
  own.made.forEach(next => addChain(list, next, seen));
}

function showChains(colours) {
  const panel = document.getElementById("chain");
  panel.replaceChildren();
  chosen.cases.filter(index => colours[index]).forEach((index, position) => {
    const details = add(panel, "details", "", { open: position === 0 });
    add(add(details, "summary", plan.cases[index][0]), "span", colours[index], { className: colours[index] });
    addChain(add(details, "ul"), index, new Set());
  });
}

const cells = [];
const grid = document.getElementById("grid");
const head = grid.createTHead().insertRow();
["", ...plan.columns].forEach(name => add(head, "th", name.replace(/vec\((\d+), (\w+)\)/, "$1 ×\n$2"), { scope: "col" }));
const body = grid.createTBody();
for (const { op, cells: columns } of [...plan.rows].sort((a, b) => !b.cells[0].length - !a.cells[0].length)) {
  const row = body.insertRow();
  row.dataset.name = op;
  add(row, "th", op, { scope: "row" });
  columns.forEach((cases, column) => {
    const place = row.insertCell();
    if (cases.length === 0) return;
    const cell = { cases, name: `${op} ${plan.columns[column]}`, button: add(place, "button") };
    cell.button.onclick = () => { chosen = cell; draw(); };
    cells.push(cell);
  });
}

const boxes = plan.features.map((feature, index) => {
  const label = add(document.getElementById("features"), "label");
  const box = add(label, "input", "", { type: "checkbox", name: feature.name });
  label.append(feature.name);
  box.onchange = () => { switchFeature(index, box.checked); draw(); };
  return box;
});

function switchFeature(index, on) {
  const { features } = plan;
  const others = on ? features[index].implies : [...features.keys()].filter(other => features[other].implies.includes(index));
  [index, ...others].forEach(each => { features[each].on = on; });
}

document.querySelector("fieldset").hidden = boxes.length === 0;

const presets = document.getElementById("presets");
plan.presets.forEach((preset, index) => add(presets, "option", preset.name, { value: index }));
presets.onchange = () => {
  plan.features.forEach(feature => { feature.on = false; });
  plan.presets[presets.value]?.features.forEach(index => switchFeature(index, true));
  draw();
};

function draw() {
  boxes.forEach((box, index) => { box.checked = plan.features[index].on; });
  document.getElementById("invalid").textContent = plan.requirements.find(([when]) => !holds(when))?.[1] ?? "";
  const colours = outcomes();
  for (const cell of cells) {
    const kinds = KINDS.filter(kind => cell.cases.some(index => colours[index] === kind));
    const stops = kinds.map((kind, at) => `var(--${kind}) ${100 * at / kinds.length}% ${100 * (at + 1) / kinds.length}%`);
    cell.button.style.background = `linear-gradient(to right, ${stops.join(", ")})`;
    cell.button.hidden = kinds.length === 0;
    cell.button.title = `${cell.name}: ${kinds.join(", ")}`;
    cell.button.classList.toggle("chosen", cell === chosen);
  }
  if (chosen) showChains(colours);
}

document.getElementById("filter").oninput = event => {
  const wanted = event.target.value.toLowerCase();
  for (const each of document.querySelectorAll("[data-name]")) each.hidden = !each.dataset.name.toLowerCase().includes(wanted);
};
draw();
