// The questions of a review: what each shows, and what may be decided on it.
import { html, useLayoutEffect, useRef, useState } from "../dom.js"
import { Discard } from "../forms.js"
import { Markdown } from "../markdown.js"
import { Difference, Inline, Tag, Time, Warnings, Who } from "../parts.js"
import { href } from "../route.js"

const HEADINGS = { proposal: "Is this a standing rule?", conflict: "Which holds?", stale: "Does this still hold?" }

/** A conflict is one question for each pair of memories, so that a button keeps one text and retires one other. */
export function questionsIn(items) {
  const questions = new Map()
  for (const item of items) {
    const groups = item.rivals.length ? item.rivals.map((rival) => [item, rival]) : [[item]]
    for (const memories of groups) {
      const ids = memories.map(({ id }) => id)
      const key = ids.toSorted().join(" ")
      const state = `${key} ${item.kind} ${memories.map(({ version }) => version)}`
      if (!questions.has(key)) questions.set(key, { key, state, kind: item.kind, warnings: item.warnings, memories })
    }
  }
  return [...questions.values()]
}

/** Each choice has its key, its button's label, the memory that it acts on, its request, and the words for afterwards. */
export function choicesFor({ kind, memories: [memory, rival] }) {
  const choice = (key, label, decision, done) => ({
    key,
    label,
    done,
    memory,
    edits: decision === "reword",
    request: ["review", { decision, version: memory.version, rivals: rival ? [rival.id] : [] }],
  })
  if (kind === "proposal")
    return [
      choice("a", "Accept", "accept", "Now a rule"),
      choice("w", "Reword", "reword", "Now a rule"),
      choice("r", "Reject", "reject", "Rejected"),
    ]
  if (kind === "stale")
    return [
      choice("c", "Confirm", "accept", "Confirmed"),
      choice("e", "Edit", "reword", "Saved and confirmed"),
      choice("x", "Archive", "reject", "Archived"),
    ]
  return [
    choice("1", "Keep this one", "accept", "Kept"),
    { key: "2", label: "Keep this one", done: "Kept", memory: rival, request: ["resolve", { rival: memory.id }] },
    choice("b", "Both hold", "keep-both", "Kept, with the other"),
  ]
}

export function Question({ question, mayDecide, isBusy, isEditing, onChoose, onSave, onCancel }) {
  const { kind, memories, warnings } = question
  const choices = mayDecide ? choicesFor(question) : []
  const button = (choice, isPrimary) =>
    choice &&
    html`<button key=${choice.key} class=${isPrimary ? "primary" : ""} aria-keyshortcuts=${choice.key} aria-disabled=${isBusy} onClick=${() => onChoose(choice)}>
      ${choice.label} <kbd aria-hidden="true">${choice.key}</kbd>
    </button>`
  const header = html`<header><h2>${HEADINGS[kind]}</h2><${Tag} is=${kind === "proposal" ? "proposed" : kind}>${kind}<//></header>`
  if (kind === "conflict")
    return html`${header}
      <div class="rivals">
        ${memories.map(
          (
            memory,
            side,
          ) => html`<div key=${memory.id} role="group" aria-label=${side ? "The second text" : "The first text"}>
          <${Statement} memory=${memory} />
          ${mayDecide && html`<p class="actions">${button(choices[side])}</p>`}
        </div>`,
        )}
      </div>
      <details><summary>How they differ</summary><${Difference} before=${memories[0].text} after=${memories[1].text} /></details>
      ${mayDecide && html`<p class="actions">${button(choices[2])}<span class="quiet">If you keep one, the other is superseded. Its page stays.</span></p>`}`
  const [memory] = memories
  const editing = isEditing && choices.find(({ edits }) => edits)
  return html`${header}
    <${Statement} memory=${memory} />
    <${Warnings} texts=${kind === "stale" && !warnings.length ? ["It is marked stale."] : warnings} />
    ${kind === "proposal" && html`<${LeadUp} memory=${memory} />`}
    ${
      editing
        ? html`<${Rewording} memory=${memory} submit=${kind === "proposal" ? "Accept these words" : "Save and confirm"} onSave=${(fields) => onSave(editing, fields)} onCancel=${onCancel} />`
        : mayDecide && html`<p class="actions">${choices.map((each, at) => button(each, at === 0))}</p>`
    }`
}

const Statement = ({ memory }) => html`
  <${Markdown} text=${memory.text} />
  <p class="facts">
    <${Tag} is=${memory.type} /><span>from <${Who} origin=${memory.origin} user=${memory.author} /></span><${Time} at=${memory.time} />
    ${memory.event && html`<a href=${href("sessions", memory.session, { at: memory.event })}>Where it was said</a>`}
    <a href=${href("memories", memory.id)}>Its page</a>
  </p>
`

/** What the agent had said or done before a proposal's words, and the whole message if there was more to it. */
function LeadUp({ memory: { text, answered, said } }) {
  const isLonger = said.trim().length > text.length + 1
  if (!answered && !isLonger) return null
  return html`<dl class="lead-up">
    ${answered && html`<dt>In answer to the agent</dt><dd><${Inline} text=${answered} /></dd>`}
    ${isLonger && html`<dt>Your whole message</dt><dd>${said}</dd>`}
  </dl>`
}

function Rewording({ memory, submit, onSave, onCancel }) {
  const [text, setText] = useState(memory.text)
  // If the memory changes while they type, their first try fails and says so. The next replaces what is then shown.
  const [versionAtFirst, setVersionAtFirst] = useState(memory.version)
  const form = useRef()
  useLayoutEffect(() => form.current.elements.text.focus(), [])
  const send = async (event) => {
    event.preventDefault()
    await onSave({ text, version: versionAtFirst ?? memory.version })
    setVersionAtFirst(null)
  }
  const onKeyDown = (event) => {
    if (event.key === "Escape") form.current.querySelector(".cancel").click()
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.current.requestSubmit()
  }
  return html`<form ref=${form} aria-label="New text" onSubmit=${send} onKeyDown=${onKeyDown}>
    <textarea name="text" aria-label="Text" rows="3" required value=${text} onInput=${(event) => setText(event.target.value)} />
    <p class="actions">
      <button class="primary">${submit} <kbd aria-hidden="true">Ctrl+Enter</kbd></button>
      <${Discard} class="cancel" isChanged=${text !== memory.text} onDiscard=${onCancel}>Cancel <kbd aria-hidden="true">Esc</kbd><//>
    </p>
  </form>`
}
