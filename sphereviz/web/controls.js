// Each control is built from a function that gives its latest description, and returns {node, refresh}.
import { ANGLES, clamp } from "./algebra.js";
import { box, cssColour, html } from "./dom.js";

const button = (text, onclick, title) => html("button", { type: "button", onclick, title: title || undefined }, text);
const labelled = (tag, kind, text, ...parts) =>
  html(tag, { class: `sv-control sv-${kind}` }, text && html("span", { class: "sv-label" }, text), ...parts);

export function segments(options, choose) {
  const buttons = options.map(([text, value]) => button(text, () => choose(value)));
  const refresh = (current, offered = () => true) =>
    options.forEach(([, value], i) => {
      buttons[i].setAttribute("aria-pressed", value === current);
      buttons[i].disabled = !offered(value);
    });
  return { node: box("segments", buttons), refresh };
}

export const CONTROLS = {
  Slider(spec, { session, motion }) {
    const { trait, label, low, high, step, unit } = spec(), digits = (String(step).split(".")[1] ?? "").length;
    const isAngle = ANGLES.includes(trait); // any other value keeps to the slider's digits
    const input = html("input", {
      type: "range", min: low, max: high, step, "aria-label": label,
      oninput() {
        motion.stop();
        session.set({ [trait]: input.valueAsNumber }, { held: true });
      },
      onchange: () => session.settle(),
      onpointerup: () => input.focus(), // a notebook has taken the focus for its cell
    });
    const typed = html("input", {
      type: "text", inputmode: "decimal", class: "sv-typed", "aria-label": `${label}, typed`,
      onfocus: () => typed.select(),
      onblur: () => refresh(),
      onkeydown: ({ key }) => key === "Enter" && input.focus(), // a notebook keeps Enter from causing a change
      onchange() {
        const value = parseFloat(typed.value.replace("−", "-").replace(",", "."));
        motion.stop();
        if (!Number.isNaN(value)) session.set({ [trait]: clamp(isAngle ? value : Number(value.toFixed(digits)), low, high) });
      },
    });
    const refresh = () => {
      const value = session.state[trait];
      input.value = value;
      input.disabled = typed.disabled = !session.varies(trait);
      const shown = Number(value.toFixed(isAngle ? 1 : digits)) + 0;
      if (document.activeElement !== typed) typed.value = (isAngle ? String(shown) : shown.toFixed(digits)).replace("-", "−") + unit;
    };
    return { node: labelled("div", "slider", label, input, typed), refresh };
  },

  Choice(spec, { session }) {
    const { trait, label, options } = spec(), choose = (value) => session.set({ [trait]: value });
    const offered = (value) => session.offers(trait, value);
    if (options.length <= 5 && options.map(([text]) => text).join("").length <= 44) {
      const { node, refresh } = segments(options, choose);
      return { node: labelled("div", "choice", label, node), refresh: () => refresh(session.state[trait], offered) };
    }
    const menu = html(
      "select",
      { "aria-label": label, onchange: () => choose(options[menu.selectedIndex][1]) },
      options.map(([text, value]) => html("option", { disabled: offered(value) ? undefined : "" }, text)),
    );
    const refresh = () => {
      const index = options.findIndex(([, value]) => value === session.state[trait]);
      if (menu.selectedIndex !== index) menu.selectedIndex = index;
    };
    return { node: labelled("label", "choice", label, menu), refresh };
  },

  Toggle(spec, { session }) {
    const { trait, label, colour } = spec();
    const input = html("input", { type: "checkbox", role: "switch", onchange: () => session.set({ [trait]: input.checked }) });
    input.style.setProperty("--sv-accent", cssColour(colour));
    const refresh = () => Object.assign(input, { checked: session.state[trait], disabled: !session.varies(trait) });
    return { node: html("label", { class: "sv-control sv-toggle" }, input, label), refresh };
  },

  Button(spec, { session, motion }) {
    const node = button(spec().label, () => motion.glide(spec().state), spec().tooltip);
    const near = (a, b) => a === b || (typeof a === "number" && Math.abs(a - b) < 1e-6);
    const refresh = () => {
      const changes = Object.entries(spec().state);
      if (node.textContent !== spec().label) node.textContent = spec().label;
      node.title = spec().tooltip;
      node.disabled = !changes.length;
      node.setAttribute("aria-pressed", !node.disabled && changes.every(([trait, value]) => near(session.state[trait], value)));
    };
    return { node, refresh };
  },

  Play(_, { motion }) {
    const node = button("", () => (motion.playing ? motion.pause() : motion.play()));
    node.className = "sv-play";
    const refresh = () => {
      const text = motion.playing ? "Pause" : "Play";
      if (node.textContent !== text) node.textContent = node.dataset.action = text;
    };
    return { node, refresh };
  },

  Upload(spec, { session }) {
    const input = html("input", {
      type: "file", accept: "image/*,.heic,.heif,.hif,.avif,.insp,.hdr,.exr", hidden: "",
      onchange() {
        if (input.files.length) session.upload(input.files[0]);
        input.value = "";
      },
    });
    const node = html("span", {}, button(spec().label, () => input.click()), input);
    node.hidden = !session.upload;
    return { node, refresh() {} };
  },
};
