"use strict";
// Every count is looked up by the slider's stop. Text from the data enters the page only as text nodes.

const report = JSON.parse(document.getElementById("data").textContent);
const COLOURS = ["#0b62a8", "#d55e00", "#009e73", "#b0509a", "#c99700", "#3aa6dd", "#222", "#8c564b", "#6f4fc4", "#7a8a00"];
const PLOT = { left: 52, right: 540, top: 12, bottom: 334 };
const TASKS = {
  detection: {
    name: "Detection",
    rate: "Detection rate",
    galleries: [
      ["missed", "Missed faces", "The largest that were never found come first, then the lowest scores."],
      ["false", "False alarms", "Highest scores first. A second box on a face that is already found is false too."],
    ],
  },
  recognition: {
    name: "Identification",
    rate: "Detection and identification rate",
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
const colour = (view) => COLOURS[labels.indexOf(view.label)];
const stops = new Map(report.sections.flatMap((one) => one.views.map((view) => [view, view.points["0.1 per image"]])));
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
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  byId(id).replaceChildren(row("th", header), ...body.map((cells) => row("td", cells)));
  byId(id).hidden = !body.length;
}

function showSection(chosen) {
  section = chosen;
  [...byId("kinds").children].forEach((button, at) => (button.ariaPressed = report.sections[at] === section));
  byId("title").textContent = section.title;
  byId("footnote").textContent = section.footnote;
  byId("system").replaceChildren(...section.views.map((one) => html("option", {}, one.label)));
  byId("choice").hidden = section.views.length < 2;
  const [header, ...rows] = section.rates;
  fillTable("rates", [header, ...rows.map(([name, ...cells]) => [name, ...cells.map((text, at) => rateCell(name, text, at))])]);
  fillTable("differences", section.differences);
  drawChart();
  show(section.views.find((one) => one.label === view?.label) ?? section.views[0]);
}

function rateCell(name, text, column) {
  const owner = section.views[column];
  const stop = owner.points[name];
  return stop === undefined ? text : html("button", { owner, stop, onclick: () => show(owner, stop) }, text);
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
  parts.push(line(`M${dotted.join("L")}`, { stroke: "grey", "stroke-dasharray": "2 3" }));
  for (const one of section.views) {
    const steps = one.false.map((_, stop) => "H" + scale(one, stop).join("V"));
    parts.push(line(`M${PLOT.left} ${PLOT.bottom}${steps.join("")}`, { stroke: colour(one), "stroke-width": 2, class: "curve" }));
  }
  byId("chart").replaceChildren(...parts, svg("circle", { id: "marker", r: 6, stroke: "white", "stroke-width": 2 }));
  const key = (name, style) => html("span", {}, html("i", { style }), name);
  const keys = section.views.map((one) => key(one.label, `color: ${colour(one)}`));
  byId("legend").replaceChildren(...keys, key("as many false as correct", "border-top: 2px dotted grey"));
}

function jumpToClick(event) {
  const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(byId("chart").getScreenCTM().inverse());
  const distances = view.false.map((_, stop) => scale(view, stop)).map(([x, y]) => Math.hypot(x - at.x, y - at.y));
  show(view, distances.indexOf(Math.min(...distances)));
}

function show(chosen, stop = stops.get(chosen)) {
  view = chosen;
  stops.set(view, stop);
  const threshold = view.thresholds[stop] ?? (stop ? "below every score" : "above every score");
  byId("system").selectedIndex = section.views.indexOf(view);
  Object.assign(byId("slider"), { max: view.false.length - 1, value: stop, ariaValueText: threshold });
  byId("threshold").textContent = threshold;
  for (const button of byId("rates").querySelectorAll("button")) {
    button.ariaPressed = button.owner === view && button.stop === stop;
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
  showGroups(stop);
  showConfusion(stop);
  showGalleries(stop, errors);
}

function showGroups(stop) {
  const row = (name, { correct, total }) => {
    const value = correct[stop] / total;
    return [name, html("meter", { value }), value.toFixed(3), `${whole(correct[stop])} / ${whole(total)}`];
  };
  const range = ({ low, high }, digits) => [...new Set([low.toFixed(digits), high.toFixed(digits)])].join(" to ");
  const rest = ["", "rate", "correct / faces"];
  fillTable("size", [["size in pixels", ...rest], ...view.size.map((group) => row(range(group, 0), group))]);
  const hint = (at) => (view.blur.length < 2 ? "" : { 0: ", most blurred", [view.blur.length - 1]: ", sharpest" }[at] ?? "");
  fillTable("blur", [["sharpness", ...rest], ...view.blur.map((group, at) => row(range(group, 2) + hint(at), group))]);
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
    const figures = html("div", { className: "tiles" }, ...tiles.map((tile) => (tile.figure ??= figure(tile))));
    return html("section", { id: `gallery-${name}` }, html("h2", {}, title), html("p", { className: "note" }, note), figures);
  });
  byId("galleries").replaceChildren(...galleries);
}

function figure(tile) {
  const never = tile.detected ? `not within rank ${section.rank}` : "not detected";
  const who = section.kind === "detection" ? `${tile.box[2]} × ${tile.box[3]} px` : tile.truth;
  const shown = [[tile.picture, who], [tile.portrait, `gallery face of ${tile.named}`]].filter(([number]) => number in report.pictures);
  const caption = [
    html("b", {}, tile.named ? `${who} → ${tile.named}` : who),
    html("span", {}, tile.score === null ? never : `score ${Number(tile.score.toPrecision(5))}`),
    html("small", {}, tile.file),
  ];
  return html(
    "figure",
    { className: tile.named ? "pair" : "", title: `${tile.file}, box ${tile.box.join(", ")}` },
    html("div", {}, ...shown.map(([number, alt]) => html("img", { src: report.pictures[number], alt }))),
    html("figcaption", {}, ...caption),
  );
}

const unreadable = report.unreadable ? ` Images that could not be read, and are not shown: ${report.unreadable}.` : "";
document.title += `: ${report.data}, ${report.set}`;
byId("about").textContent = `The ${report.set} set of ${report.data}, by the ${report.edition} rules. Made with uccs-baseline ${report.version}.${unreadable}`;
byId("kinds").append(...report.sections.map((one) => html("button", { onclick: () => showSection(one) }, TASKS[one.kind].name)));
byId("system").onchange = (event) => show(section.views[event.target.selectedIndex]);
byId("slider").oninput = (event) => show(view, event.target.valueAsNumber);
byId("chart").onclick = jumpToClick;
showSection(report.sections[0]);
