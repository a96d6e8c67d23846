const PAGE = 300;
const MARKS = { p: ["pass", "✓"], f: ["fail", "✗"], e: ["error", "?"], n: ["unrated", "–"] };
const perChunk = Number(document.body.dataset.perChunk);
const byId = (id) => document.getElementById(id);
const pretty = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 1));

// Strings become text nodes, so nothing in a transcript is ever read as HTML.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function unpack(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const stored = async (kind, at) => (await unpack(`${kind}-${Math.floor(at / perChunk)}`))[at % perChunk];

function expected(expect) {
  const lines = Object.entries(expect ?? {}).map(([key, value]) => `${key}: ${JSON.stringify(value)}`);
  return element("div", "", element("h3", "", "Expected"), element("pre", "", lines.join("\n") || "Nothing stated."));
}

function changed({ changes }) {
  if (!changes) return [];
  const side = (change, key) => (key in change ? JSON.stringify(change[key]) : "(absent)");
  const lines = changes.slice(0, PAGE).map((each) => `${each.path.join(".")}: ${side(each, "before")} → ${side(each, "after")}`);
  if (changes.length > PAGE) lines.push(`and ${changes.length - PAGE} more`);
  return [element("h3", "", "Changes of state"), element("pre", "changes", lines.join("\n") || "None.")];
}

function actual(turn) {
  const calls = turn.tool_calls.map((call) =>
    element(
      "details",
      call.error ? "fail" : "",
      element("summary", "", element("code", "", `${call.nested && call.agent ? `${call.agent}: ` : ""}${call.name}(${JSON.stringify(call.args)})`)),
      element("pre", "", call.error ?? pretty(call.result)),
    ),
  );
  const none = turn.calls_observed ? "No tool calls." : "Tool calls could not be observed.";
  const said = [...turn.asides, turn.output || "(empty reply)"].map((text) => element("pre", "", text));
  if (turn.question != null) {
    const exchange = [element("pre", "", turn.question), element("p", "", `The user answers: ${turn.answer}`)];
    calls.splice(turn.calls_before_answer, 0, ...exchange);
  }
  return element("div", "", element("h3", "", "Actual"), ...(calls.length ? calls : [none]), ...said, ...changed(turn));
}

function conversation(written, transcript) {
  const single = transcript.turns.length === 1 && !written.turns;
  const parts = transcript.turns.flatMap((turn, at) => [
    element("h2", "", `Turn ${at + 1}: ${turn.input}`),
    element("div", "pair", expected(single ? written.expect : written.turns?.[at]?.expect), actual(turn)),
  ]);
  return single || !written.expect ? parts : [...parts, element("h2", "", "Whole conversation"), expected(written.expect)];
}

async function openTrial(row, trial) {
  const parts = [element("h2", "", `${row.id} (${row.category}), trial ${trial + 1}`)];
  if (row.positions[trial] < 0) {
    parts.push("This trial was not run.");
  } else {
    const [transcript, findings] = await stored("trials", row.positions[trial]);
    const grades = Object.entries(findings).map(([name, { status, reason }]) =>
      element("li", status, `${name}: ${status}${reason && `. ${reason}`}`),
    );
    const passed = grades.filter((grade) => grade.className === "pass");
    parts.push(
      element("ul", "", ...grades.filter((grade) => !passed.includes(grade))),
      element("details", "", element("summary", "pass", `${passed.length} checks passed`), element("ul", "", ...passed)),
      ...conversation(await stored("cases", row.at), transcript),
    );
  }
  byId("detail").replaceChildren(...parts);
  byId("trial").showModal();
}

function caseRow(row) {
  const cells = [...row.marks].map((mark, trial) => {
    const [status, sign] = MARKS[mark];
    const cell = element("button", status, sign);
    cell.ariaLabel = cell.title = `${row.id}, trial ${trial + 1}: ${status}`;
    cell.onclick = () => openTrial(row, trial);
    return cell;
  });
  return element("div", "case", element("span", "", row.id), ...cells);
}

const trouble = (marks) => 2 * marks.split("f").length + marks.split("e").length - 3;
const rows = (await unpack("index-0"))
  .map(([id, category, marks, positions], at) => ({ id, category, marks, positions, at, trouble: trouble(marks) }))
  .sort((a, b) => b.trouble - a.trouble);
let shown = PAGE;

function draw() {
  const text = byId("filter").value.toLowerCase();
  const onlyProblems = byId("problems").checked;
  const chosen = rows.filter(
    (row) => (row.trouble || !onlyProblems) && `${row.id} ${row.category}`.toLowerCase().includes(text),
  );
  byId("grid").replaceChildren(...chosen.slice(0, shown).map(caseRow));
  byId("count").textContent = `· ${Math.min(shown, chosen.length)} of ${chosen.length} cases`;
  byId("more").hidden = shown >= chosen.length;
}

byId("filter").oninput = byId("problems").onchange = draw;
byId("more").onclick = () => {
  shown += PAGE;
  draw();
};
draw();
