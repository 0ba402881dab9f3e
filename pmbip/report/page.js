const table = document.getElementById("markets");
const body = table.tBodies[0];
const rows = [...body.rows];
const headings = [...table.tHead.rows[0].cells];
const collator = new Intl.Collator(undefined, { numeric: true });

// Numbers sort downward first and text upward. A row with no number goes last either way.
headings.forEach((heading, column) => {
  heading.addEventListener("click", () => {
    const numeric = heading.classList.contains("n");
    const rising = heading.ariaSort ? heading.ariaSort === "descending" : !numeric;
    const sign = rising ? 1 : -1;
    const keyed = rows.map((row) => {
      const cell = row.cells[column];
      return [numeric ? Number(cell.dataset.n ?? sign * Number.MAX_VALUE) : cell.textContent, row];
    });
    keyed.sort(([a], [b]) => sign * (numeric ? a - b : collator.compare(a, b)));
    body.replaceChildren();
    for (const [, row] of keyed) body.append(row);
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = rising ? "ascending" : "descending";
  });
});

const tools = document.querySelector(".tools");
const texts = rows.map((row) =>
  [...row.querySelectorAll("td:not([data-n])")].map((cell) => cell.textContent.toLowerCase()).join(" "),
);
tools.hidden = rows.length < 10;
tools.querySelector("input").addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/);
  rows.forEach((row, i) => (row.hidden = !words.every((word) => texts[i].includes(word))));
  tools.querySelector("output").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
});
