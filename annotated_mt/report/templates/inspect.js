const shade = (percent) => (percent / 100) ** 0.7; // So that small weights can still be seen.
const DARKEST_FOR_INK = 0.7; // On a stronger shade, a number is written in the paper's colour.

function thumbnail(weights) {
  const canvas = make("canvas", { width: weights[0].length, height: weights.length });
  const context = canvas.getContext("2d");
  context.fillStyle = "#3b87e0";
  weights.forEach((row, y) => row.forEach((percent, x) => {
    context.globalAlpha = shade(percent);
    context.fillRect(x, y, 1, 1);
  }));
  return canvas;
}

function mapCell(percent, query, key) {
  const title = `${percent}%: \u2068${query}\u2069 on \u2068${key}\u2069`;
  const cell = make("td", { title, onclick: () => (byId("cell").textContent = title) }, percent || "");
  cell.style.background = `color-mix(in srgb, var(--heat) ${100 * shade(percent)}%, var(--tint))`;
  if (shade(percent) > DARKEST_FOR_INK) cell.style.color = "var(--paper)";
  return cell;
}

function showHead(kind, layer, head) {
  const { queries, keys, percent } = data[kind];
  const label = (piece) => make("th", {}, make("bdi", {}, piece));
  const rows = percent[layer][head].map((weights, row) => {
    const cells = weights.map((weight, column) => mapCell(weight, queries[row], keys[column]));
    return make("tr", {}, label(queries[row]), ...cells);
  });
  const top = make("tr", {}, make("th", {}), ...keys.map(label));
  byId("map").replaceChildren(make("thead", {}, top), make("tbody", {}, ...rows));
  byId("chosen").textContent = `Layer ${layer + 1}, head ${head + 1}`;
  byId("cell").textContent = "Click a cell to name its two pieces. A large map scrolls.";
  for (const button of byId("heads").querySelectorAll("button")) {
    button.setAttribute("aria-pressed", button.title === byId("chosen").textContent);
  }
  remember({ kind, layer, head });
}

// Show the heads of one kind of attention, and the map of one of them: by default in the last layer.
function showKind({ kind, layer = data[kind].percent.length - 1, head = 0 }) {
  const rows = data[kind].percent.map((heads, eachLayer) => {
    const buttons = heads.map((weights, eachHead) => {
      const title = `Layer ${eachLayer + 1}, head ${eachHead + 1}`;
      const onclick = () => showHead(kind, eachLayer, eachHead);
      return make("button", { title, onclick }, thumbnail(weights), make("small", {}, `Head ${eachHead + 1}`));
    });
    return make("div", {}, make("h3", {}, `Layer ${eachLayer + 1}`), make("div", { className: "layer" }, ...buttons));
  });
  byId("kind").value = kind;
  byId("heads").replaceChildren(...rows);
  showHead(kind, layer, head);
}

if (data) {
  byId("kind").addEventListener("change", () => showKind({ kind: byId("kind").value }));
  // The file may since have been written again, for a smaller model.
  const earlier = history.state;
  showKind(data[earlier?.kind]?.percent[earlier.layer]?.[earlier.head] ? earlier : { kind: "source" });
}
