const PAGE = 50; // Only so many rows are ever in the document, however many there are.
const fold = (text) => text.normalize("NFC").toLowerCase();
const body = document.querySelector("#sentences tbody");
let sort = "line", direction = 1, first = 0, matching = [];

data.forEach((row, index) => {
  const texts = [row.reference, ...row.outputs].map((parts) => parts.join(""));
  row.text = fold([row.source ?? "", ...row.others, ...texts].join("\n"));
  row.keys = { line: index + 1, length: texts[0].length };
  row.chrf.forEach((score, system) => {
    row.keys[system] = score;
    row.keys[`gain${system}`] = score - row.chrf[0];
  });
});

// The parts agree and differ by turns.
function line(label, parts, className = "", faults = []) {
  const marked = parts.map((part, index) => (index % 2 ? make("mark", {}, part) : part));
  const tags = faults.map((fault) => make("small", { className: "fault" }, fault));
  const text = make("span", { dir: "auto" }, ...marked);
  return make("div", { className: `line ${className}` }, label, text, ...tags);
}

function tableRow(row) {
  const label = (text) => make("small", {}, text);
  const badge = (system) => make("span", { className: `system s${system % 6}` }, system + 1);
  const lines = [
    ...(row.source === null ? [] : [line(label("src"), [row.source])]),
    line(label("ref"), row.reference, "reference"),
    ...row.others.map((text) => line(label("ref"), [text])),
    ...row.outputs.map((parts, system) => line(badge(system), parts, "", row.faults[system])),
  ];
  const gains = row.chrf.slice(1).map((score) => score - row.chrf[0]);
  return make(
    "tr", {},
    make("td", {}, row.keys.line),
    make("td", { className: "text" }, ...lines),
    ...row.chrf.map((score) => make("td", {}, score.toFixed(1))),
    ...gains.map((gain) => make("td", {}, (gain > 0 ? "+" : "") + gain.toFixed(1))),
  );
}

function showFrom(start) {
  first = start;
  const rows = matching.slice(first, first + PAGE);
  body.replaceChildren(...rows.map(tableRow));
  byId("count").textContent = rows.length
    ? `${first + 1} to ${first + rows.length} of ${matching.length}`
    : "No sentence matches.";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= matching.length;
}

function update() {
  const query = fold(byId("search").value), fault = byId("fault").value;
  matching = data
    .filter((row) => row.text.includes(query) && (!fault || row.faults.flat().includes(fault)))
    .sort((a, b) => direction * (a.keys[sort] - b.keys[sort]));
  showFrom(0);
}

for (const button of document.querySelectorAll("[data-sort]")) {
  button.addEventListener("click", () => {
    direction = sort === button.dataset.sort ? -direction : 1;
    sort = button.dataset.sort;
    document.querySelector("[aria-sort]").removeAttribute("aria-sort");
    button.parentElement.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    update();
  });
}
byId("search").addEventListener("input", update);
byId("fault").addEventListener("change", update);
byId("previous").addEventListener("click", () => showFrom(first - PAGE));
byId("next").addEventListener("click", () => showFrom(first + PAGE));
update();
