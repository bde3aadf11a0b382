"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

// Strings among the children become text nodes, so they are never read as markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Keep what the reader has chosen in the browser's history, so that Back and Reload show it again.
// The controls have autocomplete="off", or the browser would set them without telling the script.
function remember(view) {
  history.replaceState(view, "");
}
