// What the board's parts share: the user's rights on it, and how they change it.
import { useAction } from "../../api.js"
import { html, useState } from "../../dom.js"
import { Inline, Who } from "../../parts.js"
import { OTHER_OWNER, OWNER, usePermissions } from "../../permissions.js"
import { moment, span } from "../../words.js"

/** A shared project's board names people as its upstream server does. */
export function useBoardControls({ id: project, home }) {
  const { me, isAdmin, mayWrite, sharing } = usePermissions()
  // It is kept here, since a task's card is made anew when it moves, and would lose its error.
  const action = useAction()
  const [actedOn, setActedOn] = useState("")
  const nameThere = home ? sharing(project)?.user : me.name
  const nameHere = (user) => {
    if (user === nameThere) return me.name
    return home && user === OWNER ? OTHER_OWNER : user
  }
  return {
    project,
    mayWrite: mayWrite(project) && (!home || me.is_owner),
    mayBreak: home ? home === me.connected_to && isAdmin : me.role === "admin",
    holds: (lease) => lease.holder.user === nameThere,
    who: ({ user, origin, role }) => html`<${Who} origin=${origin} role=${role} user=${nameHere(user)} />`,
    /** Sends a change for the item with this id, which then shows its error. */
    send(id, path, body) {
      if (action.busy && actedOn === id) return
      setActedOn(id)
      action.run(path, { project, ...body })
    },
    errorOf: (id) => actedOn === id && action.error,
  }
}

/** A small button, whose name for a screen reader also says what it acts on. */
export const ItemButton = ({ label, item, onClick }) =>
  html`<button class="small" aria-label="${label} “${item}”" onClick=${onClick}>${label}</button>`

export const secondsUntil = (time) => Math.max(0, (Date.parse(time) - Date.now()) / 1000)

export const TimeLeft = ({ until }) =>
  html`<time datetime=${until} title=${moment(until)}>${span(secondsUntil(until))} left</time>`

/** A checkbox for each task. The form sends the ids of those that are ticked under `name`. */
export const TaskChoices = ({ label, name, tasks, isOpen }) =>
  tasks.length > 0 &&
  html`<details class="whole" open=${isOpen}>
    <summary>${label}</summary>
    <div class="task-choices" role="group" aria-label=${label}>
      ${tasks.map(({ id, title }) => html`<label key=${id} class="switch"><input type="checkbox" name=${name} value=${id} /><span><${Inline} text=${title} /></span></label>`)}
    </div>
  </details>`
