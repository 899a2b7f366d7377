// The map of shared memory, the pipelines' timelines, and the plots of a sweep.

const label = (x, y, text, anchor = "start") => svg("text", { x, y, "text-anchor": anchor, fill: "#1d2430" }, text);

function memoryMap({ buffers, sharedBytes, shared }) {
  const width = 560, pitch = 20, x = (bytes) => (bytes / sharedBytes) * width;
  const rows = buffers.map(({ name, at, offset, bytes }, i) => {
    const { slots = 1, stride = 0 } = shared.find((tile) => tile.name === name && `${tile.at}` === `${at}`) ?? {};
    const each = bytes - (slots - 1) * stride;
    const size = slots > 1 ? `${slots} × ${byteCount(each)}` : byteCount(bytes);
    return svg("g", { transform: `translate(0 ${i * pitch})` },
      svg("rect", { width, height: pitch - 4, fill: "#f0f2f5" }),
      range(slots).map((k) =>
        svg("rect", { x: x(offset + k * stride), width: Math.max(x(each) - 1, 2), height: pitch - 4, fill: colour(i, 68) })),
      label(width + 10, 12, `${name}${at ? `, line ${at[1]}` : ""}: ${size} at ${offset}`));
  });
  const bottom = buffers.length * pitch + 10;
  return svg("svg", { width: width + 380, height: bottom + 4, class: "memory" },
    rows, label(0, bottom, "0"), label(width, bottom, byteCount(sharedBytes), "end"));
}

/** A row for each slot of a ring: it is filled for a trip as soon as the trip that last used it is over. */
function ringCard(slots, tiles) {
  const trips = 2 * slots + 1, unit = Math.min(56, 640 / (trips + 1)), pitch = 22, left = 44;
  const bar = (trip, from, to, lightness, text) =>
    svg("g", { transform: `translate(${left + from * unit} ${(trip % slots) * pitch})` },
      svg("rect", { width: (to - from) * unit - 2, height: pitch - 4, rx: 3, fill: colour(trip, lightness) }),
      label(4, 13, unit < 44 ? `${trip}` : `${text} ${trip}`));
  return [
    html("p", {}, html("b", {}, `${slots} stages: `), tiles.map((tile) => [`${tile.name} `, sourceLink(tile.at), " "])),
    svg("svg", { width: left + (trips + 1) * unit, height: slots * pitch, class: "ring" },
      range(slots).map((slot) => label(0, slot * pitch + 13, `slot ${slot}`)),
      range(trips).map((trip) => [
        bar(trip, trip < slots ? 0 : trip - slots + 2, trip + 1, 90, "load"),
        bar(trip, trip + 1, trip + 2, 68, "use"),
      ])),
  ];
}

/** A dot for each configuration on a logarithmic scale of time, and a line through the best at each value. */
function sweepPlot(parameter, trials) {
  const width = 280, height = 190, left = 52, top = 10, bottom = height - 24;
  const values = [...new Set(trials.map((trial) => trial.settings[parameter]))].sort((a, b) => a - b);
  const times = trials.map((trial) => trial.microseconds);
  const least = Math.min(...times), span = Math.max(Math.max(...times) / least, 1.01);
  const x = (value) => left + ((values.indexOf(value) + 0.5) * (width - left)) / values.length;
  const y = (time) => bottom - 6 - ((bottom - 6 - top) * Math.log(time / least)) / Math.log(span);
  const best = (value) => Math.min(...times.filter((_, i) => trials[i].settings[parameter] === value));
  const dot = ({ settings, microseconds }, i) => {
    const current = partOf(parameter).every((name) => settings[name] === data.settings[name]);
    const look = current ? { r: 5, fill: "#e8590c" } : { r: 3, fill: "#1f5fbf", opacity: 0.45 };
    return svg("circle", { cx: x(settings[parameter]) + ((i % 5) - 2) * 2, cy: y(microseconds), ...look },
      svg("title", {}, `${settingsText(settings)}: ${microseconds.toPrecision(4)} µs`));
  };
  return [
    html("b", {}, parameter),
    svg("svg", { width, height, class: "sweep" },
      [0, 0.5, 1].map((share) => least * span ** share).map((time) => [
        svg("line", { x1: left, x2: width, y1: y(time), y2: y(time), stroke: "#d9dee7" }),
        label(left - 4, y(time) + 4, `${+time.toPrecision(3)} µs`, "end"),
      ]),
      values.map((value) => label(x(value), height - 6, `${value}`, "middle")),
      svg("polyline", { points: values.map((v) => `${x(v)},${y(best(v))}`).join(" "), fill: "none", stroke: "#1f5fbf" }),
      trials.map(dot)),
  ];
}

const partOf = (parameter) => data.parts.find((part) => part.includes(parameter));
const settingsText = (settings) => data.parameters.map((name) => `${name}=${settings[name]}`).join(" ");
