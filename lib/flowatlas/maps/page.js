"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

// Colour, what the trips do, and a symbol for a heading of north. The symbols tell classes apart without colour.
const STYLES = new Map(Object.entries({
  straight: ["#56a7dd", "go straight on", "M0 7V-7M-3-4L0-7 3-4"],
  left: ["#009e73", "turn left", "M3 7V-2H-6M-3-5L-6-2-3 1"],
  right: ["#d55e00", "turn right", "M-3 7V-2H6M3-5L6-2 3 1"],
  converge: ["#7b3fa0", "merge from several branches", "M-5 6L0 0 5 6M0 0V-7M-3-4L0-7 3-4"],
  diverge: ["#cc6699", "split into several branches", "M0 7V1L-5-5M0 1L5-5M-5-2V-5H-2M5-2V-5H2"],
  cross: ["#d49a00", "go straight on along two roads that cross", "M0 7V-7M-7 0H7"],
  reverse: ["#23508f", "run along a two-way road", "M2 6V-6L5-3M-2-6V6L-5 3"],
  zigzag: ["#7a7f1d", "zigzag", "M0 7L-4 4 4 0-4-4 0-7"],
  clockwise: ["#7a4a26", "circle clockwise", "M5 1A5 5 0 1 1 1-5M-1-8L2-5-1-2"],
  counter_clockwise: ["#c4122f", "circle counter-clockwise", "M-5 1A5 5 0 1 0-1-5M1-8L-2-5 1-2"],
}));
const styles = data.patterns.map((name) => {
  const [colour, does, symbol] = STYLES.get(name) ?? ["#222222", `match the drawing of ${name}`, "M0-6L6 0 0 6-6 0Z"];
  return { name, colour, does, symbol: new Path2D(symbol) };
});

function drawSymbol(context, style, x, y, radius, heading) {
  context.save();
  context.translate(x, y);
  context.fillStyle = style.colour;
  context.beginPath();
  context.arc(0, 0, radius, 0, 2 * Math.PI);
  context.fill();
  if (radius >= 6) {
    context.rotate(((heading ?? 0) * Math.PI) / 180);
    context.scale(radius / 10, radius / 10);
    Object.assign(context, { strokeStyle: "#fff", lineWidth: 1.8, lineCap: "round", lineJoin: "round" });
    context.stroke(style.symbol);
  }
  context.restore();
}

// Coordinates are stored as a first point and the steps from it.
function decode(values, width) {
  const points = [];
  for (let i = 0, lon = 0, lat = 0; i < values.length; i += width) {
    lon += values[i];
    lat += values[i + 1];
    points.push(L.latLng(lat / data.steps, lon / data.steps, values[i + 2]));
  }
  return points;
}

const map = L.map("map", { preferCanvas: true, attributionControl: false, zoomSnap: 0.25, maxZoom: 19 });
L.control.scale({ imperial: false }).addTo(map);

// A layer of marks, each with a `place`, painted tile by tile.
const Painted = L.GridLayer.extend({
  show(marks, metres) {
    this.marks = marks.map((mark) => ({ ...mark, at: map.project(mark.place, 0) }));
    this.size = marks.length && (256 * metres) / (40075016 * Math.cos((marks[0].place.lat * Math.PI) / 180));
    return this.redraw();
  },
  createTile({ x, y, z }) {
    const tile = element("canvas", { width: 256 * devicePixelRatio, height: 256 * devicePixelRatio });
    const context = tile.getContext("2d");
    const zoom = 2 ** z;
    const margin = this.size * zoom + 12;
    context.scale(devicePixelRatio, devicePixelRatio);
    for (const mark of this.marks ?? []) {
      const across = mark.at.x * zoom - 256 * x;
      const down = mark.at.y * zoom - 256 * y;
      if (Math.max(Math.abs(across - 128), Math.abs(down - 128)) < 128 + margin) {
        this.options.paint(context, mark, across, down, this.size * zoom);
      }
    }
    return tile;
  },
});

