// Runs after the page's own script. It clicks as a reader would, and leaves what it saw in the title.
{
  const all = (/** @type {string} */ selector) => [...document.querySelectorAll(selector)];
  const click = (/** @type {Element | undefined} */ thing) => thing?.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  const withText = (/** @type {string} */ selector, /** @type {string} */ text) => all(selector).find(each => each.textContent?.includes(text));
  /** The titles of the panels in which something has the look of what was clicked.
   * @param {Element | undefined} thing */
  const litBy = thing => {
    click(thing);
    const colour = thing && getComputedStyle(thing).backgroundColor;
    const isLit = (/** @type {Element} */ each) => colour !== "rgba(0, 0, 0, 0)" && getComputedStyle(each).backgroundColor === colour;
    return all("section").filter(section => [...section.querySelectorAll(".view *")].some(isLit)).map(section => section.querySelector("h2")?.firstChild?.textContent?.trim());
  };

  const seen = [
    `line: ${litBy(withText(".row", "total += i * i"))}`,
    `value: ${litBy(all(".row").filter(row => row.textContent?.includes("= mul")).pop()?.querySelector(".name") ?? undefined)}`,
  ];
  click(withText("button", "sroa"));
  seen.push(`removed: ${withText(".removed", "store")?.textContent?.trim().split(/ +/).slice(0, 2)}`);
  seen.push(`facts: ${all(".block").some(block => /loop 1\nin \d+: %\d/.test(block.textContent ?? ""))}`);
  seen.push(`edges: ${all("line").length > 0}`, `text: ${!!withText(".row", "</script><img src=x>") && !all("img").length}`);
  document.title = seen.join("; ");
}
