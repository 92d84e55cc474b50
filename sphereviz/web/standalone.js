// A card as a whole page, or in a frame of another.
import { App } from "./app.js";

const LEAST_ROOM = 600; // pixels; a shorter window, such as a phone on its side, is scrolled
const root = document.documentElement;
const setTheme = (dark) => root.setAttribute("theme", dark ? "dark" : "light");

/** @param {import("./session.js").Session} session */
export function mount(session) {
  const darkness = matchMedia("(prefers-color-scheme: dark)");
  darkness.onchange = () => setTheme(darkness.matches);
  setTheme(darkness.matches);
  root.classList.toggle("framed", window !== parent);

  // A page that frames this one may say its theme and how much room it has. It is then told the height.
  let room;
  const main = document.querySelector("main");
  const app = new App(main, session, () => room ?? Math.max(innerHeight, LEAST_ROOM));
  const tell = () => parent.postMessage({ spherevizHeight: main.offsetHeight }, "*");
  addEventListener("message", ({ source, data }) => {
    if (source !== parent || !data?.sphereviz) return;
    room = data.room;
    app.grow = data.grow ?? 1;
    setTheme(data.dark);
    app.invalidate();
  });
  // A presenter's clicker sends these, also after a globe has taken the focus.
  addEventListener("keydown", ({ key, target }) => {
    if (key.startsWith("Page") || !(target instanceof HTMLInputElement))
      parent.postMessage({ spherevizKey: key }, "*");
  });
  if (window !== parent) new ResizeObserver(tell).observe(main);
}
