// Unsaved edits. Each tab has its own, and can take over one that the same user left in another.
import { OWNER } from "./permissions.js"

// A page that came over plain HTTP has no randomUUID.
const tab = sessionStorage.getItem("tab") ?? crypto.getRandomValues(new Uint32Array(3)).join("-")
sessionStorage.setItem("tab", tab)

let prefix
export const draftAs = (user) => (prefix = user === OWNER ? "draft" : `draft-${user}`)

const ownKey = (id) => `${prefix}:${id}:${tab}`

export const ownDraft = (id) => JSON.parse(localStorage.getItem(ownKey(id)))
export const keepDraft = (id, draft) => localStorage.setItem(ownKey(id), JSON.stringify(draft))
export const dropDraft = (id) => localStorage.removeItem(ownKey(id))
export const othersDraft = (id) =>
  Object.keys(localStorage).find((key) => key.startsWith(`${prefix}:${id}:`) && key !== ownKey(id))

export function takeOver(id) {
  const key = othersDraft(id)
  if (!key) return
  localStorage.setItem(ownKey(id), localStorage.getItem(key))
  localStorage.removeItem(key)
}