const cells = decode(data.traffic.cells, 3);
const traffic = new Painted({
  paint(context, { place }, x, y, size) {
    context.fillStyle = `rgb(30 36 44 / ${0.08 + 0.09 * place.alt})`;
    context.fillRect(x - size / 2, y - size / 2, size, size);
  },
}).show(cells.map((place) => ({ place })), data.traffic.cell_m);
map.createPane("symbols").style.cssText = "z-index: 450; pointer-events: none";
const symbols = new Painted({
  pane: "symbols",
  paint: (context, mark, x, y, size) => drawSymbol(context, mark.style, x, y, Math.min(11, size / 3.2), mark.heading),
});
const polygons = L.layerGroup();

const legend = styles.map((style) => {
  const box = element("input", { type: "checkbox", checked: true, onchange: update });
  const key = element("canvas", { width: 44, height: 44 });
  const count = element("output");
  drawSymbol(key.getContext("2d"), style, 22, 22, 22, 0);
  byId("legend").appendChild(element("label")).append(box, key, style.name.replaceAll("_", " "), count);
  return { box, count };
});

function update() {
  const scale = Number(byId("scale").value);
  const regions = (data.views[byId("period").selectedIndex]?.regions ?? []).filter((region) => region[1] === scale);
  const marks = [];
  polygons.clearLayers();
  for (const [pattern, , trips, vehicles, heading, share, core, rings] of regions) {
    if (!legend[pattern].box.checked) continue;
    const style = styles[pattern];
    const by = vehicles === null ? "" : ` by ${vehicles.toLocaleString("en")} vehicle${vehicles === 1 ? "" : "s"}`;
    const textContent = `${trips.toLocaleString("en")} trip${trips === 1 ? "" : "s"}${by}: ${share}% ${style.does}.`;
    L.polygon(rings.map((ring) => decode(ring, 2)), { color: style.colour, weight: 0.8, fillOpacity: 0.2 })
      .bindPopup(() => element("span", { textContent }))
      .addTo(polygons);
    marks.push({ place: decode(core, 2)[0], style, heading });
  }
  legend.forEach(({ count }, pattern) => (count.value = regions.filter((region) => region[0] === pattern).length));
  symbols.show(marks, scale);
}

// Open on the middle of the data, so that a few far places do not shrink the city to a dot.
function opening() {
  const cores = data.views.flatMap((view) => view.regions.map((region) => decode(region[6], 2)[0]));
  const places = cores.length >= 100 ? cores : cores.concat(cells);
  if (!places.length) return L.latLngBounds([-60, -180], [70, 180]);
  const ends = (axis) => {
    const sorted = Float64Array.from(places, (place) => place[axis]).sort();
    const cut = Math.floor(sorted.length / 40);
    return [sorted[cut], sorted.at(-1 - cut)];
  };
  const [[south, north], [west, east]] = [ends("lat"), ends("lng")];
  return L.latLngBounds([south, west], [north, east]).pad(0.08);
}

const scales = [...new Set(data.views.flatMap((view) => view.regions.map((region) => region[1])))].sort((a, b) => a - b);
byId("period").append(...data.views.map((view) => new Option(view.label)));
byId("scale").append(...scales.map((scale) => new Option(`${scale} m`, scale)));
byId("notes").append(...data.notes.map((textContent) => element("p", { textContent })));
// Start with the longest period, on its fullest date.
const longest = data.views.filter((view) => view.hours === data.views[0].hours);
byId("period").selectedIndex = data.views.indexOf(longest.sort((a, b) => b.regions.length - a.regions.length)[0]);
byId("period").onchange = byId("scale").onchange = update;
map.fitBounds(opening(), { maxZoom: 17 });
[traffic, polygons, symbols].forEach((layer) => layer.addTo(map));
update();
