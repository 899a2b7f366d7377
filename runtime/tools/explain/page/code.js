// The source beside each stage of the compiler's output. A place in the source is [file, line].
let chosen = null;

/** A row of tabs over lines. `linesOf(tab)` gives [text, place, number] for each line. */
function pane(id, titles, linesOf) {
  const lines = html("div", { class: "lines" });
  const tabs = titles.map((title, tab) => html("button", { onclick: () => show(tab) }, title));
  let shown = null;

  function mark(scroll) {
    const matches = [...lines.children].filter((line) => line.classList.toggle("chosen", line.dataset.at === `${chosen}`));
    if (scroll && matches.length) lines.scrollTop = matches[0].offsetTop - lines.clientHeight / 3;
  }

  function show(tab) {
    if (tab !== shown && tab < tabs.length) {
      shown = tab;
      tabs.forEach((button, i) => button.classList.toggle("current", i === tab));
      lines.replaceChildren();
      for (const [text, at, number] of linesOf(tab)) {
        const link = at ? { class: "linked", "data-at": at, onclick: () => choose(at, id) } : {};
        lines.append(html("div", number ? { ...link, "data-number": number } : link, text));
      }
    }
    mark(true);
  }

  return { show, mark, element: html("div", { class: "pane", id }, html("nav", {}, tabs), lines) };
}

const origins = data.listings.flatMap((listing) => listing.lines.map(([, at]) => at)).filter(Boolean);
const compiled = new Set(origins.map(String));

function sourceLines(file) {
  const { lines } = data.sources[file];
  const last = origins.reduce((most, at) => (at[0] === file ? Math.max(most, at[1]) : most), lines.length);
  return range(last).map((i) => {
    const at = compiled.has(`${file},${i + 1}`) ? [file, i + 1] : null;
    return [lines[i] ?? (at ? "(the file is no longer where it was compiled)" : ""), at, i + 1];
  });
}

const sourcePane = pane("source", data.sources.map((source) => source.name), sourceLines);
const outputPane = pane("output", data.listings.map((listing) => listing.title), (tab) => data.listings[tab].lines);

/** Highlights a place in both panes, and scrolls to it in those that were not clicked. */
function choose(at, clicked) {
  chosen = at;
  if (clicked === "source") sourcePane.mark(false);
  else sourcePane.show(at[0]);
  outputPane.mark(clicked !== "output");
}

function sourceLink(at) {
  return at && html("a", { href: "#code", onclick: () => choose(at) }, `${data.sources[at[0]].name}:${at[1]}`);
}
