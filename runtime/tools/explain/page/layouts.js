// Pictures of tiles, with a cell for each element.

/** The top left `shown` elements of a tile. `cell(index)` gives [colour, label, what to say under the pointer]. */
function tilePicture(shape, shown, [width, height], cell, caption) {
  const canvas = html("canvas", { width: shown[1] * width, height: shown[0] * height });
  const pen = canvas.getContext("2d");
  Object.assign(pen, { font: "10px sans-serif", textAlign: "center", textBaseline: "middle" });
  const gap = width >= 8 ? 1 : 0;
  for (let row = 0; row < shown[0]; row++) {
    for (let column = 0; column < shown[1]; column++) {
      const [paint, label] = cell(row * shape[1] + column);
      pen.fillStyle = paint;
      pen.fillRect(column * width, row * height, width - gap, height - gap);
      pen.fillStyle = "#1d2430";
      if (width >= 16) pen.fillText(label, (column + 0.5) * width, (row + 0.5) * height);
    }
  }
  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const row = Math.min(Math.floor(offsetY / height), shown[0] - 1);
    const column = Math.min(Math.floor(offsetX / width), shown[1] - 1);
    canvas.title = `[${row}, ${column}]: ${cell(row * shape[1] + column)[2]}`;
  };
  return html("figure", {}, canvas, html("figcaption", {}, caption));
}

const asMatrix = (shape) => (shape.length === 2 ? shape : [1, shape[0]]);
const captionOf = (shape, shown, text) => (`${shape}` === `${shown}` ? text : `${text} (first ${shown.join("×")})`);

function wholeTile(shape, cell, caption) {
  const scale = Math.max(1, Math.min(18, Math.floor(256 / shape[1]), Math.floor(256 / shape[0])));
  const shown = shape.map((length) => Math.min(length, 1024));
  const height = Math.max(scale, Math.min(14, Math.floor(64 / shape[0])));
  return tilePicture(shape, shown, [scale, height], cell, captionOf(shape, shown, caption));
}

function tileHeading(name, tile) {
  return [html("b", {}, `${name} `), sourceLink(tile.at), html("code", {}, tile.layout)];
}

function fragmentCard(fragment) {
  const shape = asMatrix(fragment.shape);
  const cell = (i) => {
    const thread = fragment.threads[i];
    const text = `thread ${thread} (warp ${thread >> 5}, lane ${thread & 31}), its element ${fragment.registers[i]}`;
    return [colour(thread >> 5, 88 - (thread & 3) * 7 - ((thread >> 2) & 1) * 5), thread, text];
  };
  const corner = shape.map((length) => Math.min(length, 16));
  return [
    tileHeading(fragment.shape.join("×"), fragment),
    html("div", { class: "pair" },
      wholeTile(shape, cell, "a hue for each warp"),
      shape.some((length) => length > 14) && tilePicture(shape, corner, [20, 16], cell, "top left corner, by thread")),
  ];
}

function banksCard(tile) {
  const picture = (offsets, caption) => {
    const cell = (i) => {
      const bank = (offsets[i] >> 2) & 31;
      return [`hsl(${(bank >> 2) * 45} 65% ${62 + (bank & 3) * 5}%)`, bank, `byte ${offsets[i]}, bank ${bank}`];
    };
    const shape = asMatrix(tile.shape);
    const shown = [Math.min(shape[0], 32), Math.min(shape[1], 256)];
    const size = [Math.max(1, Math.min(18, Math.floor(192 / shown[1]))), shown[0] > 16 ? 8 : 14];
    return tilePicture(shape, shown, size, cell, captionOf(shape, shown, caption));
  };
  const swizzled = tile.offsets.some((offset, i) => offset !== tile.unswizzled[i]);
  return [
    tileHeading(tile.name, tile),
    html("div", { class: "pair" },
      picture(tile.offsets, swizzled ? "with its swizzle" : "it has no swizzle"),
      swizzled && picture(tile.unswizzled, "without")),
  ];
}
