// Starts the page, and redraws it after every change.

import { renderBreadcrumbs } from "./breadcrumbs.js";
import { SplitButtons } from "./breakdown.js";
import { byId } from "./dom.js";
import { Filters } from "./filters.js";
import { Flame } from "./flame.js";
import { renderHealth } from "./health.js";
import { keepingFocus, listenToKeys } from "./keyboard.js";
import { whenChanged } from "./memo.js";
import { Model } from "./model.js";
import { renderNotice } from "./notice.js";
import { Panel } from "./panel.js";
import { readProfile } from "./profile.js";
import { SourceView } from "./source.js";
import { Table } from "./table.js";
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
  const splits = new SplitButtons(model);
  const table = new Table(model);
  const source = new SourceView(model);
  const panel = new Panel(model, (func) => flame.preview(func));
  const timeline = new Timeline(model);
  const renderHeading = whenChanged(() => renderHealth(model));
  let pendingFrame = 0;
  let pendingTimer = 0;

  function renderView() {
    renderHeading(model.typed);
    toolbar.render();
    filters.render();
    renderNotice(model);
    if (model.showsGraph) renderBreadcrumbs(model);
    flame.render();
    splits.render();
    table.render();
    source.render();
  }

  function render() {
    keepingFocus(renderView);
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
    keepingFocus(() => {
      panel.render();
      timeline.render();
    });
    document.body.ariaBusy = "false";
  }

  render();
  listenToKeys(model, (step) =>
    model.showsGraph ? flame.moveToMatch(step) : table.moveCursor(step),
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
