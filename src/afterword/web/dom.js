// Templates make elements and text nodes, never markup, so stored text stays text.
import htm from "./vendor/htm.js"
import { h } from "./vendor/preact.js"

export const html = htm.bind(h)
export { useContext, useEffect, useLayoutEffect, useMemo, useRef, useState } from "./vendor/hooks.js"
export { createContext, h, render } from "./vendor/preact.js"
