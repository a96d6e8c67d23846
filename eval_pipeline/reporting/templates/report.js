const PAGE = 200;
const MARKS = {
  p: ["pass", "✓", "passed"],
  f: ["fail", "✗", "failed"],
  e: ["error", "?", "could not be graded"],
  u: ["unchecked", "○", "not checked in full"],
  "-": ["not-run", "", "not run"],
};
const perChunk = Number(document.body.dataset.perChunk);
const dialog = byId("trial");

function unpack(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

const stored = async (kind, at) => parseExactly(await unpack(`${kind}-${Math.floor(at / perChunk)}`))[at % perChunk];
const rows = JSON.parse(await unpack("index-0"));
const rowById = new Map(rows.map((row) => [row.id, row]));
const hasProblem = (row) => /[feu]/.test(row.marks);
let chosen = [];
let shown = PAGE;

// All that is on show is in the address, so that it can be copied, reloaded and gone back to.
const address = () => new URLSearchParams(location.hash.slice(1));

function go(changes, how = "pushState") {
  const next = address();
  for (const [key, value] of Object.entries(changes)) value ? next.set(key, value) : next.delete(key);
  history[how](null, "", `#${next}`);
  return follow();
}

function markButton(row, trial) {
  const [status, sign, words] = MARKS[row.marks[trial]];
  const cell = element("button", `mark ${status}`, sign);
  cell.ariaLabel = cell.title = `${row.id}, trial ${trial + 1}: ${words}`;
  cell.onclick = () => go({ case: row.id, trial: trial + 1 });
  return cell;
}

const markButtons = (row) => [...row.marks].map((_, trial) => markButton(row, trial));

function caseRow(row) {
  const standing = row.facets.filter((facet) => facet.startsWith("is:")).map((facet) => facet.slice(3));
  const name = element("span", "", element("bdi", "text", row.id), " ", element("small", "", standing.join(", ")));
  return element("div", "case", name, ...markButtons(row));
}

function matches(row, text) {
  const has = (word) => row.id.toLowerCase().includes(word) || row.facets.some((facet) => facet.toLowerCase().includes(word));
  return has(text) || text.split(/\s+/).every(has);
}

function drawGrid() {
  const [text, facet, cause, problems] = ["q", "only", "cause", "problems"].map((key) => address().get(key) ?? "");
  [byId("filter").value, byId("facet").value, byId("problems").checked] = [text, facet, Boolean(problems)];
  chosen = rows.filter(
    (row) =>
      (!problems || hasProblem(row)) &&
      (!facet || row.facets.includes(facet)) &&
      (!cause || row.causes.includes(Number(cause))) &&
      matches(row, text.trim().toLowerCase()),
  );
  byId("grid").replaceChildren(...chosen.slice(0, shown).map(caseRow));
  byId("count").replaceChildren(`${chosen.length} of ${rows.length} cases`);
  if (cause) byId("count").append(` with cause ${cause}. `, Object.assign(element("a", "", "Show all"), { href: "#cases" }));
  byId("more").hidden = shown >= chosen.length;
}

function openTrialOfAddress() {
  const row = rowById.get(address().get("case"));
  const trial = Number(address().get("trial")) - 1;
  if (!row) return null;
  return [row, row.marks[trial] ? trial : [..."fe"].map((mark) => row.marks.indexOf(mark)).find((at) => at >= 0) ?? 0];
}

async function passingBeside(row, trial) {
  const at = row.marks.search(/[pu]/);
  if (row.marks[trial] !== "f" || (at < 0 && row.earlier == null)) return null;
  const [transcript] = await stored("trials", at < 0 ? row.earlier : row.positions[at]);
  return { transcript, title: at < 0 ? "A passing trial, from the earlier run" : `Trial ${at + 1}, which passed` };
}

async function drawTrial(row, trial) {
  const wanted = location.hash;
  const marks = markButtons(row);
  marks[trial].ariaCurrent = "true";
  const title = element("h2", "", element("bdi", "text", row.id), ` (${row.category}), trial ${trial + 1}: ${MARKS[row.marks[trial]][2]}`);
  const parts = [title, element("div", "marks", ...marks)];
  if (row.positions[trial] >= 0) {
    const loading = [stored("cases", row.at), stored("trials", row.positions[trial]), row.unchecked, passingBeside(row, trial)];
    parts.push(...trialDetail(...(await Promise.all(loading))));
  }
  if (wanted !== location.hash) return;
  byId("detail").replaceChildren(...parts);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

let drawnFor = null;
async function follow() {
  const filters = ["q", "only", "cause", "problems"].map((key) => address().get(key)).join("\n");
  if (filters !== drawnFor) {
    [drawnFor, shown] = [filters, PAGE];
    drawGrid();
    if (address().has("cause")) byId("cases").scrollIntoView();
  }
  const open = openTrialOfAddress();
  return open ? drawTrial(...open) : dialog.close();
}

// From a trial with a problem to the next such, and from any other to the very next, among the cases on show.
function step(by) {
  const [row, trial] = openTrialOfAddress();
  const wanted = /[fe]/.test(row.marks[trial]) ? /[fe]/ : /./;
  const trials = (chosen.includes(row) ? chosen : rows).flatMap((each) =>
    [...each.marks].flatMap((mark, at) => (wanted.test(mark) ? [[each, at]] : [])),
  );
  const [nextRow, next] = trials.at((trials.findIndex(([each, at]) => each === row && at === trial) + by) % trials.length);
  go({ case: nextRow.id, trial: next + 1 });
}

function listFacets() {
  const counts = new Map();
  for (const facet of rows.flatMap((row) => row.facets)) counts.set(facet, (counts.get(facet) ?? 0) + 1);
  const groups = Map.groupBy([...counts].sort(), ([facet]) => facet.split(":")[0]);
  const titles = { is: "Standing", layer: "Problem in layer", grader: "Problem under grader", category: "Category", tag: "Tag" };
  const lists = Object.entries(titles).filter(([kind]) => groups.has(kind)).map(([kind, label]) => {
    const options = groups.get(kind).map(([facet, count]) => new Option(`${facet.slice(kind.length + 1)} (${count})`, facet));
    return Object.assign(element("optgroup", "", ...options), { label });
  });
  byId("facet").append(new Option("All cases", ""), ...lists);
}

const closeTrial = () => address().has("case") && go({ case: "", trial: "" });
byId("legend").append(...Object.values(MARKS).map(([status, sign, words]) => element("span", "", element("span", `mark ${status}`, sign), ` ${words}`)));
byId("filter").oninput = ({ target }) => go({ q: target.value }, "replaceState");
byId("facet").onchange = ({ target }) => go({ only: target.value, cause: "" });
byId("problems").onchange = ({ target }) => go({ problems: target.checked && 1 });
byId("more").onclick = () => {
  shown += PAGE;
  drawGrid();
};
byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("close").onclick = dialog.oncancel = closeTrial;
addEventListener("keydown", (event) => {
  const by = { ArrowRight: 1, j: 1, n: 1, ArrowLeft: -1, k: -1, p: -1 }[event.key];
  if (by && dialog.open && !event.altKey && !event.ctrlKey && !event.metaKey) step(by);
});
addEventListener("hashchange", follow);
listFacets();
await follow();
