import { call, Refusal, report, useToken } from "./api.js";
import { costPage } from "./cost.js";
import { card, h } from "./dom.js";
import { usd } from "./format.js";
import { planPage } from "./plan.js";
import { resourcesPage } from "./resources.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";

/** @typedef {{name: string | null, role: string, monthly_budget?: number | null, spent_usd?: number}} Me */

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const main = find("main");
const trouble = find("#trouble");
const links = [...find("nav").querySelectorAll("a")];

let leaving = new AbortController();
/** @type {Me | null} */
let me = null;

/** @param {string} path @param {AbortSignal} signal */
function pageAt(path, signal) {
  const run = /^#\/runs\/([\w%.-]+)$/.exec(path);
  if (run)
    return runPage(
      run[1],
      ({ user }) => me?.role === "admin" || (me?.role === "member" && user === me.name),
      signal,
    );
  if (path === "#/resources") return resourcesPage(signal);
  if (path === "#/cost") return costPage(signal);
  return path === "#/plan" ? planPage(signal) : runsPage(signal);
}

/** @param {Me} user */
function greet(user) {
  const budget = user.monthly_budget
    ? ` · ${usd(user.spent_usd)} of ${usd(user.monthly_budget)} this month`
    : "";
  find("#user").textContent = user.name ? `${user.name} (${user.role})${budget}` : "";
  return user;
}

async function navigate() {
  if (location.hash.startsWith("#token=")) {
    useToken(location.hash.slice("#token=".length));
    history.replaceState(null, "", "#/");
  }
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  me ??= greet(await call("me"));
  if (signal.aborted) return;

  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) link.ariaCurrent = link === current ? "page" : null;
  document.title = `${current.textContent} · Muster`;
  main.replaceChildren(...pageAt(location.hash, signal));
  main.focus({ preventScroll: true });
}

function askForToken() {
  leaving.abort();
  me = null;
  const input = h("input", {
    type: "password",
    ariaLabel: "Token",
    placeholder: "Token",
    size: 50,
  });
  const form = h("form", {}, input, " ", h("button", {}, "Sign in"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    useToken(input.value);
    navigate().catch(report);
  });
  main.replaceChildren(card("Sign in", form));
  input.focus();
}

/** @param {unknown} error Null once all is well. */
function showTrouble(error) {
  const isStranger = error instanceof Refusal && error.status === 401;
  if (isStranger) askForToken();
  trouble.hidden = error === null || (isStranger && !sessionStorage.getItem("token"));
  trouble.textContent =
    error instanceof Refusal ? error.message : "Muster does not answer; what is shown may be old";
}

/** @param {number} step */
function moveThroughRows(step) {
  const rows = [...main.querySelectorAll("a")];
  const at = rows.findIndex((link) => link.matches(":focus"));
  rows[Math.max(Math.min(at + step, rows.length - 1), 0)]?.focus();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isTyping =
    event.target instanceof Element && event.target.matches("input, textarea, select");
  if (isTyping && event.key === "Escape") main.focus();
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "j" || event.key === "k") moveThroughRows(event.key === "j" ? 1 : -1);
  links[Number(event.key) - 1]?.click();
  if (event.key !== "/") return;
  event.preventDefault();
  find("input[type=search]")?.focus();
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
find("#theme").addEventListener("click", toggleTheme);
addEventListener("keydown", onKey);
addEventListener("trouble", (event) => showTrouble(/** @type {CustomEvent} */ (event).detail));
addEventListener("hashchange", () => navigate().catch(report));
navigate().catch(report);
