// Each line is translated once and remembered, so an edit sends only the lines that it changed.
// One request is in flight at a time, and it is cancelled if none of its lines is wanted any more.
const PAUSE = 250; // Milliseconds without typing, after which the changed lines are sent.
const RETRY_PAUSE = 2000; // Milliseconds before a busy or silent server is asked again.
const REQUEST_CHARACTERS = 1000; // A long text goes in such parts, and its start is shown early.

const byId = (id) => document.getElementById(id);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const get = async (path) => (await fetch(path)).json();
const [languages, settings] = await Promise.all([get("languages"), get("frontend/settings")]);
const byCode = new Map(languages.map((language) => [language.code, language]));

let results = new Map(); // The translation and warnings of each line, in the chosen direction.
let inFlight = null; // The lines of the request that is under way, and its AbortController.
let timer = null; // It is set while we wait for a pause in the typing, or to try again.

const currentLines = () => byId("text").value.split("\n");
const isWaiting = (line) => line.trim() !== "" && !results.has(line);
const isTooLong = (line) => [...line].length > settings.charLimit;

function fill(select, codes) {
  const before = select.value;
  select.replaceChildren(...codes.map((code) => new Option(byCode.get(code).name, code)));
  if (codes.includes(before)) select.value = before;
}

// The first lines that have no translation yet, as many as go into one request.
function nextLines() {
  const lines = [];
  let characters = 0;
  for (const line of new Set(currentLines().filter((line) => isWaiting(line) && !isTooLong(line)))) {
    characters += line.length;
    if (lines.length && characters > REQUEST_CHARACTERS) break;
    lines.push(line);
  }
  return lines;
}

function sendAfter(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(() => { timer = null; send(); }, milliseconds);
}

async function send() {
  const lines = nextLines();
  if (inFlight || timer || !lines.length) return;
  const controller = new AbortController();
  inFlight = { lines, controller };
  const { status, answer } = await post(lines, controller.signal);
  inFlight = null;
  if (controller.signal.aborted) return send();
  byId("error").textContent = errorMessage(status);
  if (status === 0 || status === 429 || status > 500) return sendAfter(RETRY_PAUSE);
  if (status !== 200) return;
  lines.forEach((line, index) => {
    results.set(line, { text: answer.translatedText[index], warnings: answer.warnings?.[index] ?? [] });
  });
  show();
  send();
}

// The status is 0 if no answer came.
async function post(lines, signal) {
  const body = JSON.stringify({
    q: lines.map((line) => line.toWellFormed()),
    source: byId("source").value, target: byId("target").value, api_key: byId("key").value,
  });
  try {
    const response = await fetch("translate", { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
    return { status: response.status, answer: response.ok ? await response.json() : null };
  } catch {
    return { status: 0, answer: null };
  }
}

// The API's own messages speak of its fields, which mean nothing to someone who uses this page.
function errorMessage(status) {
  if (status === 200) return "";
  if (status === 403) return byId("key").value ? "That key is wrong. Check the Key box." : "This server needs a key. Type it into the Key box.";
  if (status === 429) return "The server is busy. Trying again…";
  if (status === 0 || status > 500) return "The server does not answer. Trying again…";
  if (status === 400) return "The server no longer offers these languages. Reload the page.";
  return `The server failed to translate the text from line ${currentLines().findIndex(isWaiting) + 1} on.`;
}

function warningsOf(line) {
  if (isTooLong(line)) return [`this line has over ${settings.charLimit.toLocaleString("en")} characters. Break it into shorter ones.`];
  return (results.get(line)?.warnings ?? []).map((warning) => warning.message);
}

// A line that is still waiting keeps what was shown in its place, faded, so the text does not jump.
function show() {
  const lines = currentLines();
  const shown = [...byId("translation").children];
  const spans = lines.map((line, index) => {
    if (isWaiting(line)) {
      const earlier = shown.length === lines.length ? shown[index].textContent : "";
      return element("span", { className: "waiting", textContent: earlier || "…" });
    }
    return element("span", { className: warningsOf(line).length ? "warned" : "", textContent: results.get(line)?.text ?? "" });
  });
  const output = document.createDocumentFragment();
  const warnings = document.createDocumentFragment();
  lines.forEach((line, index) => {
    output.append(index ? "\n" : "", spans[index]);
    for (const message of warningsOf(line)) {
      const item = warnings.appendChild(element("li"));
      item.append(element("button", { textContent: `Line ${index + 1}`, onclick: () => goToLine(index) }), `: ${message}`);
    }
  });
  byId("translation").replaceChildren(output);
  byId("translation").ariaBusy = String(nextLines().length > 0);
  byId("warnings").replaceChildren(warnings);
}

// Select a line of the text, and bring it and its translation into view.
function goToLine(index) {
  const lines = currentLines();
  const start = lines.slice(0, index).reduce((sum, line) => sum + line.length + 1, 0);
  byId("text").setSelectionRange(start, start); // Browsers scroll to a caret, and not to a selection.
  byId("text").focus();
  byId("text").setSelectionRange(start, start + lines[index].length);
  // This waits for a frame, or `followScrolling` would overrule it.
  requestAnimationFrame(() => byId("translation").children[index].scrollIntoView({ block: "nearest" }));
}

function update(event) {
  const isNewDirection = event?.target instanceof HTMLSelectElement;
  const lines = new Set(isNewDirection ? [] : currentLines());
  results = new Map([...results].filter(([line]) => lines.has(line)));
  if (inFlight && !inFlight.lines.some((line) => lines.has(line))) inFlight.controller.abort();
  fill(byId("target"), byCode.get(byId("source").value).targets);
  if (!nextLines().length) byId("error").textContent = "";
  show();
  sendAfter(PAUSE);
}

// The translation follows the text, so that the part which is being edited is the part in sight.
function followScrolling() {
  const room = (pane) => Math.max(pane.scrollHeight - pane.clientHeight, 1);
  byId("translation").scrollTop = (byId("text").scrollTop / room(byId("text"))) * room(byId("translation"));
}

byId("text").addEventListener("scroll", followScrolling);
byId("locked").hidden = !settings.keyRequired;
fill(byId("source"), languages.filter((language) => language.targets.length).map((language) => language.code));
document.addEventListener("input", update);
window.addEventListener("pageshow", update); // After Back, the browser fills in the text again.
update();
