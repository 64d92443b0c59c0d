// Every view has a URL: #/PROJECT/VIEW/ID?OPTIONS
import { signal } from "./signal.js"

function decoded(part = "") {
  try {
    return decodeURIComponent(part)
  } catch {
    return part
  }
}

function read() {
  const [path, ...query] = location.hash.slice(2).split("?")
  const [project, view, id] = [0, 1, 2].map((at) => decoded(path.split("/")[at]))
  return { project, view, id, options: Object.fromEntries(new URLSearchParams(query.join("?"))) }
}

export const route = signal(read())
addEventListener("hashchange", () => route.set(read()))

export function href(view = "", id = "", options = {}, project = route.get().project) {
  const query = new URLSearchParams(Object.entries(options).filter(([, value]) => value)).toString()
  return `#/${[project, view, id].map(encodeURIComponent).join("/").replace(/\/+$/, "")}${query && `?${query}`}`
}

/** Without a new step in the browser's history. */
export function setOptions(changes) {
  const { view, id, options } = route.get()
  history.replaceState(null, "", href(view, id, { ...options, ...changes }))
  route.set(read())
}
