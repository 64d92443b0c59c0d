// The half of a sign-in that only this origin has. The other half, a cookie, is sent to every port of the host.
const NAME = "viewer-key"

export const keyHeader = () => ({ "Afterword-Viewer-Key": localStorage.getItem(NAME) ?? "" })
export const keepKey = (key) => (key ? localStorage.setItem(NAME, key) : localStorage.removeItem(NAME))

/** Calls `onSignIn` when another window signs in. When one signs out, this one loads again, which leaves nothing in it. */
export function followOtherWindows(onSignIn) {
  addEventListener("storage", ({ key, newValue }) => {
    if (key === NAME || key === null) newValue ? onSignIn() : location.reload()
  })
  // A page in the back-forward cache hears of nothing.
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload())
}

// The page that a sign-in link opens comes with its key.
const issued = document.querySelector(`meta[name=${NAME}]`)
if (issued) {
  keepKey(issued.content)
  issued.remove()
  history.replaceState(null, "", `/${location.hash}`)
}
