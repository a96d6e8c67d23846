const PAGE = 300;
const MARKS = { p: ["pass", "✓"], f: ["fail", "✗"], e: ["error", "?"], n: ["unrated", "–"] };
const perChunk = Number(document.body.dataset.perChunk);

function unpack(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const stored = async (kind, at) => (await unpack(`${kind}-${Math.floor(at / perChunk)}`))[at % perChunk];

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
