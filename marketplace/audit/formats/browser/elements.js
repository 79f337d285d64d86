// The only ways in which the page makes elements.

const $ = (selector) => document.querySelector(selector);

// Strings among the children become text nodes, so nothing in the data is read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const opensElsewhere = (click) => click.ctrlKey || click.metaKey || click.shiftKey;

// The table can be a screen away from the link, so it is brought into sight.
function linkTo(view, ...children) {
  const onclick = (click) => {
    if (opensElsewhere(click)) return;
    click.preventDefault();
    go(view);
    $("#tables").focus({ preventScroll: true });
    $("#tables").scrollIntoView();
  };
  return element("a", { href: addressOf(view), onclick }, ...children);
}
