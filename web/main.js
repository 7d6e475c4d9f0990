// Starts the page, and redraws it after every change.

import { renderBreadcrumbs } from "./breadcrumbs.js";
import { byId } from "./dom.js";
import { Filters } from "./filters.js";
import { Flame } from "./flame.js";
import { FunctionTable } from "./function_table.js";
import { renderHealth } from "./health.js";
import { listenToKeys } from "./keyboard.js";
import { Model } from "./model.js";
import { Panel } from "./panel.js";
import { readProfile } from "./profile.js";
import { Timeline } from "./timeline.js";
import { Toolbar } from "./toolbar.js";

/** With more nodes and samples than this, the main view goes on screen before the parts beside it. */
const LARGE_PROFILE = 100_000;

function start() {
  const data = byId("profile");
  const model = new Model(readProfile(data.textContent ?? ""), () => render());
  data.remove();

  const toolbar = new Toolbar(model);
  const filters = new Filters(model);
  const flame = new Flame(model);
  const table = new FunctionTable(model);
  const panel = new Panel(model, (func) => flame.preview(func));
  const timeline = new Timeline(model);
  let pendingFrame = 0;
  let pendingTimer = 0;

  function render() {
    toolbar.render();
    filters.render();
    if (model.state.view !== "functions") renderBreadcrumbs(model);
    flame.render();
    table.render();

    const { nodes, samples } = model.recorded;
    if (nodes.count + samples.count < LARGE_PROFILE) {
      renderSurroundings();
      return;
    }
    document.body.ariaBusy = "true";
    cancelAnimationFrame(pendingFrame);
    clearTimeout(pendingTimer);
    pendingFrame = requestAnimationFrame(() => (pendingTimer = setTimeout(renderSurroundings)));
  }

  function renderSurroundings() {
    panel.render();
    timeline.render();
    document.body.ariaBusy = "false";
  }

  renderHealth(model);
  render();
  listenToKeys(model, (step) =>
    model.state.view === "functions" ? table.moveSelection(step) : flame.moveToMatch(step),
  );
  addEventListener("resize", render);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
}

try {
  start();
} catch (error) {
  byId("notice").textContent =
    `This report cannot be shown: ${/** @type {Error} */ (error).message}.`;
  byId("notice").hidden = false;
  throw error;
}
