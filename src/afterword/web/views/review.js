// What waits for a person's decision: proposals, conflicts and stale memories. Each decision has a key.
import { memoryPath, useAction, useApi } from "../api.js"
import { html, useLayoutEffect, useRef, useState } from "../dom.js"
import { Empty, Failure, Inline, Loaded, Tag } from "../parts.js"
import { usePermissions } from "../permissions.js"
import { href } from "../route.js"
import { clip, counted } from "../words.js"
import { choicesFor, Question, questionsIn } from "./review-items.js"

const MOST_SHOWN = 50
const NOUNS = { proposal: ["proposal"], conflict: ["conflict"], stale: ["stale memory", "stale memories"] }

export function Review({ project }) {
  // The server follows the wiki's files by itself, and looking through them all takes longer the more there are.
  const found = useApi("review", { project: project.id, rescan: false })
  return html`
    <h1>Review</h1>
    <${Loaded} from=${found}>${({ items }) => html`<${Questions} project=${project} all=${questionsIn(items)} />`}<//>
  `
}

function Questions({ project, all }) {
  const { mayChange } = usePermissions()
  const action = useAction()
  const list = useRef()
  const [currentKey, setCurrentKey] = useState(all[0]?.key)
  const [editingKey, setEditingKey] = useState()
  // The last decision. Its question is left out at once, until the server's next answer no longer has it.
  const [last, setLast] = useState()
  const waiting = all.filter((each) => !last?.decided.includes(each.state))
  const shown = waiting.slice(0, MOST_SHOWN)
  const position = shown.findIndex(({ key }) => key === currentKey)
  const mayDecide = ({ memories }) => memories.every((each) => mayChange({ ...each, project: project.id }))

  const focusOn = (key) => [...(list.current?.children ?? [])].find((each) => each.dataset.key === key)?.focus()
  useLayoutEffect(() => void (last && focusOn(currentKey)), [last])

  async function decide(question, { request, done, memory }, fields) {
    if (action.busy) return
    const [name, body] = request
    if (!(await action.run(memoryPath(memory.id, name), { ...body, ...fields }))) return
    const at = waiting.indexOf(question)
    setEditingKey()
    setCurrentKey((waiting[at + 1] ?? waiting[at - 1])?.key)
    const decided = [...(last?.decided ?? []), question.state]
    setLast({ decided, done, id: memory.id, text: fields?.text ?? memory.text })
  }

  function choose(question, choice) {
    setCurrentKey(question.key)
    if (choice.edits) setEditingKey(question.key)
    else decide(question, choice)
  }

  useKeys(({ key, repeat }) => {
    const step = { j: 1, k: -1 }[key]
    if (step) {
      focusOn(shown[Math.min(Math.max(position + step, 0), shown.length - 1)]?.key)
      return true
    }
    // A key that is held down must not decide one question after another.
    const question = !repeat && !editingKey && shown[position]
    const choice = question && mayDecide(question) && choicesFor(question).find((each) => each.key === key)
    if (choice) choose(question, choice)
    return Boolean(choice)
  })

  const stopEditing = () => {
    setEditingKey()
    focusOn(editingKey)
  }
  return html`
    ${
      waiting.length > 0 &&
      html`<p class="facts lead">
      <span>${amounts(waiting)}</span>
      <span class="review-keys"><kbd>j</kbd> next, <kbd>k</kbd> previous${shown.some(mayDecide) && ". The key on a button decides the outlined item."}</span>
      ${!shown.some(mayDecide) && html`<${Tag}>read only<//>`}
    </p>`
    }
    <p class="decided" role="status">
      ${last && html`${last.done}: <a href=${href("memories", last.id)}><${Inline} text=${clip(last.text, 120)} /></a>`}
    </p>
    ${
      waiting.length
        ? html`<div ref=${list}>
        ${shown.map(
          (
            question,
            at,
          ) => html`<section key=${question.key} data-key=${question.key} class="card review-item" tabindex="-1"
            aria-label="${at + 1}. ${question.kind}" aria-current=${at === position} onFocusIn=${() => setCurrentKey(question.key)}>
            <${Question} question=${question} mayDecide=${mayDecide(question)} isBusy=${action.busy} isEditing=${question.key === editingKey}
              onChoose=${(choice) => choose(question, choice)} onSave=${(choice, fields) => decide(question, choice, fields)} onCancel=${stopEditing} />
            ${at === position && html`<${Failure} error=${action.error} />`}
          </section>`,
        )}
      </div>`
        : html`<${Empty} title="Nothing waits for review">Proposed rules, memories that contradict each other, and those that may be out of date come here.<//>`
    }
    ${position < 0 && html`<${Failure} error=${action.error} />`}
    ${waiting.length > shown.length && html`<p class="quiet">${waiting.length - shown.length} more follow as you decide these.</p>`}
  `
}

function amounts(questions) {
  const counts = Object.entries(NOUNS).map(([kind, nouns]) => [
    questions.filter((each) => each.kind === kind).length,
    nouns,
  ])
  return counts.flatMap(([count, nouns]) => (count ? [counted(count, ...nouns)] : [])).join(", ")
}

/** Calls `onKey` for each plain key that is pressed outside a field. It returns whether it took the key. */
function useKeys(onKey) {
  useLayoutEffect(() => {
    const listen = (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select")) return
      if (onKey(event)) event.preventDefault()
    }
    addEventListener("keydown", listen)
    return () => removeEventListener("keydown", listen)
  })
}
