export const TYPES = "fact preference decision lesson workflow architecture pattern bug task belief note session".split(" ")
export const STATUSES = ["active", "stale", "superseded", "archived"]
export const ORIGINS = { person: "you", agent: "an agent", tool: "Afterword" }
const STEPS = [["day", 86400], ["hour", 3600], ["minute", 60]]

export const number = (value) => value.toLocaleString("en")
export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`
export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" })
export const clock = (time) => new Date(time).toLocaleTimeString(undefined, { hourCycle: "h23" })
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most).trimEnd()}…` : text)

export function span(seconds) {
  const [unit, size] = STEPS.find(([, size]) => seconds >= size) ?? ["second", 1]
  return counted(Math.floor(seconds / size), unit)
}

export function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000
  if (seconds > 30 * 86400) return new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" })
  return seconds < 60 ? "just now" : `${span(seconds)} ago`
}
