// The anywidget entry point.
import { App } from "./app.js";
import { html } from "./dom.js";
import { KernelSession } from "./kernel.js";

const GRACE_MS = 1000; // moving a cell removes its view and soon makes another

// A frame round an output, as in VS Code or Colab, grows with it, and so says nothing of the room.
const paneHeight = (element) =>
  element.closest(".jp-WindowedPanel-outer")?.clientHeight ?? (window === top ? innerHeight : Infinity);

// The next output is a still of this view, for when the notebook is opened with no kernel.
function hideSavedPicture(model) {
  const still = `.sv-saved-${model.get("_name")}`;
  return html("style", {}, `${still}, .jp-OutputArea-child:has(${still}) { display: none !important }`);
}

export default () => {
  /** @type {KernelSession} */
  let session;
  let farewell;
  return {
    initialize({ model }) {
      session = new KernelSession(model);
      return () => {
        clearTimeout(farewell);
        session.stop();
      };
    },
    render({ el }) {
      const { model } = session;
      const app = new App(el, session, () => paneHeight(el));
      app.revealsItself = true;
      el.append(hideSavedPicture(model));
      clearTimeout(farewell);
      session.receive();
      return () => {
        app.destroy();
        const removed = model.get("_displays");
        if (!session.listeners.size) farewell = setTimeout(() => model.send({ removed }), GRACE_MS);
      };
    },
  };
};
