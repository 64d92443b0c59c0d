export const TYPES =
  "fact preference decision lesson workflow architecture pattern bug task belief note episode session".split(" ")
export const STATUSES = ["active", "stale", "superseded", "archived", "proposed"]
// In a proposal's text, what stands between the person's words and what they answered.
export const IN_ANSWER_TO = "\n\n> In answer to the agent: "
const STEPS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
]

function formatter(options) {
  const { format } = new Intl.DateTimeFormat(undefined, options)
  return (time) => format(new Date(time))
}

export const number = (value) => value.toLocaleString("en")
export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`
export const moment = formatter({ dateStyle: "medium", timeStyle: "short" })
export const clock = formatter({ timeStyle: "medium", hourCycle: "h23" })
export const day = formatter({ dateStyle: "medium" })
export const weekday = formatter({ weekday: "long" })
export const timeOfDay = formatter({ timeStyle: "short", hourCycle: "h23" })
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most).trimEnd()}…` : text)

/** From the start of one local day to the end of another. */
export function period({ since, until }) {
  const at = (day, time) => (Date.parse(`${day}T${time}`) ? new Date(`${day}T${time}`).toISOString() : undefined)
  return { since: at(since, "00:00"), until: at(until, "23:59:59.999") }
}

export function span(seconds) {
  const [unit, size] = STEPS.find(([, size]) => seconds >= size) ?? ["second", 1]
  return counted(Math.floor(seconds / size), unit)
}

export function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000
  if (seconds > 30 * 86400) return day(time)
  return seconds < 60 ? "just now" : `${span(seconds)} ago`
}

/** Markdown for a place that shows one plain line. Stars that are not around words stay, as in a glob or `**kwargs`. */
export const withoutEmphasis = (text) =>
  text.replace(/(?<![^\s(])\*\*([^\s*/][^*\n]{0,200})(?<![\s/])\*\*(?![^\s.,:;)])/g, "$1")
