// A draft is kept in the browser until it is saved or discarded, and a save never overwrites an edit that it has not seen.
import { call, memoryPath, refresh } from "../api.js"
import { html, useLayoutEffect, useRef, useState } from "../dom.js"
import { dropDraft, keepDraft, ownDraft } from "../drafts.js"
import { Discard, Field } from "../forms.js"
import { Difference, Failure } from "../parts.js"

export function Editor({ memory, hasOwnTitle, onDone }) {
  // A draft has a title only once one is typed. Until then the title is the server's to keep in step with the text.
  const [draft, setDraft] = useState(() => ownDraft(memory.id) ?? { base: memory.text, text: memory.text })
  const [theirs, setTheirs] = useState(null)
  const [error, setError] = useState(null)
  const [isTitling, setTitling] = useState(hasOwnTitle || draft.title !== undefined)
  const box = useRef()
  const titleRow = useRef()
  useLayoutEffect(() => titleRow.current?.querySelector("input").focus(), [isTitling])
  useLayoutEffect(() => {
    // A text that does not fit opens at its start.
    if (box.current.scrollHeight > box.current.clientHeight) box.current.setSelectionRange(0, 0)
    box.current.focus()
  }, [])

  const keep = (next) => {
    setDraft(next)
    keepDraft(memory.id, next)
  }
  const finish = () => {
    dropDraft(memory.id)
    refresh()
    onDone()
  }
  const save = async () => {
    setError(null)
    try {
      const current = await call(memoryPath(memory.id))
      if (current.text !== draft.base && current.text !== draft.text) {
        const both = merged(draft.base, draft.text, current.text)
        setTheirs({ before: draft.base, after: current.text, isMerged: both !== null })
        return keep({ ...draft, base: current.text, text: both ?? draft.text })
      }
      if (draft.title !== undefined && ![draft.baseTitle, draft.title].includes(current.title)) {
        setError(new Error(`Someone changed the title meanwhile, to “${current.title}”. Save again to replace it.`))
        return keep({ ...draft, baseTitle: current.title })
      }
      await call(memoryPath(memory.id, "edit"), { text: draft.text, title: draft.title, version: current.version })
      finish()
    } catch (failure) {
      if (failure.status === 409) return save()
      setError(failure)
    }
  }
  const isChanged = draft.text !== draft.base || draft.title !== draft.baseTitle
  const saveOnShortcut = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && save()
  return html`
    ${
      theirs &&
      html`<div class="notice" role="alert">
      <p><b>Someone changed this memory meanwhile.</b> ${theirs.isMerged ? "Their change is now part of your text. Check it, and save again." : "You both changed the same lines, so their change is not in your text. Copy what you want of it, and save again. Theirs stays in the history."}</p>
      <${Difference} ...${theirs} />
    </div>`
    }
    ${
      isTitling &&
      html`<div class="filters" ref=${titleRow}><${Field} label="Title" wide maxlength="200" placeholder="The text's first line" value=${draft.title ?? memory.title} onKeyDown=${saveOnShortcut}
      onInput=${(event) => keep({ baseTitle: memory.title, ...draft, title: event.target.value })} /></div>`
    }
    <textarea ref=${box} aria-label="The memory's text, in markdown" rows=${Math.min(24, draft.text.split("\n").length + 5)} value=${draft.text}
      onInput=${(event) => keep({ ...draft, text: event.target.value })}
      onKeyDown=${saveOnShortcut} />
    <${Failure} error=${error} />
    <p class="actions"><button class="primary" onClick=${save}>Save</button>
      ${!isTitling && !memory.slot && html`<button onClick=${() => setTitling(true)}>Change the title</button>`}
      <${Discard} isChanged=${isChanged} onDiscard=${finish}>Discard<//></p>
  `
}

/** Both changes, or null if they touch the same lines. */
function merged(base, ...versions) {
  const lines = base.split("\n")
  const sides = versions.map((text) => Diff.diffArrays(lines, text.split("\n"), { timeout: 200 }))
  if (sides.includes(undefined)) return null
  const all = sides.flatMap(edits).sort((a, b) => b.start - a.start)
  if (all.some((edit, at) => at > 0 && (edit.end > all[at - 1].start || edit.start === all[at - 1].start))) return null
  for (const { start, end, added } of all) lines.splice(start, end - start, ...added)
  return lines.join("\n")
}

/** Each replaces the lines from `start` up to `end`. */
function edits(parts) {
  const found = []
  let at = 0
  for (const { added, removed, value } of parts) {
    const end = at + (added ? 0 : value.length)
    if (added || removed) {
      if (found.at(-1)?.end !== at) found.push({ start: at, added: [] })
      Object.assign(found.at(-1), { end }).added.push(...(added ? value : []))
    }
    at = end
  }
  return found
}
