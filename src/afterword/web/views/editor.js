// A draft is kept in the browser until it is saved or discarded, and a save never overwrites an edit that it has not seen.
import { call, memoryPath, refresh } from "../api.js"
import { html, useLayoutEffect, useRef, useState } from "../dom.js"
import { Difference, Failure } from "../parts.js"

// A tab has its own draft. The browser's copy is for a tab that was closed.
const STORES = [sessionStorage, localStorage]
const keyOf = (id) => `draft:${id}`
const stored = (id) => STORES.map((store) => store.getItem(keyOf(id))).find(Boolean)
export const hasOwnDraft = (id) => Boolean(sessionStorage.getItem(keyOf(id)))
export const hasDraft = (id) => Boolean(stored(id))

export function Editor({ memory, resumes, onDone }) {
  const [draft, setDraft] = useState(() => (resumes && JSON.parse(stored(memory.id) ?? "null")) || { base: memory.text, text: memory.text })
  const [theirs, setTheirs] = useState(null)
  const [error, setError] = useState(null)
  const box = useRef()
  useLayoutEffect(() => box.current.focus(), [])

  const keep = (next) => {
    setDraft(next)
    STORES.forEach((store) => store.setItem(keyOf(memory.id), JSON.stringify(next)))
  }
  const finish = () => {
    STORES.filter((store) => store.getItem(keyOf(memory.id)) === JSON.stringify(draft)).forEach((store) => store.removeItem(keyOf(memory.id)))
    refresh()
    onDone()
  }
  const save = async () => {
    setError(null)
    try {
      const current = await call(memoryPath(memory.id))
      if (current.text !== draft.base && current.text !== draft.text) {
        setTheirs({ before: draft.base, after: current.text })
        return keep({ base: current.text, text: merged(draft.base, draft.text, current.text) ?? draft.text })
      }
      await call(memoryPath(memory.id, "edit"), { text: draft.text, version: current.version })
      finish()
    } catch (failure) {
      if (failure.status === 409) return save()
      setError(failure)
    }
  }
  return html`
    ${theirs && html`<div class="notice" role="alert">
      <p><b>Someone changed this memory meanwhile.</b> Check that your text below has what you want of their change, and save again. Theirs stays in the history.</p>
      <${Difference} ...${theirs} />
    </div>`}
    <textarea ref=${box} aria-label="The memory's text, in markdown" rows=${Math.min(24, draft.text.split("\n").length + 5)} value=${draft.text}
      onInput=${(event) => keep({ ...draft, text: event.target.value })}
      onKeyDown=${(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && save()} />
    <${Failure} error=${error} />
    <p class="actions"><button class="primary" onClick=${save}>Save</button><button onClick=${finish}>Discard</button></p>
  `
}

/** Both changes, if they touch different lines. */
function merged(base, mine, theirs) {
  const patch = Diff.structuredPatch("", "", `${base}\n`, `${mine}\n`, "", "", { context: 1, timeout: 200 })
  return (patch && Diff.applyPatch(`${theirs}\n`, patch))?.trimEnd?.()
}
