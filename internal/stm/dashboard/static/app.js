// The server renders every page. This script only fetches parts of them, as the attributes ask:
//   data-live="URL"                   kept current; data-with names an input that goes along
//   data-load="URL" data-into="ID"    a button that fills an element, and opens it if it is the dialog
//   data-preview="URL" data-into="ID" a form that shows what it would do, as it is filled in
//   method="post" data-then="…"       a form that acts, and then closes or is removed
//   data-source="URL"                 where a form comes from, to be fetched again if what it edits has changed
// A form sends back the terms that it was rendered with, and the server answers 409 if they no longer hold.
"use strict";

const pollEvery = 700;
const typingPause = 200;
const byId = (id) => document.getElementById(id);

function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

function paragraph(className, text) {
  return Object.assign(document.createElement("p"), { className, textContent: text });
}

// refusal gives an error as text, never as markup.
function refusal(text) {
  const part = new DocumentFragment();
  part.append(paragraph("notice bad", text));
  return part;
}

async function fetchPart(url, signal) {
  const response = await fetch(url, { signal });
  const text = await response.text();
  return response.ok ? parse(text) : refusal(text);
}

// offline is said inside the dialog too, which hides the page.
function offline(away) {
  byId("offline").hidden = !away;
  byId("dialog").querySelector(":scope > .offline")?.remove();
  if (away) byId("dialog").firstElementChild?.after(paragraph("notice bad offline", byId("offline").textContent));
}

const keyOf = (node) => node.nodeName + " " + (node.dataset?.key ?? node.id ?? "");

// morph makes one element's children like another's. It keeps the nodes that it can, and so the focus, the selection and what was typed or opened.
function morph(target, source) {
  // Text is paired by the element before it, so no element has to move for it. Moving one would take its focus.
  const place = (node) => (node.nodeType === Node.ELEMENT_NODE ? keyOf(node) : "after " + (node.previousSibling && keyOf(node.previousSibling)));
  const spare = Map.groupBy(target.childNodes, place);
  const wanted = [...source.childNodes].map((node) => {
    const kept = spare.get(place(node))?.shift();
    return kept ? update(kept, node) : node;
  });
  spare.forEach((nodes) => nodes.forEach((node) => node.remove()));
  let cursor = target.firstChild;
  for (const node of wanted) {
    if (cursor === node) cursor = cursor.nextSibling;
    else target.insertBefore(node, cursor);
  }
}

function update(node, like) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== like.data) node.data = like.data;
  } else if (!node.hasAttribute("data-keep")) {
    for (const { name } of [...node.attributes]) {
      if (!like.hasAttribute(name) && name !== "open" && name !== "aria-busy") node.removeAttribute(name);
    }
    for (const { name, value } of like.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    morph(node, like);
  }
  return node;
}

const latest = new WeakMap();

// only lets a later request for an element call off the earlier one.
function only(element) {
  latest.get(element)?.abort();
  latest.set(element, new AbortController());
  return latest.get(element).signal;
}

const shown = new WeakMap();

async function refresh(element) {
  const input = byId(element.dataset.with);
  const url = element.dataset.live + (input ? "&" + new URLSearchParams({ [input.name]: input.value }) : "");
  try {
    const response = await fetch(url, { signal: only(element) });
    const html = await response.text();
    offline(response.status === 401);
    if (response.status !== 401 && html !== shown.get(element)) {
      shown.set(element, html);
      morph(element, response.ok ? parse(html) : refusal(html));
    }
  } catch (error) {
    if (error.name !== "AbortError") offline(true);
  }
}

async function refreshAll() {
  await Promise.all([...document.querySelectorAll("[data-live]")].map(refresh));
  chooseVersion();
}

async function poll() {
  if (!document.hidden) await refreshAll();
  setTimeout(poll, pollEvery);
}

// chooseVersion keeps a version chosen while one is on offer, and no plan shown while none is.
function chooseVersion() {
  const form = byId("choose");
  if (!form || form.querySelector("[name=version]:checked")) return;
  const newest = form.querySelector("[name=version]");
  if (newest) newest.checked = true;
  if (newest || byId("plan").hasChildNodes()) preview(form, 0);
}

// preview holds the form's button until its result is on the screen, so that nothing starts unwarned.
async function preview(form, delay) {
  const target = byId(form.dataset.into);
  const signal = only(target);
  const query = new URLSearchParams(new FormData(form));
  query.delete("terms");
  const hold = (held) => form.querySelectorAll("button.primary, button.danger").forEach((button) => (button.disabled = held));
  if (form.dataset.busy && !target.hasChildNodes()) target.append(paragraph("plain", form.dataset.busy));
  target.setAttribute("aria-busy", "true");
  hold(true);
  await new Promise((resolve) => setTimeout(resolve, delay));
  try {
    const part = await fetchPart(form.dataset.preview + "&" + query, signal);
    const focused = target.contains(document.activeElement) && document.activeElement.id;
    hold(false);
    target.replaceChildren(part);
    target.removeAttribute("aria-busy");
    if (focused) byId(focused)?.focus();
  } catch (error) {
    if (error.name !== "AbortError") offline(true);
  }
}

