import { useLayoutEffect, useState } from "./dom.js"

/** A value that components follow with `use()`. */
export function signal(value) {
  const listeners = new Set()
  return {
    get: () => value,
    set(next) {
      value = next
      for (const listener of listeners) listener(next)
    },
    use() {
      const [seen, setSeen] = useState(value)
      useLayoutEffect(() => {
        listeners.add(setSeen)
        setSeen(value)
        return () => listeners.delete(setSeen)
      }, [])
      return seen
    },
  }
}
