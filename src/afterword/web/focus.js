// Keeps the keyboard's place, in every view, when the element that has the focus is moved, disabled or taken away.

// The element that had the focus, and then its ancestors.
let trail = []
let isByKeyboard = false

function remember({ target }) {
  trail = []
  for (let element = target; element; element = element.parentElement) trail.push(element)
  isByKeyboard = target.matches(":focus-visible")
}

/** The element itself, or the nearest item, form or section around it. One with an id is followed to its new place. */
function successor() {
  if (trail[0].isConnected) return trail[0]
  for (const element of trail) {
    const now = element.isConnected ? element : element.id && document.getElementById(element.id)
    if (now && (now !== element || now.matches("li, tr, form, section, main"))) return now
  }
  return document.querySelector("main")
}

/** Gives the focus to any element, without making it a stop for the Tab key. */
export function focusOn(element, options) {
  if (element.tabIndex < 0) element.tabIndex = -1
  element.focus(options)
}

export const focusContent = () => focusOn(document.querySelector("main"), { preventScroll: true })

function restore() {
  if (trail.length && document.activeElement === document.body) focusOn(successor(), { preventScroll: !isByKeyboard })
}

addEventListener("focusin", remember)
// A click beside the element gives the focus up on purpose.
addEventListener("pointerdown", ({ target }) => {
  if (!trail[0]?.contains(target)) trail = []
})
new MutationObserver(restore).observe(document.body, { subtree: true, childList: true, attributeFilter: ["disabled"] })