const previewsIn = (element) => [...element.querySelectorAll("form[data-preview]")].filter((form) => !form.closest("details:not([open])"));

async function load(button) {
  const target = byId(button.dataset.into);
  button.setAttribute("aria-busy", "true");
  try {
    target.replaceChildren(await fetchPart(button.dataset.load, only(target)));
  } finally {
    button.removeAttribute("aria-busy");
  }
  if (target instanceof HTMLDialogElement) {
    if (!target.querySelector("header")) target.prepend(byId("refused").content.cloneNode(true));
    target.showModal();
  }
  const zone = target.querySelector("[data-local-zone]");
  if (zone) zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  target.querySelector("#zones")?.append(...Intl.supportedValuesOf("timeZone").map((name) => new Option(name)));
  target.querySelector("[autofocus]")?.focus();
  previewsIn(target).forEach((form) => form.id === "choose" || preview(form, 0));
  chooseVersion();
}

function remove(form) {
  const section = form.closest("section");
  form.remove();
  section.querySelector("[data-load]").focus();
}

const afterwards = {
  close: (form) => form.closest("dialog")?.close(),
  remove,
};

// keepFocus is for a button that its own action has taken away.
function keepFocus(section) {
  if (document.activeElement === document.body && section?.isConnected) section.querySelector("button")?.focus();
}

// renew brings a refused form up to date. A browser keeps what was typed or ticked when a field's default changes, so only the other fields follow.
async function renew(form) {
  const like = form.dataset.source && (await fetchPart(form.dataset.source)).querySelector("form");
  if (like) update(form, like);
}

// failurePlace outlasts the form, which the change behind a refusal may take away. The dialog may have been closed too.
function failurePlace(form, changed) {
  const fleeting = changed && !form.dataset.preview;
  return (form.isConnected && !fleeting && form.querySelector(".failure")) || byId("dialog").querySelector(":scope > .failure") || byId("late");
}

async function submit(form, button) {
  if (form.hasAttribute("aria-busy")) return;
  const section = form.closest("section");
  let changed = false;
  [form, button].forEach((element) => element?.setAttribute("aria-busy", "true"));
  form.querySelector(".failure").hidden = true;
  try {
    const response = await fetch(form.getAttribute("action"), { method: "POST", body: new URLSearchParams(new FormData(form)) });
    changed = response.status === 409;
    if (changed) await renew(form);
    if (!response.ok) throw new Error(await response.text());
    await refreshAll();
    if (form.isConnected) afterwards[form.dataset.then]?.(form);
    keepFocus(section);
  } catch (error) {
    const place = failurePlace(form, changed);
    Object.assign(place, { textContent: error.message, hidden: false }).scrollIntoView({ block: "center" });
    // A key that is pressed twice must not agree to the new preview.
    if (changed) place.focus();
  } finally {
    [form, button].forEach((element) => element?.removeAttribute("aria-busy"));
    // Whatever was done or refused, the previews on the screen are from before it.
    previewsIn(byId("dialog")).forEach((form) => preview(form, 0));
  }
}

// A question is worked out when it is opened, and then holds still.
document.addEventListener("toggle", ({ target }) => {
  for (const form of target.matches(".confirm") ? previewsIn(target) : []) {
    byId(form.dataset.into).replaceChildren();
    preview(form, 0);
  }
}, true);

document.addEventListener("click", ({ target }) => {
  // What hangs below a button goes when something else is used.
  document.querySelectorAll(".confirm[open]").forEach((question) => (question.open = question.contains(target)));
  document.querySelectorAll(".failure").forEach((failure) => (failure.hidden ||= !failure.contains(target)));
  if (target.closest("[data-load]")) load(target.closest("[data-load]"));
  else if (target.closest("[data-close]")) target.closest("dialog").close();
  else if (target.closest("[data-remove]")) remove(target.form);
});

document.addEventListener("input", ({ target }) => {
  if (target.form?.dataset.preview) preview(target.form, typingPause);
  else if (target.closest("[data-with]")) refresh(target.closest("[data-with]"));
});

// Enter on a version or a waiver must not start an update that has no way back.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("form[data-busy] input")) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  submit(event.target, event.submitter);
});

byId("dialog").addEventListener("close", ({ target }) => target.open || target.replaceChildren());
document.addEventListener("visibilitychange", () => document.hidden || refreshAll());
setTimeout(poll, pollEvery / 3);
