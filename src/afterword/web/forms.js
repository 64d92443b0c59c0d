// Controls that change something.
import { useAction } from "./api.js"
import { html, useLayoutEffect, useRef, useState } from "./dom.js"
import { Failure } from "./parts.js"

export const focusContent = () => document.querySelector("main").focus({ preventScroll: true })

/** `request` makes the path and the body from the fields. What was typed stays until the server has taken it. */
export function Form({ label, submit = label, request, onDone, onCancel, children }) {
  const action = useAction()
  const form = useRef()
  const opener = useRef(document.activeElement).current
  const close = () => (opener.focus(), onCancel())
  useLayoutEffect(() => void (onCancel && form.current.elements[0].focus()), [])
  const send = async (event) => {
    event.preventDefault()
    if (action.busy) return
    const reply = await action.run(...request(Object.fromEntries(new FormData(form.current)), new FormData(form.current)))
    if (!reply) return
    form.current?.reset()
    if (onCancel) close()
    onDone?.(reply)
  }
  return html`<form ref=${form} aria-label=${label} onSubmit=${send} onKeyDown=${(event) => event.key === "Escape" && onCancel && close()}>
    <div class="filters">${children}<button class="primary">${submit}</button>${onCancel && html`<button type="button" onClick=${close}>Cancel</button>`}</div>
    <${Failure} error=${action.error} />
  </form>`
}

export const Field = ({ label, wide, ...rest }) => html`<label class="choice ${wide ? "wide" : ""}">${label}<input type="text" autocomplete="off" ...${rest} /></label>`

export const Select = ({ label, name, options, initial }) =>
  html`<label class="choice">${label}<select name=${name}>
    ${options.map((option) => [option].flat()).map(([value, text = value]) => html`<option value=${value} defaultSelected=${value === initial}>${text}</option>`)}
  </select></label>`

/** A button for what cannot be undone. It asks first. */
export function Confirm({ label, question, yes, onYes, children, ...rest }) {
  const [isAsking, setAsking] = useState(false)
  const [opener, refusal] = [useRef(), useRef()]
  useLayoutEffect(() => refusal.current?.focus(), [isAsking])
  const close = () => (opener.current.focus(), setAsking(false))
  return html`<button ref=${opener} aria-label=${label} aria-expanded=${isAsking} onClick=${() => setAsking(!isAsking)} ...${rest}>${children}</button>
    ${isAsking && html`<span class="notice question" role="group" aria-label=${question} onKeyDown=${(event) => event.key === "Escape" && close()}>
      <span>${question}</span>
      <button class="small" onClick=${() => (focusContent(), setAsking(false), onYes())}>${yes}</button>
      <button class="small" ref=${refusal} onClick=${close}>No</button>
    </span>`}`
}
