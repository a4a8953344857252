// The language and the theme: the browser's, until the user picks one.

import { h } from "./dom.js";

const root = document.documentElement;
const wanted = localStorage.getItem("language") ?? navigator.language;

export const language = wanted.startsWith("ru") ? "ru" : "en";
root.lang = language;
root.dataset.theme = localStorage.getItem("theme") ?? "";

export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

export function languageButton() {
  const [other, name] = language === "ru" ? ["en", "English"] : ["ru", "Русский"];
  const onclick = () => {
    localStorage.setItem("language", other);
    location.reload();
  };
  return h("button.quiet", { type: "button", lang: other, onclick }, name);
}
