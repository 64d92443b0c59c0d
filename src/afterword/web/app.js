// The frame around every view.
import { connection, useApi } from "./api.js"
import { html, render, useEffect, useLayoutEffect, useRef, useState } from "./dom.js"
import { draftAs } from "./drafts.js"
import { Choice, Empty, Loaded } from "./parts.js"
import { PermissionsContext, usePermissionsOf } from "./permissions.js"
import { href, route } from "./route.js"
import { follow } from "./stream.js"
import { Audit } from "./views/audit.js"
import { Board } from "./views/board.js"
import { Charts } from "./views/charts.js"
import { Episode } from "./views/episode.js"
import { Graph } from "./views/graph.js"
import { Home } from "./views/home.js"
import { Live } from "./views/live.js"
import { Memories } from "./views/memories.js"
import { Memory } from "./views/memory.js"
import { Replay } from "./views/replay.js"
import { Review } from "./views/review.js"
import { Search } from "./views/search.js"
import { Sessions } from "./views/sessions.js"
import { SignedIn, SignIn } from "./views/sign-in.js"
import { Timeline } from "./views/timeline.js"
import { Told, ToldSessions } from "./views/told.js"
import { Users } from "./views/users.js"

// In the menu's order: the work first, and what is seldom needed last.
// `isListed` says whether the menu offers a view. One that `isServers` needs no project.
const VIEWS = new Map([
  ["", { label: "Home", list: Home }],
  ["episodes", { label: "Timeline", list: Timeline, one: Episode }],
  ["search", { label: "Search", list: Search }],
  ["review", { label: "Review", list: Review }],
  ["told", { label: "Told", list: ToldSessions, one: Told }],
  ["memories", { label: "Memories", list: Memories, one: Memory }],
  ["sessions", { label: "Sessions", list: Sessions, one: Replay }],
  ["board", { label: "Board", list: Board }],
  ["live", { label: "Live", list: Live }],
  ["graph", { label: "Graph", list: Graph }],
  ["charts", { label: "Charts", list: Charts }],
  ["users", { label: "Users", ownLabel: "Account", list: Users, isServers: true, isListed: ({ hasTeam }) => hasTeam }],
  [
    "audit",
    { label: "Audit log", list: Audit, isServers: true, isListed: ({ hasTeam, isAdmin }) => hasTeam && isAdmin },
  ],
])

function App() {
  const { project: named, view, id, options } = route.use()
  const state = connection.use()
  const listed = useApi("projects")
  const found = useApi("me")
  const isOut = state === "signed-out"
  const [me, projects] = isOut ? [null, []] : [found.data, listed.data?.projects ?? []]
  const project =
    projects.find(({ name, id }) => named === name || named === id) ??
    projects.find((each) => each.former_names.includes(named))
  const permissions = usePermissionsOf(me, projects, view)
  const main = useRef()
  const firstUser = useRef()
  const labelOf = ({ label, ownLabel } = {}) => (!permissions?.isAdmin && ownLabel) || label
  const title = isOut ? "Sign in" : labelOf(VIEWS.get(view))

  firstUser.current ??= me?.name
  draftAs(firstUser.current)
  // Someone else signed in, in another tab.
  useEffect(() => void (me && me.name !== firstUser.current && location.reload()), [me?.name])
  useEffect(() => follow(project?.id ?? ""), [project?.id])
  useEffect(() => {
    const [latest] = projects.toSorted(
      (a, b) => (b.last_active ?? "").localeCompare(a.last_active ?? "") || b.memories - a.memories,
    )
    if (!named && latest) location.replace(href(view, "", options, latest.name))
  }, [named, projects.length])
  useLayoutEffect(() => {
    document.title = [title, project?.name, "Afterword"].filter(Boolean).join(" · ")
  }, [title, project?.name])
  useLayoutEffect(() => {
    if (!main.current.contains(document.activeElement)) main.current.focus({ preventScroll: true })
    scrollTo(0, 0)
  }, [project?.id, view, id])

  const View = VIEWS.get(view)?.[id ? "one" : "list"]
  const content = () => {
    if (View && VIEWS.get(view).isServers) return html`<${View} project=${project} options=${options} />`
    if (!projects.length && !me.is_owner)
      return html`<h1>Welcome</h1><${Empty} title="No project is open to you yet">${me.role === "reader" ? "An admin can give you access to one." : html`Run <code>afterword connect ${location.origin}</code> on your machine, and <code>afterword share</code> in a repository.`}<//>`
    if (!projects.length)
      return html`<h1>Welcome</h1><${Empty} title="Nothing is remembered yet">Run <code>afterword setup</code> to connect your agents, and <code>afterword import</code> to add their past sessions.<//>`
    if (project && View)
      return html`<${View} key=${`${project.id}/${view}/${id}`} project=${project} id=${id} options=${options} />`
    return (
      named &&
      html`<h1>Not found</h1><${Empty} title=${project ? "There is no such view" : `There is no project ${named}`}>Choose one from the menu.<//>`
    )
  }
  const menu = permissions
    ? [...VIEWS].filter(
        ([name, { isServers, isListed }]) =>
          (isServers || projects.length) && (name === view || (isListed?.(permissions) ?? true)),
      )
    : []
  return html`<${PermissionsContext.Provider} value=${permissions}>
    <header class="side">
      <button class="skip" onClick=${() => main.current.focus()}>Skip to the content</button>
      <a class="brand" href=${href()}><img src="/ui/icon.svg" alt="" width="24" height="24" />Afterword</a>
      ${projects.length > 0 && html`<${Choice} label="Project" value=${project?.name} any=${!project && "Choose…"} options=${projects.map(({ name }) => name)} onPick=${(name) => (location.hash = href(view, "", {}, name))} />`}
      ${
        menu.length > 0 &&
        html`<nav aria-label="Views">
        ${menu.map(([name, each]) => html`<a key=${name} href=${href(name)} aria-current=${name === view ? "page" : null}>${labelOf(each)}</a>`)}
      </nav>`
      }
      <${Theme} />
      ${permissions && html`<${SignedIn} />`}
    </header>
    <main ref=${main} tabindex="-1">
      ${state === "away" && html`<p class="notice bad banner" role="alert">The server is not answering, so this may be out of date. ${me?.is_owner !== false && html`Any <code>afterword</code> command starts it again. `}Unsaved edits are kept.</p>`}
      ${isOut ? html`<${SignIn} />` : html`<${Loaded} from=${me ? listed : { error: found.error }}>${content}<//>`}
    </main>
  <//>`
}

function Theme() {
  const [theme, setTheme] = useState(localStorage.getItem("theme") ?? "")
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme
    localStorage.setItem("theme", theme)
  }, [theme])
  return html`<div class="theme"><${Choice} label="Theme" value=${theme} any="System" options=${[["light", "Light"], ["dark", "Dark"]]} onPick=${setTheme} /></div>`
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, textarea, select") || !route.get().project) return
  event.preventDefault()
  if (route.get().view === "search") document.querySelector("input[type=search]").focus()
  else location.hash = href("search")
})

render(html`<${App} />`, document.getElementById("app"))
