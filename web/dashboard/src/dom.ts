/** Finds an element of index.html. A missing one is a bug, so it throws. */
export function byId<Type extends Element = HTMLElement>(id: string): Type {
  const element = document.querySelector<Type>(`#${id}`);
  if (!element) throw new Error(`The page has no element "${id}".`);
  return element;
}

/** Shows plain text in an element, and hides the element when the text is empty. */
export function showText(element: HTMLElement, text: string): void {
  // Rewriting equal text would drop the user's selection and make screen readers repeat it.
  if (element.textContent !== text) element.textContent = text;
  element.hidden = text === "";
}
