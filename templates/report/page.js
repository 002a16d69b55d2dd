// The page's own script. It follows the exported model in one module, so its names stay inside this block.
{
  const all = (selector) => [...document.querySelectorAll(selector)];
  const form = document.querySelector("#try form");
  const MOST_CHANCES = 4;

  // Without a prototype, a column named "__proto__" is a key like any other.
  const readRow = () => {
    const row = Object.create(null);
    for (const field of form.elements) {
      row[JSON.parse(field.dataset.column)] = field.tagName === "SELECT" ? JSON.parse(field.value) : field.value;
    }
    return row;
  };

  const showChances = (chances) => {
    const likeliest = [...chances.keys()].sort((a, b) => chances[b] - chances[a]).slice(0, MOST_CHANCES);
    all(".chance").forEach((line, position) => {
      const share = `${(100 * chances[position]).toFixed(1)}%`;
      line.hidden = !likeliest.includes(position);
      line.querySelector("i").style.width = line.lastElementChild.textContent = share;
    });
  };

  const showRule = (id) => {
    all(".fired").forEach((element) => element.classList.remove("fired"));
    for (const element of all(`[data-rule="${id}"]`)) {
      element.classList.add("fired");
      for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
    }
    const reason = document.querySelector("#reason");
    const listed = document.querySelector(`#rule-${id} .if`);
    const [link, words] = reason.children;
    link.textContent = `Rule ${id}`;
    link.href = listed ? `#rule-${id}` : "#rules";
    words.textContent = listed ? `: ${listed.textContent.trim()}` : ", one of those too small to be listed.";
    reason.hidden = false;
  };

  const update = () => {
    const row = readRow();
    const classifies = typeof predictProba === "function";
    const answer = predict(row);
    const text = classifies ? String(answer) : answer.toLocaleString("en", { maximumSignificantDigits: 6 });
    document.querySelector("#prediction").textContent = text;
    if (classifies) showChances(predictProba(row));
    if (typeof ruleId === "function") showRule(ruleId(row));
  };

  form?.addEventListener("input", update);
  form?.addEventListener("submit", (event) => event.preventDefault());

  for (const button of all(".code button")) {
    button.addEventListener("click", async () => {
      const code = button.nextElementSibling;
      getSelection().selectAllChildren(code); // so that Ctrl-C works where the clipboard is closed to a page
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    });
  }
}
