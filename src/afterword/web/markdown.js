// Markdown as elements. HTML in it is shown as the text that it is, and an image as a link.
import { h, html, useMemo } from "./dom.js"
import { href } from "./route.js"
import { Lexer } from "./vendor/marked.js"

// The parser is slow on long runs of some signs, and would hold up the page.
const LONGEST = 30000
const MOST_SIGNS_IN_A_LINE = 300
const WIKILINK = /\[\[([^[\]|#\n]{1,200})(?:#[^[\]|\n]*)?(?:\|([^[\]\n]*))?\]\]/
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', nbsp: " " }

export function Markdown({ text, linked = [] }) {
  const tokens = useMemo(() => lexed(text), [text])
  return tokens ? html`<div class="prose">${nodes(tokens, linked)}</div>` : html`<pre class="text">${text}</pre>`
}

function lexed(text) {
  const isOdd =
    text.length > LONGEST ||
    text.split("\n").some((line) => line.replace(/[^*_[(>`~]/g, "").length > MOST_SIGNS_IN_A_LINE)
  try {
    return isOdd ? null : Lexer.lex(text, { gfm: true, breaks: true })
  } catch {
    return null
  }
}

const nodes = (tokens, linked) => tokens.map((token) => node(token, linked))

function node(token, linked) {
  const inner = () => nodes(token.tokens ?? [], linked)
  const cells = (tag, row) =>
    h(
      "tr",
      null,
      row.map((cell) => h(tag, null, nodes(cell.tokens, linked))),
    )
  switch (token.type) {
    case "heading":
      return h("h3", { class: `depth-${token.depth}` }, inner())
    case "paragraph":
      return h("p", null, inner())
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, inner())
    case "code":
      return h("pre", null, token.text)
    case "codespan":
      return h("code", null, token.text)
    case "br":
    case "hr":
      return h(token.type)
    case "list":
      return h(
        token.ordered ? "ol" : "ul",
        { start: token.start || null },
        token.items.map((item) => h("li", null, nodes(item.tokens, linked))),
      )
    case "checkbox":
      return token.checked ? "☑ " : "☐ "
    case "table":
      return h(
        "table",
        null,
        h("thead", null, cells("th", token.header)),
        h(
          "tbody",
          null,
          token.rows.map((row) => cells("td", row)),
        ),
      )
    case "link":
      return outside(token.href, inner())
    case "image":
      return outside(token.href, `[image: ${token.text || token.href}]`)
    case "text":
      return token.tokens
        ? inner()
        : withWikilinks(
            token.raw.replace(/&(amp|lt|gt|quot|nbsp);/g, (_, name) => ENTITIES[name]),
            linked,
          )
    case "escape":
      return token.text
    case "html":
      return h(token.block ? "pre" : "span", null, token.raw)
    case "space":
      return null
    default:
      return token.raw
  }
}

const outside = (url, label) =>
  /^https?:\/\//i.test(url)
    ? html`<a href=${url} title=${url} target="_blank" rel="noopener noreferrer">${label}</a>`
    : label

function withWikilinks(text, linked) {
  const parts = text.split(WIKILINK)
  return parts.map((part, at) => {
    if (at % 3 !== 1) return at % 3 ? null : part
    const names = [part, part.split("/").pop()].map((name) => name.trim().toLowerCase().replace(/\.md$/, ""))
    const target = linked.find(({ id, title, path }) =>
      [id, title, path.split("/").pop().slice(0, -3)].some((name) => names.includes(name.toLowerCase())),
    )
    return html`<a href=${target ? href("memories", target.id) : href("search", "", { q: part })}>${parts[at + 1] || part}</a>`
  })
}
