"use strict";
// Every count is looked up by the slider's stop. Text from the data enters the page only as text nodes.

const report = JSON.parse(document.getElementById("data").textContent);
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const DASHES = ["none", "7 3", "10 3 2 3", "2 2", "14 3", "6 2 2 2 2 2"];
const TITLES = {
  FROC: "Free-response receiver operating characteristic",
  "F-ROC": "Free-response receiver operating characteristic",
  DIR: "Detection and identification rate",
  "O-ROC": "Open-set receiver operating characteristic",
};
const PLOT = { left: 52, right: 540, top: 12, bottom: 334 };
const TASKS = {
  detection: {
    name: "Detection",
    rate: "Detection rate",
    meaning: "The share of the labelled faces that are found, against the boxes that find no face.",
    galleries: [
      ["missed", "Missed faces", "The largest that were never found come first, then the lowest scores."],
      ["false", "False alarms", "Highest scores first. A second box on a face that is already found is false too."],
    ],
  },
  recognition: {
    name: "Identification",
    rate: "Detection and identification rate",
    meaning: "The share of the known faces that are found and named correctly, against the unknown faces and background that are given a name.",
    galleries: [
      ["false", "False identifications", "Unknown faces and background, each beside the gallery face that it was taken for."],
      ["confused", "Known faces taken for another subject", "The curve counts these as missed, not as false."],
      ["missed", "Missed known faces", "The largest that were never named come first, then the lowest scores."],
    ],
  },
};

const byId = (id) => document.getElementById(id);
const whole = (number) => number.toLocaleString("en-US");
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const labels = [...new Set(report.sections.flatMap((one) => one.views.map((view) => view.label)))];
const colour = (view) => COLOURS[labels.indexOf(view.label) % COLOURS.length];
const pen = (view) => ({ stroke: colour(view), "stroke-width": 2, "stroke-dasharray": DASHES[labels.indexOf(view.label) % DASHES.length] });
const places = new Map(report.sections.map((one) => [one, { point: "0.1 per image" }]));
let section, view, scale;

