// Linked 3-D views. A browser allows a page about 16 WebGL contexts, and each plotly scene takes one. So a few
// scenes go round the tiles that are on screen, and a tile that gives its scene up keeps a copy of the picture.
"use strict";

const MOST_SCENES = 10;
const ERROR_COLOURS = ["#2c3e91", "#2a9db5", "#f2d338", "#f07f1e", "#c4161c"];
const PATCH_COLOURS = [
  "#4e79a7", "#f28e2b", "#59a14f", "#e15759", "#b07aa1", "#edc948", "#76b7b2", "#ff9da7",
  "#9c755f", "#332288", "#a0cbe8", "#882255", "#8cd17d", "#117733", "#bab0ac", "#d37295",
];
const { reach, eye, colours } = JSON.parse(document.body.dataset.settings);
const START = { azimuth: Math.atan2(eye[0], eye[2]), elevation: Math.asin(eye[1]) };

const scenes = new Map(); // By tile, the least recently drawn first
const stale = new Set(document.querySelectorAll(".cloud"));
const onScreen = new Set();
const angles = new Map(); // By strip
let isDrawing = false;

const bytes = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
const spread = (list) => list.map((colour, at) => [at / (list.length - 1), colour]);

function colouringOf(tile) {
  const wanted = tile.closest(".gallery")?.querySelector(":checked").value ?? "patch";
  return wanted in tile.dataset ? wanted : "plain";
}

function traceOf(tile, colouring, width) {
  const { dataset } = tile;
  const points = new Int16Array(bytes(dataset.points).buffer);
  const [x, y, z] = [0, 1, 2].map((axis) =>
    Array.from({ length: points.length / 3 }, (_, at) => (points[3 * at + axis] / 32767) * reach),
  );
  const shades = [0.45, 1, 1.45].map((light) => `rgb(${colours[dataset.role].map((c) => (c * light) | 0)})`);
  const colour = {
    error: () => ({ color: bytes(dataset.error), colorscale: spread(ERROR_COLOURS), cmin: 0, cmax: 255 }),
    patch: () => ({ color: Array.from(bytes(dataset.patch), (at) => PATCH_COLOURS[at % PATCH_COLOURS.length]) }),
    // Light from above and in front stands in for the depth that dots lack.
    plain: () => ({
      color: y.map((height, at) => height + z[at] / 2),
      colorscale: spread(shades),
      line: { color: shades[0], width: 0.5 },
    }),
  }[colouring]();
  const marker = { ...colour, size: width / 130 };
  return { type: "scatter3d", mode: "markers", hoverinfo: "skip", x, y, z, marker };
}

function cameraOf(tile) {
  const { azimuth, elevation } = angles.get(tile.closest(".views")) ?? START;
  const [level, y] = [8 * Math.cos(elevation), 8 * Math.sin(elevation)];
  return {
    eye: { x: level * Math.sin(azimuth), y, z: level * Math.cos(azimuth) },
    up: { x: 0, y: 1, z: 0 },
    projection: { type: "orthographic" },
  };
}

function takeScene(tile) {
  const scene = scenes.get(tile);
  scenes.delete(tile);
  // WebGL keeps a picture only until it is shown, and plotly's public way to one builds a whole new scene.
  const plot = scene._fullLayout.scene._scene.glplot;
  if (plot) {
    plot.redraw();
    const { width, height } = plot.canvas;
    Object.assign(tile.firstElementChild, { width, height }).getContext("2d").drawImage(plot.canvas, 0, 0);
  }
  return Object.assign(scene, { look: null });
}

function sceneFor(tile) {
  let scene = scenes.get(tile);
  if (!scene) {
    scene = scenes.size < MOST_SCENES ? document.createElement("div") : takeScene(scenes.keys().next().value);
    tile.firstElementChild.width = 0;
    tile.append(scene);
  }
  scenes.delete(tile);
  scenes.set(tile, scene);
  return scene;
}

function draw(tile) {
  stale.delete(tile);
  const [scene, camera] = [sceneFor(tile), cameraOf(tile)];
  const [colouring, width] = [colouringOf(tile), tile.clientWidth];
  if (scene.look === `${colouring} ${width}`) return Plotly.relayout(scene, { "scene.camera": camera });
  scene.look = `${colouring} ${width}`;
  const axes = ["xaxis", "yaxis", "zaxis"].map((name) => [name, { visible: false, range: [-reach, reach] }]);
  const side = 2 * reach * 0.95; // The view is 2 high, and the unit ball nearly fills it.
  const aspectratio = { x: side, y: side, z: side };
  const layout = {
    width,
    height: width,
    margin: { l: 0, r: 0, t: 0, b: 0 },
    scene: { ...Object.fromEntries(axes), aspectratio, camera, dragmode: false, hovermode: false },
  };
  return Plotly.react(scene, [traceOf(tile, colouring, width)], layout, { displayModeBar: false });
}

async function redraw(tiles = []) {
  for (const tile of tiles) stale.add(tile);
  if (isDrawing) return;
  isDrawing = document.body.ariaBusy = true;
  const due = () => [...stale].filter((tile) => onScreen.has(tile)).slice(0, MOST_SCENES);
  while (due().length) {
    // plotly's cameras glide, and must have arrived before a picture is copied.
    if (due().some((tile) => !scenes.has(tile))) await new Promise((done) => setTimeout(done, 60));
    // Tiles that have a scene go first, so that none loses it to another of the batch.
    await Promise.all(due().sort((a, b) => scenes.has(b) - scenes.has(a)).map(draw));
    await new Promise(requestAnimationFrame);
  }
  isDrawing = document.body.ariaBusy = false;
}

function turn(strip, right, down) {
  const { azimuth, elevation } = angles.get(strip) ?? START;
  angles.set(strip, { azimuth: azimuth - right, elevation: Math.max(-1.55, Math.min(elevation + down, 1.55)) });
  redraw(strip.querySelectorAll(".cloud"));
}

for (const strip of document.querySelectorAll(".views")) {
  let last;
  strip.onpointerdown = (event) => {
    if (!event.target.matches(".cloud") || event.button) return;
    last = event;
    strip.setPointerCapture(event.pointerId);
  };
  strip.onpointermove = (event) => {
    if (event.pointerId !== last?.pointerId) return;
    turn(strip, (event.clientX - last.clientX) / 80, (event.clientY - last.clientY) / 80);
    last = event;
  };
  strip.onlostpointercapture = (event) => {
    if (event.target === strip) last = undefined;
  };
  strip.ondblclick = () => {
    angles.delete(strip);
    turn(strip, 0, 0);
  };
  strip.onkeydown = (event) => {
    const step = { ArrowLeft: [-0.2, 0], ArrowRight: [0.2, 0], ArrowUp: [0, -0.2], ArrowDown: [0, 0.2] }[event.key];
    if (!step) return;
    event.preventDefault();
    turn(strip, ...step);
  };
}

for (const gallery of document.querySelectorAll(".gallery")) {
  gallery.onchange = () => redraw(gallery.querySelectorAll(".cloud[data-role=output]"));
}
for (const bar of document.querySelectorAll(".legend i")) {
  bar.style.background = `linear-gradient(to right, ${ERROR_COLOURS})`;
}

const sighting = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) onScreen[isIntersecting ? "add" : "delete"](target);
  redraw();
}, { rootMargin: "200px" });
const sizing = new ResizeObserver((entries) => redraw(entries.map((entry) => entry.target)));
for (const tile of stale) [sighting, sizing].forEach((observer) => observer.observe(tile));
