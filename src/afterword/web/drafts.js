// Unsaved edits. Each tab has its own, and can take over one that another tab left.
const tab = sessionStorage.getItem("tab") ?? crypto.randomUUID()
sessionStorage.setItem("tab", tab)

const ownKey = (id) => `draft:${id}:${tab}`

export const ownDraft = (id) => JSON.parse(localStorage.getItem(ownKey(id)))
export const keepDraft = (id, draft) => localStorage.setItem(ownKey(id), JSON.stringify(draft))
export const dropDraft = (id) => localStorage.removeItem(ownKey(id))
export const othersDraft = (id) => Object.keys(localStorage).find((key) => key.startsWith(`draft:${id}:`) && key !== ownKey(id))

export function takeOver(id) {
  const key = othersDraft(id)
  if (!key) return
  localStorage.setItem(ownKey(id), localStorage.getItem(key))
  localStorage.removeItem(key)
}
