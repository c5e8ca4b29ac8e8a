import "./calculator.js";
import "./maybe.js";
import { byId } from "./dom.js";
import { watchHealth } from "./health.js";
import { offerRegistries } from "./signup.js";

const theme = document.documentElement.dataset;
theme.theme = localStorage.getItem("theme") ?? "system";
byId("theme").addEventListener("click", () => {
  const isDark = theme.theme === "system" ? matchMedia("(prefers-color-scheme: dark)").matches : theme.theme === "dark";
  theme.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", theme.theme);
});

watchHealth(offerRegistries);
