import { useApi } from "../api.js"
import { html, useMemo, useRef, useState } from "../dom.js"
import { Card, Empty, Inline, Loaded, Tag } from "../parts.js"
import { href } from "../route.js"
import { clip, counted } from "../words.js"

const [WIDTH, HEIGHT] = [820, 700]
const TICKS = 150
const MOST_LABELS = 45
const FEW = 16

export function Graph({ project, options }) {
  const found = useApi("graph", { project: project.id, around: options.around }, { follows: false })
  return html`
    <h1>Graph</h1>
    <p class="facts lead">${options.around ? html`<span>Around one memory.</span><a href=${href("graph")}>Show the project</a>` : html`<span>The weightiest memories, and what they name.</span>`}</p>
    <${Loaded} from=${found}>${(graph) =>
      graph.nodes.length
        ? html`<${Canvas} key=${found.key} graph=${graph} start=${options.around} />`
        : html`<${Empty} title="There is nothing to draw yet">Save memories that name files or link to each other, with <code>afterword remember</code>.<//>`}<//>
  `
}

function laidOut(graph) {
  const nodes = graph.nodes.map((node) => ({ ...node, near: new Map() }))
  const links = graph.links.map((link) => ({ ...link }))
  d3.forceSimulation(nodes)
    .force(
      "links",
      d3
        .forceLink(links)
        .id(({ id }) => id)
        .distance(60),
    )
    .force("apart", d3.forceManyBody().strength(-170))
    .force("x", d3.forceX().strength(0.08))
    .force("y", d3.forceY().strength(0.1))
    .stop()
    .tick(TICKS)
  for (const [axis, room] of [
    ["x", WIDTH - 150],
    ["y", HEIGHT - 60],
  ]) {
    const [low, high] = [Math.min, Math.max].map((end) => end(...nodes.map((node) => node[axis])))
    for (const node of nodes) node[axis] = (node[axis] - (low + high) / 2) * Math.min(room / (high - low), 2)
  }
  for (const { source, target, type } of links) {
    source.near.set(target, type.replace("-", " "))
    target.near.set(source, type === "names" ? "named by" : `← ${type.replace("-", " ")}`)
  }
  return { nodes, links }
}

const caption = (node) => clip(node.is_memory ? node.label.replaceAll("`", "") : node.label.split("/").pop(), 22)

/** The most connected nodes first, and of those each whose label covers no other, and no node. */
function labelled(nodes, zoom) {
  const placed = []
  for (const node of nodes) {
    const isClear = placed.every(
      (other) =>
        Math.abs(other.y - node.y) * zoom > 14 ||
        Math.abs(other.x - node.x) * zoom > (caption(other).length + caption(node).length) * 3.1,
    )
    const coversNode = nodes.some(
      (other) =>
        other !== node &&
        Math.abs((other.y - node.y) * zoom - 18) < 11 &&
        Math.abs(other.x - node.x) * zoom < caption(node).length * 2.8 + 5,
    )
    if (isClear && (!coversNode || nodes.length < FEW) && placed.length < MOST_LABELS * zoom) placed.push(node)
  }
  return new Set(placed)
}

function Canvas({ graph, start }) {
  const { nodes, links } = useMemo(() => laidOut(graph), [graph])
  const [chosen, choose] = useState(nodes.find(({ id }) => id === start))
  const [view, setView] = useState({ x: 0, y: 0, zoom: 1 })
  const svg = useRef()
  const drag = useRef()
  const zoomBy = (factor) => setView({ ...view, zoom: Math.min(8, Math.max(0.5, view.zoom * factor)) })
  const move = (event) => {
    if (!drag.current || !event.buttons) return
    const { node, x, y } = drag.current
    const [right, down] = [event.clientX - x, event.clientY - y].map((pixels) => pixels / svg.current.getScreenCTM().a)
    drag.current = { node, x: event.clientX, y: event.clientY }
    if (node) Object.assign(node, { x: node.x + right / view.zoom, y: node.y + down / view.zoom })
    setView(node ? { ...view } : { ...view, x: view.x + right / view.zoom, y: view.y + down / view.zoom })
  }
  const grab = (node) => (event) => {
    event.stopPropagation()
    drag.current = { node, x: event.clientX, y: event.clientY }
  }
  const isNear = (node) => !chosen || node === chosen || chosen.near.has(node)
  const place = (node) => [(node.x + view.x) * view.zoom, (node.y + view.y) * view.zoom]
  const labels = labelled(
    nodes.filter(isNear).toSorted((a, b) => (b === chosen) - (a === chosen) || b.near.size - a.near.size),
    view.zoom,
  )
  return html`<div class="columns wide">
    <div class="card canvas">
      <div class="actions">
        <button aria-label="Zoom in" onClick=${() => zoomBy(1.4)}>+</button><button aria-label="Zoom out" onClick=${() => zoomBy(1 / 1.4)}>−</button>
        <button onClick=${() => {
          setView({ x: 0, y: 0, zoom: 1 })
          choose(null)
        }}>Reset</button>
        <p class="legend"><span class="memory">memory</span><span class="entity">file or name</span><span class="failed">conflict</span></p>
      </div>
      <svg ref=${svg} role="group" aria-label="Memories and entities" viewBox="${-WIDTH / 2} ${-HEIGHT / 2} ${WIDTH} ${HEIGHT}"
        onPointerDown=${grab(null)} onPointerMove=${move} onPointerUp=${() => (drag.current = null)}
        onWheel=${(event) => {
          event.preventDefault()
          zoomBy(Math.exp(-event.deltaY / 500))
        }}>
        ${links.map(({ source, target, type }) => html`<path class="link ${type} ${isNear(source) && isNear(target) ? "" : "far"}" d="M${place(source)}L${place(target)}" />`)}
        ${nodes.map(
          (
            node,
          ) => html`<g key=${node.id} class="node ${node.is_memory ? "memory" : "entity"} ${isNear(node) ? "" : "far"}" transform="translate(${place(node)})"
          role="button" tabindex="0" aria-label="${node.kind}: ${node.label}" aria-pressed=${node === chosen}
          onPointerDown=${grab(node)} onClick=${() => choose(node)} onKeyDown=${(event) => {
            if (!["Enter", " "].includes(event.key)) return
            event.preventDefault()
            choose(node)
          }}>
          <title>${node.label}</title>
          <circle r=${(node.is_memory ? 7 : 4) + Math.min(node.near.size, 8) / 2} />
        </g>`,
        )}
        ${[...labels].map((node) => html`<text aria-hidden="true" x=${place(node)[0]} y=${place(node)[1] + 22}>${caption(node)}</text>`)}
      </svg>
    </div>
    <div>
      <${Card} title=${chosen ? "Selected" : "This graph"}>
        ${
          chosen
            ? html`<p><${Inline} text=${chosen.label} /></p>
              <p class="facts"><${Tag} is=${chosen.kind} />${
                chosen.is_memory
                  ? html`<a href=${href("memories", chosen.id)}>Open</a><a href=${href("graph", "", { around: chosen.id })}>Start from here</a>`
                  : html`<a href=${href("search", "", { q: chosen.label })}>Search for it</a>`
              }</p>
              <ul class="rows">${[...chosen.near].map(([node, how]) => html`<li key=${node.id}><small class="quiet">${how}</small><button class="plain" onClick=${() => choose(node)}><${Inline} text=${node.label} /></button></li>`)}</ul>`
            : html`<p class="quiet">${counted(nodes.filter((node) => node.is_memory).length, "memory", "memories")} and ${counted(links.length, "link")}. Choose a node to see its neighbours. Drag to move things, and scroll to zoom.</p>`
        }
      <//>
    </div>
  </div>`
}
