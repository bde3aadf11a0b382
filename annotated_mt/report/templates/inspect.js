const shade = (percent) => (percent / 100) ** 0.7; // So that small weights can still be seen.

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

function showHead({ queries, keys, percent }, layer, head) {
  const label = (piece) => make("th", {}, make("bdi", {}, piece));
  const rows = percent[layer][head].map((weights, row) => {
    const cells = weights.map((weight, column) => {
      const cell = make("td", { title: `${weight}%: \u2068${queries[row]}\u2069 on \u2068${keys[column]}\u2069` });
      cell.style.background = `color-mix(in srgb, var(--heat) ${100 * shade(weight)}%, var(--tint))`;
      return cell;
    });
    return make("tr", {}, label(queries[row]), ...cells);
  });
  const top = make("tr", {}, make("th", {}), ...keys.map(label));
  byId("map").replaceChildren(make("thead", {}, top), make("tbody", {}, ...rows));
  byId("chosen").textContent = `Layer ${layer + 1}, head ${head + 1}`;
  for (const button of byId("heads").querySelectorAll("button")) {
    button.setAttribute("aria-pressed", button.title === byId("chosen").textContent);
  }
}

function showKind() {
  const maps = data[byId("kind").value];
  const numbers = maps.percent[0].map((_, head) => make("th", {}, `Head ${head + 1}`));
  const rows = maps.percent.map((heads, layer) => {
    const cells = heads.map((weights, head) => {
      const title = `Layer ${layer + 1}, head ${head + 1}`;
      const onclick = () => showHead(maps, layer, head);
      return make("td", {}, make("button", { title, onclick }, thumbnail(weights)));
    });
    return make("tr", {}, make("th", {}, `Layer ${layer + 1}`), ...cells);
  });
  byId("heads").replaceChildren(make("tr", {}, make("th", {}), ...numbers), ...rows);
  showHead(maps, maps.percent.length - 1, 0);
}

if (data) {
  byId("kind").addEventListener("change", showKind);
  showKind();
}