function html(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS(byId("chart").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function fillTable(id, [header, ...body]) {
  const cell = (content, at) => {
    const element = html("td", {}, ...[content].flat());
    element.dataset.column = header[at];
    return element;
  };
  const head = html("thead", {}, html("tr", {}, ...header.map((name) => html("th", {}, name))));
  byId(id).replaceChildren(head, html("tbody", {}, ...body.map((cells) => html("tr", {}, ...cells.map(cell)))));
  byId(id).hidden = !body.length;
}

function fitTables() {
  for (const table of document.querySelectorAll("table")) {
    table.classList.remove("stacked");
    table.classList.toggle("stacked", table.offsetWidth > table.parentElement.clientWidth);
  }
}

// A number, and below it the interval that follows it in brackets.
function estimate(text, tag = "span") {
  const [value, interval] = text.split(/ (?=\[)/);
  return [html(tag, {}, value), ...(interval ? [" ", html("small", {}, interval)] : [])];
}

function showSection(chosen) {
  section = chosen;
  [...byId("kinds").children].forEach((button, at) => (button.ariaPressed = report.sections[at] === section));
  const name = Object.keys(TITLES).find((short) => section.title.startsWith(short));
  byId("title").textContent = section.title.replace(name, `${TITLES[name]} (${name})`);
  byId("meaning").textContent = TASKS[section.kind].meaning;
  byId("footnote").textContent = section.footnote;
  byId("system").replaceChildren(...section.views.map((one) => html("option", {}, one.label)));
  byId("choice").hidden = section.views.length < 2;
  document.body.classList.toggle("many", section.views.length > 3);
  const [header, ...rows] = section.rates;
  fillTable("rates", [header, ...rows.map(([name, ...cells]) => [name, ...cells.map((text, at) => rateCell(name, text, at))])]);
  showDifferences();
  drawChart();
  show(section.views.find((one) => one.label === view?.label) ?? section.views[0]);
}

function rateCell(point, text, column) {
  const owner = section.views[column];
  if (owner.points[point] === undefined) return estimate(text);
  return html("button", { owner, point, onclick: () => setPlace(owner, { point }) }, ...estimate(text));
}

function showDifferences() {
  const [header, ...rows] = section.differences;
  const significant = ({ points }, name) => points.better?.includes(name) || points.worse?.includes(name);
  const cells = (name, texts) => texts.map((text, at) => estimate(text, significant(section.verdicts[at], name) ? "strong" : "span"));
  fillTable("differences", [header, ...rows.map(([name, ...texts]) => [name, ...cells(name, texts)])]);
  const first = section.views[0].label;
  const openings = {
    better: `is significantly better than ${first} at`,
    worse: `is significantly worse than ${first} at`,
    alike: `does not differ significantly from ${first} at`,
    untested: "has too few events for a test at",
  };
  const sentences = section.verdicts.map(({ label, points }) => {
    const kinds = Object.keys(openings).filter((kind) => points[kind]);
    const where = (kind) => (kinds.length > 1 ? `: ${points[kind].join("; ")}` : ` ${kind === "alike" ? "any" : "every"} point`);
    return html("p", {}, html("b", {}, label), ` ${kinds.map((kind) => `${openings[kind]}${where(kind)}.`).join(" It ")}`);
  });
  const key = "* Significant at the 5 % level, for that point alone: the interval of the difference leaves out 0.";
  byId("verdicts").replaceChildren(...sentences, ...(sentences.length ? [html("p", { className: "note" }, key)] : []));
}

function drawChart() {
  const first = section.views[0];
  const perImage = report.edition === 2024;
  const unit = (one) => (perImage ? one.images : 1);
  const low = Math.log10(0.7 / Math.max(...section.views.map(unit)));
  const high = Math.log10(1.5 * Math.max(...section.views.map((one) => Math.max(10, one.false.at(-1)) / unit(one))));
  // A log axis has no zero: what is reached without a false event is drawn on the left edge.
  const x = (value) => PLOT.left + ((PLOT.right - PLOT.left) * Math.max(Math.log10(value) - low, 0)) / (high - low);
  const y = (rate) => PLOT.bottom - (PLOT.bottom - PLOT.top) * rate;
  scale = (one, stop) => [x(one.false[stop] / unit(one)), y(one.correct[stop] / one.total)];

  const text = (words, attributes) => svg("text", { "text-anchor": "middle", ...attributes }, words);
  const line = (d, attributes) => svg("path", { d, fill: "none", stroke: "#e3e6eb", ...attributes });
  const parts = [
    text(capital(section.falseEvents) + (perImage ? " per image" : ""), { x: (PLOT.left + PLOT.right) / 2, y: 372 }),
    text(TASKS[section.kind].rate, { transform: `translate(12 ${y(0.5)}) rotate(-90)` }),
  ];
  for (let power = Math.ceil(low); power <= high; power++) {
    const at = x(10 ** power);
    const name = (10 ** power).toLocaleString("en-US", { maximumSignificantDigits: 1 });
    parts.push(line(`M${at} ${PLOT.top}V${PLOT.bottom}`), text(name, { x: at, y: PLOT.bottom + 17 }));
  }
  for (const rate of [0, 0.2, 0.4, 0.6, 0.8, 1]) {
    parts.push(line(`M${PLOT.left} ${y(rate)}H${PLOT.right}`), text(rate.toFixed(1), { x: PLOT.left - 16, y: y(rate) + 4 }));
  }
  const most = Math.min(first.total, 10 ** high * unit(first));
  const even = Array.from({ length: 101 }, (_, step) => 0.7 * (most / 0.7) ** (step / 100));
  const dotted = even.map((count) => `${x(count / unit(first))} ${y(count / first.total)}`);
  const guide = { stroke: "grey", "stroke-dasharray": "1 3" };
  parts.push(line(`M${dotted.join("L")}`, guide));
  for (const one of section.views) {
    const steps = one.false.map((_, stop) => "H" + scale(one, stop).join("V"));
    parts.push(line(`M${PLOT.left} ${PLOT.bottom}${steps.join("")}`, { ...pen(one), class: "curve" }));
  }
  byId("chart").replaceChildren(...parts, svg("circle", { id: "marker", r: 6, stroke: "white", "stroke-width": 2 }));
  const key = (name, style) => html("span", {}, svg("svg", {}, line("M0 4H30", style)), name);
  const keys = section.views.map((one) => key(one.label, pen(one)));
  byId("legend").replaceChildren(...keys, key("as many false as correct", guide));
}

function jumpToClick(event) {
  const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(byId("chart").getScreenCTM().inverse());
  const distances = view.false.map((_, stop) => scale(view, stop)).map(([x, y]) => Math.hypot(x - at.x, y - at.y));
  setStop(distances.indexOf(Math.min(...distances)));
}

function setStop(stop) {
  setPlace(view, stop === view.false.length - 1 ? { point: "any number" } : { owner: view, stop });
}

function setPlace(chosen, place) {
  places.set(section, place);
  show(chosen);
  byId("slider").focus({ preventScroll: true });
}

// Every system stands at the same operating point: its best with no more false events than the one that was set.
function stopOf(one) {
  const { point, owner, stop } = places.get(section);
  if (point) return one.points[point];
  if (one === owner) return stop;
  const within = one.false.findLastIndex((count) => count * owner.images <= owner.false[stop] * one.images);
  return one.correct.indexOf(one.correct[within]);
}

function show(chosen) {
  view = chosen;
  const stop = stopOf(view);
  const threshold = view.thresholds[stop] ?? (stop ? "below every score" : "above every score");
  byId("system").selectedIndex = section.views.indexOf(view);
  Object.assign(byId("slider"), { max: view.false.length - 1, value: stop, ariaValueText: threshold });
  byId("threshold").textContent = threshold;
  for (const button of byId("rates").querySelectorAll("button")) {
    button.ariaPressed = button.owner === view && view.points[button.point] === stop;
  }
  const [cx, cy] = scale(view, stop);
  for (const [name, value] of Object.entries({ cx, cy, fill: colour(view) })) byId("marker").setAttribute(name, value);

  const errors = { missed: view.total - view.correct[stop], false: view.false[stop], confused: view.confused?.count[stop] };
  const counts = [
    ["rate", "rate", (view.correct[stop] / view.total).toFixed(4)],
    ["correct", "correct", whole(view.correct[stop])],
    ["missed", "missed", whole(errors.missed)],
    ["false", section.falseEvents, whole(errors.false)],
    ["per-image", "false per image", (errors.false / view.images).toFixed(4)],
  ];
  byId("counts").replaceChildren(...counts.map(([id, name, value]) => html("div", {}, html("dt", {}, name), html("dd", { id }, value))));
  showGroups();
  showConfusion(stop);
  showGalleries(stop, errors);
  fitTables();
}

function showGroups() {
  const cell = (one, { correct, total }) => {
    const [count, value] = [correct[stopOf(one)], correct[stopOf(one)] / total];
    return [value.toFixed(3), html("meter", { value }), html("small", {}, `${whole(count)} / ${whole(total)}`)];
  };
  const range = ({ low, high }, digits) => [...new Set([low.toFixed(digits), high.toFixed(digits)])].join(" to ");
  // A system that was rated on other images has other groups.
  const systems = section.views.filter((one) => one.counted === view.counted);
  const table = (id, heading, name) => {
    const rows = view[id].map((group, at) => [name(group, at), ...systems.map((one) => cell(one, one[id][at]))]);
    const falseEvents = [section.falseEvents, ...systems.map((one) => whole(one.false[stopOf(one)]))];
    fillTable(id, [[heading, ...systems.map((one) => one.label)], ...rows, ...(rows.length ? [falseEvents] : [])]);
  };
  const hint = (at) => (view.blur.length < 2 ? "" : { 0: ", most blurred", [view.blur.length - 1]: ", sharpest" }[at] ?? "");
  table("size", "size in pixels", (group) => range(group, 0));
  table("blur", "sharpness", (group, at) => range(group, 2) + hint(at));
  byId("alike").textContent = systems.length > 1 ? "All systems are at the same operating point." : "";
  const measured = view.blur.reduce((sum, group) => sum + group.total, 0);
  const sample = measured < view.total ? `the ${whole(measured)} faces in a random sample of the images` : "every face";
  byId("blur-note").textContent = measured ? `Fine detail relative to contrast, measured on ${sample}.` : "No image was measured for blur.";
}

function showConfusion(stop) {
  byId("confusion").hidden = !view.confused;
  if (!view.confused) return;
  for (const [id, ...names] of [["pairs", "subject", "taken for"], ["named", "subject"]]) {
    const rows = view.confused[id].map(({ subjects, count }) => [...subjects, whole(count[stop]), whole(count.at(-1))]);
    fillTable(id, [[...names, "at this threshold", "at any"], ...(rows.length ? rows : [["none"]])]);
  }
}

function showGalleries(stop, errors) {
  if (!view.galleries) {
    byId("galleries").replaceChildren(html("h2", {}, "Galleries"), html("p", { className: "note" }, "This page was made without the images."));
    return;
  }
  const galleries = TASKS[section.kind].galleries.map(([name, title, order]) => {
    const isError = (tile) => (name === "missed" ? stop < tile.stop : stop >= tile.stop);
    const tiles = view.galleries[name].filter((tile) => isError(tile) && tile.picture in report.pictures);
    const note = errors[name] ? `Showing ${tiles.length} of ${whole(errors[name])} at this threshold. ${order}` : "None at this threshold.";
    const hint = html("span", { className: "screen" }, tiles.length ? " Click a picture to see its surroundings." : "");
    const figures = html("div", {}, ...tiles.map((tile) => (tile.element ??= tileElement(tile))));
    return html("section", { id: `gallery-${name}` }, html("h2", {}, title), html("p", { className: "note" }, note, hint), figures);
  });
  byId("galleries").replaceChildren(...galleries);
}

const boxText = (box) => `box ${box.map(Math.round).join(", ")}`;
const scoreText = (score) => `score ${Number(score.toPrecision(5))}`;

// The square `shown` of a picture, with boxes over it. All are in pixels of the source image.
function frame(tag, face, shown, alt, marks = []) {
  const percent = (length) => `${(100 * length) / shown[2]}%`;
  const over = (element, [x, y, width, height]) => {
    Object.assign(element.style, { left: percent(x - shown[0]), top: percent(y - shown[1]), width: percent(width), height: percent(height) });
    return element;
  };
  const boxes = [...marks, ["own", face.box]].map(([kind, box, name]) => over(html("span", { className: `box ${kind}` }, name ? html("b", {}, name) : ""), box));
  return html(tag, { className: "frame" }, over(html("img", { src: report.pictures[face.picture], alt }), face.window), ...boxes);
}

function figure(face, picture, ...lines) {
  const place = [face.file, boxText(face.box)];
  return html("figure", { title: place.join(", ") }, picture, html("figcaption", {}, ...lines, ...place.map((text) => html("small", {}, text))));
}

function closeUp(face, tag, alt) {
  const [x, y, width, height] = face.box;
  const side = Math.min(Math.max(1.25 * Math.max(width, height), 8), face.window[2]);
  return frame(tag, face, [x + (width - side) / 2, y + (height - side) / 2, side], alt);
}

function galleryFaces(tile, tag) {
  const faces = [[tile.namedFace, `taken for ${tile.named}`], [tile.trueFace, `the true ${tile.truth}`]];
  return faces
    .filter(([face]) => face?.picture in report.pictures)
    .map(([face, role]) => figure(face, closeUp(face, tag, `gallery face: ${role}`), html("b", {}, role), html("span", {}, "gallery face")));
}

function description(tile) {
  const unfound = tile.searched ? "not detected" : "its image was not processed";
  const never = tile.detected ? `not within rank ${section.rank}` : unfound;
  const who = section.kind === "detection" ? `${Math.round(tile.box[2])} × ${Math.round(tile.box[3])} px` : tile.truth;
  const outcome = tile.score === null ? never : scoreText(tile.score);
  return [html("b", {}, tile.named ? `${who} → ${tile.named}` : who), html("span", { className: "outcome" }, outcome)];
}

function tileElement(tile) {
  const figures = [figure(tile, closeUp(tile, "button", tile.truth), ...description(tile)), ...galleryFaces(tile, "button")];
  for (const one of figures) one.firstChild.onclick = () => enlarge(tile);
  return html("div", { className: "tile" }, html("div", { className: "figures" }, ...figures));
}

function enlarge(tile) {
  const labels = tile.labels.map(({ box, who, counts }) => ["label", box, counts ? who : `${who}, not counted`]);
  const detections = tile.detections.map(({ box, score }) => ["detection", box, scoreText(score)]);
  const scene = figure(tile, frame("div", tile, tile.window, `the surroundings of ${tile.truth}`, [...labels, ...detections]), ...description(tile));
  scene.className = "scene";
  const list = (title, marks) => [
    html("b", {}, title),
    html("ul", {}, ...(marks.length ? marks.map(([, box, name]) => `${name}, ${boxText(box)}`) : ["none"]).map((text) => html("li", {}, text))),
  ];
  const beside = html(
    "div",
    { className: "beside" },
    html("p", { className: "note" }, "The error is outlined in yellow. A box is its left, top, width and height."),
    ...list("Labels nearby (green)", labels),
    ...list(`Boxes of ${view.label} nearby (blue, dashed)`, detections),
    html("div", { className: "figures" }, ...galleryFaces(tile, "div")),
  );
  byId("details").replaceChildren(scene, beside);
  byId("enlarged").showModal();
}

const unreadable = report.unreadable ? ` Images that could not be read, and are not shown: ${report.unreadable}.` : "";
document.title += `: ${report.data}, ${report.set}`;
byId("about").textContent = `The ${report.set} set of ${report.data}, by the ${report.edition} rules. Made with uccs-baseline ${report.version}.${unreadable}`;
byId("kinds").append(...report.sections.map((one) => html("button", { onclick: () => showSection(one) }, TASKS[one.kind].name)));
byId("system").onchange = (event) => show(section.views[event.target.selectedIndex]);
byId("slider").oninput = (event) => setStop(event.target.valueAsNumber);
byId("chart").onclick = jumpToClick;
byId("enlarged").onclick = (event) => event.target === byId("enlarged") && event.target.close();
window.onresize = fitTables;
showSection(report.sections.at(-1));
