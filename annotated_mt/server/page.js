const byId = (id) => document.getElementById(id);
const get = async (path) => (await fetch(path)).json();
const [languages, settings] = await Promise.all([get("languages"), get("frontend/settings")]);
const byCode = new Map(languages.map((language) => [language.code, language]));
let latest = 0, timer;

function fill(select, codes) {
  const before = select.value;
  select.replaceChildren(...codes.map((code) => new Option(byCode.get(code).name, code)));
  if (codes.includes(before)) select.value = before;
}

async function ask() {
  if (!byId("text").value.trim()) return {};
  const body = JSON.stringify({
    q: byId("text").value, source: byId("source").value, target: byId("target").value, api_key: byId("key").value,
  });
  try {
    return await (await fetch("translate", { method: "POST", headers: { "Content-Type": "application/json" }, body })).json();
  } catch {
    return { error: "The server does not answer." };
  }
}

async function translate() {
  const number = ++latest;
  byId("translation").ariaBusy = "true";
  const answer = await ask();
  if (number !== latest) return; // A later text has been sent since.
  const messages = answer.error ? [answer.error] : (answer.warnings ?? []).map((warning) => `Warning: ${warning.message}`);
  byId("translation").textContent = answer.translatedText ?? "";
  byId("translation").ariaBusy = "false";
  byId("warnings").replaceChildren(...messages.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
}

function update() {
  fill(byId("target"), byCode.get(byId("source").value).targets);
  clearTimeout(timer);
  timer = setTimeout(translate, 250);
}

byId("locked").hidden = !settings.keyRequired;
fill(byId("source"), languages.filter((language) => language.targets.length).map((language) => language.code));
document.addEventListener("input", update);
update();
