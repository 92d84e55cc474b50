// Full screen, for a room: the card is laid out as on a laptop, and then magnified.
import { html } from "./dom.js";

const LAPTOP = { width: 1100, height: 600 };

export class FullScreen {
  /** @param {HTMLElement} frame @param {HTMLElement} card @param {() => void} changed */
  constructor(frame, card, changed) {
    this.frame = frame;
    this.card = card;
    const toggle = () => (this.isOn ? document.exitFullscreen() : frame.requestFullscreen());
    const name = "Full screen";
    this.button = html("button", {
      type: "button",
      class: "sv-full",
      title: name,
      "aria-label": name,
      onclick: toggle,
    });
    this.button.hidden = !document.fullscreenEnabled;
    frame.addEventListener("fullscreenchange", changed);
  }

  get isOn() {
    return this.frame.matches(":fullscreen");
  }

  get zoom() {
    return this.isOn ? Math.max(1, Math.min(innerWidth / LAPTOP.width, innerHeight / LAPTOP.height)) : 1;
  }

  apply() {
    this.card.style.setProperty("--sv-zoom", String(this.zoom));
    this.button.setAttribute("aria-pressed", String(this.isOn));
  }
}
