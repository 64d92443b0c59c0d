// What Home, the timeline and an episode's page all show of an episode.
import { html } from "../dom.js"
import { Markdown } from "../markdown.js"
import { eventLink, Inline, Tag, Time } from "../parts.js"
import { href } from "../route.js"
import { clip, counted } from "../words.js"

export const EpisodeLink = ({ episode }) =>
  html`<a class="title" href=${href("episodes", episode.id, {}, episode.project)}><${Inline} text=${episode.title} /></a>`

export const Status = ({ episode }) => html`<${Tag} is="episode-${episode.status}">${episode.status}<//>`

/** Who worked on it and where, and how much came of it. */
export function Extent({ episode }) {
  const { agent_labels: agents, sessions, branch, files, commits } = episode
  return html`<span>${agents.join(" → ")}</span>
    ${branch && html`<code>${branch}</code>`}
    ${sessions.length > 1 && html`<span>${counted(sessions.length, "session")}</span>`}
    ${files.length > 0 && html`<span>${counted(files.length, "file")}</span>`}
    ${commits > 0 && html`<span>${counted(commits, "commit")}</span>`}`
}

export const EpisodeList = ({ episodes }) =>
  html`<ul class="rows">
    ${episodes.map(
      (episode) => html`<li key=${episode.id}>
      <${EpisodeLink} episode=${episode} />
      <p class="facts"><${Status} episode=${episode} /><${Time} at=${episode.last_active} /><${Extent} episode=${episode} /></p>
    </li>`,
    )}
  </ul>`

/** Quoted text, without the addresses behind its markdown links. The replay has it whole. */
export function Quoted({ text, most = Infinity }) {
  const shown = clip(text.replace(/\[([^[\]]+)\]\(https?:[^()\s]+\)/g, "$1"), most)
  const isCutInCode = shown.endsWith("…") && shown.split("`").length % 2 === 0
  return html`<${Inline} text=${isCutInCode ? `${shown}\`` : shown} />`
}

/** What the user said, which leads to its place in the replay. */
export function Message({ message, most }) {
  const { text, note, is_correction: isCorrection, is_typed: isTyped } = message
  return html`<p class="message">
    ${isCorrection && html`<${Tag} is="correction" /> `}
    <a class="title" href=${eventLink({ session: message.session, id: message.event })}><${Quoted} text=${text} most=${most} /></a>
    ${note && html` <small class="quiet">(<${Quoted} text=${note} most=${most} />)</small>`}
    ${!isTyped && html` <${Tag}>not typed<//>`}
  </p>`
}

/** A term of a description list. It is left out if it has nothing to say. */
export const Term = ({ name, when = true, children }) =>
  Boolean(when) && html`<div class="term"><dt>${name}</dt><dd>${children}</dd></div>`

export const Corrections = ({ corrections }) =>
  corrections.map(
    ({ page, text }) => html`<${Term} key=${page} name=${html`<a href=${href("memories", page)}>Corrected</a>`}>
      <div class="corrected"><${Markdown} text=${text} /></div>
    <//>`,
  )

/** The terms that say what is left to do. Each has at most its last `most` items. */
export function WorkLeft({ progress, most = Infinity }) {
  const { stop, failing, questions, to_do: steps, next_step: nextStep } = progress
  const others = (items) => items.length > most && html`<p class="quiet">and ${items.length - most} more</p>`
  return html`
    <${Term} name="Stopped" when=${stop}><p>${stop}</p><//>
    <${Term} name="Still failing" when=${failing.length}>
      ${failing.slice(-most).map(
        ({ command, errors }) => html`<p class="failing" title=${command}>${clip(command, 200)}</p>
        ${errors.slice(0, 1).map((error) => html`<p class="error-line">${clip(error, 200)}</p>`)}`,
      )}
      ${others(failing)}
    <//>
    <${Term} name="To do" when=${steps.length}>
      ${steps.slice(0, most).map((step) => html`<p class="step"><${Inline} text=${step} /></p>`)}
      ${others(steps)}
    <//>
    <${Term} name="Next step" when=${nextStep}><p><${Quoted} text=${nextStep} /></p><//>
    <${Term} name="It asked" when=${questions.length}>
      ${questions.slice(-most).map((question) => html`<p><${Quoted} text=${question} /></p>`)}
    <//>`
}
