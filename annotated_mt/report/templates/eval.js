const PAGE = 50; // Only so many rows are ever in the document, however many there are.
// A search takes the characters of each of these sets for one another.
const LOOK_ALIKES = ["'’‘‚ʼ", '"“”„«»', " \u00a0\u202f", "\u2010\u2011-"];
const body = document.querySelector("#sentences tbody");
const all = (selector) => document.querySelectorAll(selector);
// All that the reader has chosen. The controls and the rows are both drawn from it.
let view = { query: "", fault: "", sort: "line", direction: 1, first: 0, ...history.state };

data.forEach((row, index) => {
  const texts = [row.reference, ...row.outputs].map((parts) => parts.join(""));
  row.text = [row.source ?? "", ...row.others, ...texts].join("\n");
  row.keys = { line: index + 1, length: texts[0].length };
  row.chrf.forEach((score, system) => {
    row.keys[system] = score;
    row.keys[`gain${system}`] = score - row.chrf[0];
  });
});

// A pattern for the query in any case, with any look-alikes, and with its accents composed or not.
function searchPattern(query) {
  const literal = (text) => [...text].map((character) => `\\u{${character.codePointAt(0).toString(16)}}`).join("");
  const choices = [...query.normalize("NFC")].map((character) => {
    const lookAlikes = LOOK_ALIKES.find((set) => set.includes(character));
    const spellings = new Set(lookAlikes ?? [character, character.normalize("NFD")]);
    return `(?:${[...spellings].map(literal).join("|")})`;
  });
  return new RegExp(choices.join(""), "giu");
}

// A part of a text, which starts at `offset` in it, as strings and marked hits. A hit is the start
// and the end of a match in the whole text, and may reach over several parts.
function withHits(part, offset, hits) {
  const nodes = [];
  let done = 0;
  for (const hit of hits) {
    const [start, end] = hit.map((place) => Math.min(Math.max(place - offset, 0), part.length));
    if (start === end) continue;
    nodes.push(part.slice(done, start), make("mark", { className: "hit" }, part.slice(start, end)));
    done = end;
  }
  return [...nodes, part.slice(done)];
}

// The parts agree and differ by turns.
function line(label, parts, pattern, className = "", faults = []) {
  const matches = view.query ? [...parts.join("").matchAll(pattern)] : [];
  const hits = matches.map((match) => [match.index, match.index + match[0].length]);
  const text = make("span", { dir: "auto" });
  let offset = 0;
  parts.forEach((part, index) => {
    const nodes = withHits(part, offset, hits);
    text.append(...(index % 2 ? [make("mark", {}, ...nodes)] : nodes));
    offset += part.length;
  });
  text.append(...faults.map((fault) => make("small", { className: "fault", dir: "ltr" }, fault)));
  return make("div", { className: `line ${className}` }, label, text);
}

// A narrow page shows the label beside the number, since it has no columns.
function numberCell(label, text) {
  const cell = make("td", {}, text);
  cell.dataset.label = label;
  return cell;
}

function tableRow(row, pattern) {
  const label = (text) => make("small", {}, text);
  const badge = (system) => make("span", { className: `system s${system % 6}` }, system + 1);
  const lines = [
    ...(row.source === null ? [] : [line(label("src"), [row.source], pattern)]),
    line(label("ref"), row.reference, pattern, "reference"),
    ...row.others.map((text) => line(label("ref"), [text], pattern)),
    ...row.outputs.map((parts, system) => line(badge(system), parts, pattern, "", row.faults[system])),
  ];
  const gains = row.chrf.slice(1).map((score) => score - row.chrf[0]);
  return make(
    "tr", {},
    numberCell("Line", row.keys.line),
    make("td", { className: "text" }, ...lines),
    ...row.chrf.map((score, system) => numberCell(`chrF ${system + 1}:`, score.toFixed(1))),
    ...gains.map((gain, index) => numberCell(`${index + 2} − 1:`, (gain > 0 ? "+" : "") + gain.toFixed(1))),
  );
}

function show(changes) {
  view = { ...view, ...changes };
  const { query, fault, sort, direction } = view;
  const pattern = searchPattern(query);
  const matching = data
    .filter((row) => row.text.search(pattern) >= 0 && (!fault || row.faults.flat().includes(fault)))
    .sort((a, b) => direction * (a.keys[sort] - b.keys[sort]));
  if (view.first >= matching.length) view.first = 0; // The file may since have been written again.
  const rows = matching.slice(view.first, view.first + PAGE);
  body.replaceChildren(...rows.map((row) => tableRow(row, pattern)));

  const count = rows.length ? `${view.first + 1} to ${view.first + rows.length} of ${matching.length}` : "No sentence matches.";
  for (const each of all(".count")) each.textContent = count;
  for (const button of all(".previous")) button.disabled = view.first === 0;
  for (const button of all(".next")) button.disabled = view.first + PAGE >= matching.length;
  for (const button of all("[data-sort]")) {
    const order = direction > 0 ? "ascending" : "descending";
    button.parentElement.setAttribute("aria-sort", button.dataset.sort === sort ? order : "none");
  }
  remember(view);
}

// The new rows are read from their top, even if the buttons below the old ones were used.
function turnPage(rows) {
  show({ first: view.first + rows });
  document.querySelector(".pager").scrollIntoView({ block: "nearest" });
}

for (const button of all("[data-sort]")) {
  const sort = button.dataset.sort;
  button.addEventListener("click", () => show({ sort, direction: sort === view.sort ? -view.direction : 1, first: 0 }));
}
for (const button of all(".previous")) button.addEventListener("click", () => turnPage(-PAGE));
for (const button of all(".next")) button.addEventListener("click", () => turnPage(PAGE));
byId("search").addEventListener("input", () => show({ query: byId("search").value, first: 0 }));
byId("fault").addEventListener("change", () => show({ fault: byId("fault").value, first: 0 }));
byId("search").value = view.query;
byId("fault").value = view.fault;
show({ fault: byId("fault").value });
