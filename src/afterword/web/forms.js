// Controls that change something.
import { useAction } from "./api.js"
import { html, useLayoutEffect, useRef, useState } from "./dom.js"
import { Failure } from "./parts.js"

/**
 * `request` makes the path and the body from the fields. What was typed stays until the server has taken it.
 * With `onCancel`, it is a form that opens and closes, and asks before it drops what was typed.
 */
export function Form({ label, submit = label, request, onDone, onCancel, children }) {
  const action = useAction()
  const [isTyped, setTyped] = useState(false)
  const form = useRef()
  const opener = useRef(document.activeElement).current
  const close = () => {
    opener.focus()
    onCancel()
  }
  useLayoutEffect(() => void (onCancel && form.current.elements[0].focus()), [])
  const noteTyping = () => {
    const fields = [...form.current.querySelectorAll("input[type=text], textarea")]
    setTyped(fields.some(({ value, defaultValue }) => value !== defaultValue))
  }
  const cancelOnEscape = ({ key }) => key === "Escape" && form.current.querySelector(".cancel")?.click()
  const send = async (event) => {
    event.preventDefault()
    if (action.busy) return
    const reply = await action.run(
      ...request(Object.fromEntries(new FormData(form.current)), new FormData(form.current)),
    )
    if (!reply) return
    form.current?.reset()
    if (onCancel) close()
    onDone?.(reply)
  }
  return html`<form ref=${form} aria-label=${label} onSubmit=${send} onInput=${noteTyping} onKeyDown=${cancelOnEscape}>
    <div class="filters">
      ${children}
      <button class="primary">${submit}</button>
      ${onCancel && html`<${Discard} class="cancel" isChanged=${isTyped} onDiscard=${close}>Cancel<//>`}
    </div>
    <${Failure} error=${action.error} />
  </form>`
}

export const Field = ({ label, wide, ...rest }) =>
  html`<label class="choice ${wide ? "wide" : ""}">${label}<input type="text" autocomplete="off" ...${rest} /></label>`

/** The choice stays as it is when the options change. If it is no longer among them, the form cannot be sent. */
export function Select({ label, name, options, initial, onPick }) {
  const pairs = options.map((option) => [option].flat())
  const start = initial ?? pairs[0]?.[0]
  const [chosen, choose] = useState(start)
  const isGone = !pairs.some(([value]) => value === chosen)
  const select = useRef()
  useLayoutEffect(() => {
    const { form } = select.current
    const reset = () => choose(start)
    form.addEventListener("reset", reset)
    return () => form.removeEventListener("reset", reset)
  }, [start])
  const pick = ({ target }) => {
    choose(target.value)
    onPick?.(target.value)
  }
  return html`<label class="choice">${label}<select ref=${select} name=${name} value=${isGone ? "" : chosen} required=${isGone} onChange=${pick}>
    ${isGone && html`<option value="">Choose…</option>`}
    ${pairs.map(([value, text = value]) => html`<option key=${value} value=${value} defaultSelected=${value === start}>${text}</option>`)}
  </select></label>`
}

/** A button for what cannot be undone. It asks first. */
export function Confirm({ label, question, yes, onYes, children, ...rest }) {
  const [isAsking, setAsking] = useState(false)
  const [opener, refusal] = [useRef(), useRef()]
  useLayoutEffect(() => refusal.current?.focus(), [isAsking])
  const close = () => {
    opener.current.focus()
    setAsking(false)
  }
  const closeOnEscape = (event) => {
    if (event.key !== "Escape") return
    event.stopPropagation()
    close()
  }
  const agree = () => {
    close()
    onYes()
  }
  return html`<button type="button" ref=${opener} aria-label=${label} aria-expanded=${isAsking} onClick=${() => setAsking(!isAsking)} ...${rest}>${children}</button>
    ${
      isAsking &&
      html`<span class="notice question" role="group" aria-label=${question} onKeyDown=${closeOnEscape}>
      <span>${question}</span>
      <button type="button" class="small" onClick=${agree}>${yes}</button>
      <button type="button" class="small" ref=${refusal} onClick=${close}>No</button>
    </span>`
    }`
}

/** A button that drops what was typed. It asks first, if anything was. */
export const Discard = ({ isChanged, onDiscard, children, ...rest }) =>
  isChanged
    ? html`<${Confirm} question="What you typed will be lost." yes="Yes, discard" onYes=${onDiscard} ...${rest}>${children}<//>`
    : html`<button type="button" onClick=${onDiscard} ...${rest}>${children}</button>`
